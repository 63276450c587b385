/* Links and paths on one sans-IO peer. */

#include "check.h"

#define BAD "\xff"
#define URL "vop://far.example:4231/my%20world/ball"

static dive_peer *peer;
static dive_id ball, wand, gone;
static uint64_t near_link, far_link;
static char text[64];

static void test_the_list(void) {
    uint64_t links[4], blank, found;
    dive_id ids[3];
    uint32_t state;
    dive_bool had;
    size_t len;
    OK(dive_link(peer, ball, "to", wand, &near_link));
    OK(dive_insert_link(peer, ball, 0, "to", dive_root(), URL, &far_link));
    OK(dive_link(peer, ball, "", gone, &blank));
    OK(dive_destroy(peer, gone));
    OK(dive_get_links(peer, ball, NULL, links, COUNT(links), &len));
    CHECK(len == 3 && links[0] == far_link && links[1] == near_link && links[2] == blank);
    OK(dive_move_link(peer, ball, far_link, 1));
    OK(dive_get_links(peer, ball, "to", links, COUNT(links), &len));
    CHECK(len == 2 && links[0] == near_link && links[1] == far_link);

    OK(dive_get_link_name(peer, ball, far_link, text, sizeof text, NULL));
    CHECK(strcmp(text, "to") == 0);
    OK(dive_get_link_step(peer, ball, far_link, text, sizeof text, &len));
    OK(dive_find_link(peer, ball, text, &found));
    CHECK(len == 27 && found == far_link);
    OK(dive_get_link_url(peer, ball, far_link, text, sizeof text, NULL));
    CHECK(strcmp(text, URL) == 0);
    OK(dive_get_link_state(peer, ball, blank, &state));
    CHECK(state == DIVE_LINK_DESTROYED);
    OK(dive_get_link_target(peer, ball, near_link, ids));
    CHECK(dive_id_equal(ids[0], wand));
    OK(dive_get_parents(peer, wand, ids, COUNT(ids), &len));
    CHECK(len == 2 && dive_id_equal(ids[0], dive_root()) && dive_id_equal(ids[1], ball));

    OK(dive_relink(peer, ball, far_link, "far", dive_root(), URL));
    OK(dive_unlink(peer, ball, blank, &had));
    CHECK(had);
    OK(dive_find(peer, "/ball/to", ids));
    CHECK(dive_id_equal(ids[0], wand));
    EXPECT(DIVE_ERROR_REMOTE, dive_find(peer, "/ball/far/x", ids));
    EXPECT(DIVE_ERROR_REMOTE, dive_get_link_target(peer, ball, far_link, ids));
    EXPECT(DIVE_ERROR_NO_SUCH_LINK, dive_get_link_state(peer, ball, blank, &state));
    EXPECT(DIVE_ERROR_NO_SUCH_LINK, dive_move_link(peer, ball, blank, 0));
}

static size_t take(dive_event *events, size_t capacity) {
    size_t count;
    OK(dive_next_events(peer, events, sizeof *events, capacity, &count));
    return count;
}

static void test_following(void) {
    dive_event events[16];
    dive_transform transform;
    dive_value values[4];
    dive_bool valid;
    dive_id leader;
    take(events, COUNT(events));
    OK(dive_set_link(peer, ball, "position", wand, NULL, NULL));
    CHECK(take(events, COUNT(events)) == 3 && events[0].kind == DIVE_EVENT_POSED);
    CHECK(events[1].kind == DIVE_EVENT_LINKED && events[2].kind == DIVE_EVENT_LINKED_TO);
    OK(dive_set_position(peer, wand, 1, 2, 3));
    CHECK(take(events, COUNT(events)) == 2 && dive_id_equal(events[1].id, ball));
    OK(dive_get_leader(peer, ball, "position", &leader));
    OK(dive_get_linked_transform(peer, ball, &transform, &valid));
    CHECK(dive_id_equal(leader, wand) && transform.pose.position[1] == 2 && valid);
    OK(dive_get_value_at(peer, dive_root(), "ball/position", values, COUNT(values), NULL));
    CHECK(values[0].len == 3 && values[0].data.items[2].data.number == 3);
}

static int part_is(uint32_t part, const char *wanted) {
    OK(dive_url_part(URL, part, text, sizeof text, NULL));
    return strcmp(text, wanted) == 0;
}

static void test_bad_input(void) {
    dive_transform transform;
    dive_value value;
    uint64_t link;
    uint32_t state;
    dive_id id;
    EXPECT(DIVE_ERROR_NULL, dive_link(peer, ball, NULL, wand, NULL));
    EXPECT(DIVE_ERROR_UTF8, dive_link(peer, ball, BAD, wand, NULL));
    EXPECT(DIVE_ERROR_NAME, dive_link(peer, ball, "a/b", wand, NULL));
    EXPECT(DIVE_ERROR_NO_SUCH_ENTITY, dive_link(peer, ball, "n", gone, NULL));
    EXPECT(DIVE_ERROR_NULL, dive_insert_link(NULL, ball, 0, "n", wand, NULL, NULL));
    EXPECT(DIVE_ERROR_UTF8, dive_insert_link(peer, ball, 0, "n", wand, BAD, NULL));
    EXPECT(DIVE_ERROR_URL, dive_insert_link(peer, ball, 0, "n", wand, "http://h/w", NULL));
    EXPECT(DIVE_ERROR_NO_SUCH_ENTITY, dive_insert_link(peer, gone, 0, "n", wand, NULL, NULL));
    EXPECT(DIVE_ERROR_NULL, dive_set_link(peer, ball, NULL, wand, NULL, NULL));
    EXPECT(DIVE_ERROR_UTF8, dive_set_link(peer, ball, BAD, wand, NULL, NULL));
    EXPECT(DIVE_ERROR_NO_SUCH_ENTITY, dive_set_link(peer, ball, "to", gone, NULL, NULL));
    EXPECT(DIVE_ERROR_NULL, dive_relink(peer, ball, near_link, NULL, wand, NULL));
    EXPECT(DIVE_ERROR_UTF8, dive_relink(peer, ball, near_link, BAD, wand, NULL));
    EXPECT(DIVE_ERROR_NO_SUCH_ENTITY, dive_relink(peer, gone, near_link, "n", wand, NULL));
    EXPECT(DIVE_ERROR_NULL, dive_move_link(NULL, ball, near_link, 0));
    EXPECT(DIVE_ERROR_NO_SUCH_ENTITY, dive_move_link(peer, gone, near_link, 0));
    EXPECT(DIVE_ERROR_NULL, dive_unlink(NULL, ball, near_link, NULL));
    EXPECT(DIVE_ERROR_NO_SUCH_ENTITY, dive_unlink(peer, gone, near_link, NULL));

    EXPECT(DIVE_ERROR_NULL, dive_get_links(peer, ball, NULL, NULL, 0, NULL));
    EXPECT(DIVE_ERROR_UTF8, dive_get_links(peer, ball, BAD, &link, 1, NULL));
    EXPECT(DIVE_ERROR_SHORT_BUFFER, dive_get_links(peer, ball, NULL, &link, 1, NULL));
    EXPECT(DIVE_ERROR_NO_SUCH_ENTITY, dive_get_links(peer, gone, NULL, &link, 1, NULL));
    EXPECT(DIVE_ERROR_NULL, dive_find_link(peer, ball, "to", NULL));
    EXPECT(DIVE_ERROR_UTF8, dive_find_link(peer, ball, BAD, &link));
    EXPECT(DIVE_ERROR_NO_SUCH_ENTITY, dive_find_link(peer, gone, "to", &link));
    EXPECT(DIVE_ERROR_NO_SUCH_LINK, dive_find_link(peer, ball, "n", &link));
    EXPECT(DIVE_ERROR_NULL, dive_get_link_name(peer, ball, far_link, NULL, 0, NULL));
    EXPECT(DIVE_ERROR_SHORT_BUFFER, dive_get_link_name(peer, ball, far_link, text, 1, NULL));
    EXPECT(DIVE_ERROR_NO_SUCH_ENTITY, dive_get_link_name(peer, gone, far_link, text, 9, NULL));
    EXPECT(DIVE_ERROR_NULL, dive_get_link_step(peer, ball, far_link, NULL, 0, NULL));
    EXPECT(DIVE_ERROR_SHORT_BUFFER, dive_get_link_step(peer, ball, far_link, text, 1, NULL));
    EXPECT(DIVE_ERROR_NO_SUCH_ENTITY, dive_get_link_step(peer, gone, far_link, text, 9, NULL));
    EXPECT(DIVE_ERROR_NULL, dive_get_link_url(peer, ball, far_link, NULL, 0, NULL));
    EXPECT(DIVE_ERROR_SHORT_BUFFER, dive_get_link_url(peer, ball, far_link, text, 1, NULL));
    EXPECT(DIVE_ERROR_NO_SUCH_ENTITY, dive_get_link_url(peer, gone, far_link, text, 9, NULL));
    EXPECT(DIVE_ERROR_NULL, dive_get_link_state(peer, ball, far_link, NULL));
    EXPECT(DIVE_ERROR_NO_SUCH_ENTITY, dive_get_link_state(peer, gone, far_link, &state));
    EXPECT(DIVE_ERROR_NULL, dive_get_link_target(peer, ball, near_link, NULL));
    EXPECT(DIVE_ERROR_NO_SUCH_ENTITY, dive_get_link_target(peer, gone, near_link, &id));
    EXPECT(DIVE_ERROR_NULL, dive_get_parents(peer, wand, NULL, 0, NULL));
    EXPECT(DIVE_ERROR_SHORT_BUFFER, dive_get_parents(peer, wand, &id, 1, NULL));
    EXPECT(DIVE_ERROR_NO_SUCH_ENTITY, dive_get_parents(peer, gone, &id, 1, NULL));

    EXPECT(DIVE_ERROR_NULL, dive_get_leader(peer, ball, NULL, &id));
    EXPECT(DIVE_ERROR_UTF8, dive_get_leader(peer, ball, BAD, &id));
    EXPECT(DIVE_ERROR_NAME, dive_get_leader(peer, ball, "colour", &id));
    EXPECT(DIVE_ERROR_NO_SUCH_ENTITY, dive_get_leader(peer, gone, "position", &id));
    EXPECT(DIVE_ERROR_NULL, dive_get_linked_transform(peer, ball, NULL, NULL));
    EXPECT(DIVE_ERROR_NO_SUCH_ENTITY, dive_get_linked_transform(peer, gone, &transform, NULL));
    EXPECT(DIVE_ERROR_NULL, dive_get_value_at(peer, ball, NULL, &value, 1, NULL));
    EXPECT(DIVE_ERROR_UTF8, dive_get_value_at(peer, ball, BAD, &value, 1, NULL));
    EXPECT(DIVE_ERROR_SHORT_BUFFER, dive_get_value_at(peer, ball, "scale", &value, 1, NULL));
    EXPECT(DIVE_ERROR_NO_SUCH_ENTITY, dive_get_value_at(peer, ball, "x/k", &value, 1, NULL));
    EXPECT(DIVE_ERROR_NO_SUCH_PROPERTY, dive_get_value_at(peer, ball, "to/k", &value, 1, NULL));
    EXPECT(DIVE_ERROR_NULL, dive_url_part(NULL, DIVE_URL_HOST, text, sizeof text, NULL));
    EXPECT(DIVE_ERROR_UTF8, dive_url_part(BAD, DIVE_URL_HOST, text, sizeof text, NULL));
    EXPECT(DIVE_ERROR_SHORT_BUFFER, dive_url_part(URL, DIVE_URL_HOST, text, 1, NULL));
    EXPECT(DIVE_ERROR_RANGE, dive_url_part(URL, 0, text, sizeof text, NULL));
}

int main(void) {
    peer = new_peer(TICKET, NULL, 1);
    OK(dive_ensure_path(peer, "/ball", &ball));
    OK(dive_ensure_path(peer, "/wand", &wand));
    OK(dive_ensure_path(peer, "/gone", &gone));
    test_the_list();
    test_following();
    CHECK(part_is(DIVE_URL_HOST, "far.example") && part_is(DIVE_URL_PORT, "4231"));
    CHECK(part_is(DIVE_URL_WORLD, "my world") && part_is(DIVE_URL_PATH, "/ball"));
    test_bad_input();
    dive_free(peer);
    return 0;
}
