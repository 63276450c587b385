/* Groups, auras, presence and motion between two sans-IO peers, in simulated time. As on a network,
 * a peer gets a group's datagrams only while it subscribes to that group. */

#include "check.h"

#define MOST_GROUPS 32
#define FRAME (10 * DIVE_MILLISECOND)

static const dive_pose upright = {{0, 0, 0}, {0, 0, 0, 1}};
static dive_peer *peers[2], *writer, *reader;
static uint64_t now, groups[2][MOST_GROUPS];
static size_t group_count[2];
static int cut_off;

static size_t place_of(int me, uint64_t group) {
    size_t i = 0;
    while (i < group_count[me] && groups[me][i] != group) i++;
    return i;
}

static int hears(int me, uint64_t group) {
    return group == DIVE_GROUP_WORLD || place_of(me, group) < group_count[me];
}

static void follow_subscriptions(int me) {
    dive_subscription change;
    for (;;) {
        size_t place;
        OK(dive_next_subscription(peers[me], &change));
        if (change.kind == DIVE_SUBSCRIPTION_NONE) return;
        CHECK(hears(me, change.group) == (change.kind == DIVE_SUBSCRIPTION_LEAVE));
        place = place_of(me, change.group);
        if (change.kind == DIVE_SUBSCRIPTION_JOIN) {
            CHECK(group_count[me] < MOST_GROUPS);
            groups[me][group_count[me]++] = change.group;
        } else {
            groups[me][place] = groups[me][--group_count[me]];
        }
    }
}

static void send_all(int me) {
    uint8_t buffer[DIVE_MAX_DATAGRAM];
    dive_address from = {{0}};
    dive_datagram datagram;
    from.bytes[0] = (uint8_t)(1 + me);
    for (;;) {
        OK(dive_transmit(peers[me], now, buffer, sizeof buffer, &datagram));
        follow_subscriptions(me);
        if (datagram.len == 0) return;
        if (cut_off || (datagram.multicast && !hears(1 - me, datagram.group))) continue;
        OK(dive_receive(peers[1 - me], now, &from, buffer, datagram.len));
    }
}

static void run(uint64_t duration) {
    const uint64_t end = now + duration;
    for (; now < end; now += DIVE_MILLISECOND) {
        send_all(0);
        send_all(1);
    }
    OK(dive_set_time(writer, now));
    OK(dive_set_time(reader, now));
}

static void settle(void) { run(5 * DIVE_SECOND); }

/* Takes all of the reader's events, and counts those of one kind about one entity. */
static int count_events(uint32_t kind, dive_id id) {
    dive_event event;
    size_t taken;
    int count = 0;
    for (;;) {
        OK(dive_next_events(reader, &event, sizeof event, 1, &taken));
        if (taken == 0) return count;
        count += event.kind == kind && dive_id_equal(event.id, id);
    }
}

/* The reader's answer to a question about an entity. */
static int asked(dive_result (*question)(const dive_peer *, dive_id, dive_bool *), dive_id id) {
    dive_bool yes;
    OK(question(reader, id, &yes));
    return yes;
}

static int is_near(double value, double wanted, double within) {
    return value >= wanted - within && value <= wanted + within;
}

static dive_location locate(dive_id id, uint64_t time, const dive_id *frame) {
    dive_location location;
    OK(dive_locate(reader, id, time, frame, &location, sizeof location));
    return location;
}

static uint64_t world_time(void) {
    uint64_t time;
    OK(dive_get_world_time(reader, &time));
    return time;
}

static void test_joining_and_leaving(void) {
    static const dive_bounds box = {{-1, -2, -3}, {4, 5, 6}};
    dive_bounds bounds;
    dive_id room, corner, chair;
    uint64_t kitchen, group;
    uint32_t status;
    dive_bool yes;
    char name[16];
    OK(dive_group_named("kitchen", &kitchen));
    OK(dive_ensure_path(writer, "/house/room", &room));
    OK(dive_set_group(writer, room, "kitchen", &box));
    OK(dive_ensure_path_from(writer, room, "corner/chair", &chair));
    settle();
    CHECK(asked(dive_is_stub, room) && !asked(dive_exists, chair));
    CHECK(hears(0, kitchen) && !hears(1, kitchen));
    OK(dive_get_carried_group(reader, room, name, sizeof name, NULL));
    OK(dive_get_bounds(reader, room, &bounds));
    CHECK(strcmp(name, "kitchen") == 0 && memcmp(&bounds, &box, sizeof box) == 0);
    EXPECT(DIVE_ERROR_NOT_JOINED, dive_create(reader, room, "table", NULL));
    EXPECT(DIVE_ERROR_NOT_JOINED, dive_get_group_status(reader, kitchen, &status));

    OK(dive_join_group(reader, kitchen));
    OK(dive_is_settled(reader, &yes));
    CHECK(!yes);
    settle();
    OK(dive_is_settled(reader, &yes));
    OK(dive_get_group_status(reader, kitchen, &status));
    OK(dive_get_group(reader, chair, &group));
    CHECK(yes && status == DIVE_STATUS_CAUGHT_UP && group == kitchen);
    CHECK(!asked(dive_is_stub, room) && count_events(DIVE_EVENT_ADDED, chair) == 1);

    OK(dive_get_parent(reader, chair, &corner));
    OK(dive_leave_group(reader, kitchen));
    run(30 * DIVE_SECOND);
    CHECK(count_events(DIVE_EVENT_HIDDEN, corner) == 1 && !asked(dive_is_destroyed, corner));
    CHECK(!hears(1, kitchen));

    OK(dive_join_group(reader, kitchen));
    OK(dive_is_joined(reader, kitchen, &yes));
    CHECK(yes);
    OK(dive_reset_group(reader, kitchen));
    OK(dive_is_joined(reader, kitchen, &yes));
    CHECK(!yes);

    OK(dive_clear_group(writer, room));
    settle();
    OK(dive_get_group(reader, chair, &group));
    OK(dive_get_carried_group(reader, room, name, sizeof name, NULL));
    CHECK(group == DIVE_GROUP_WORLD && name[0] == 0);
}

static void test_an_aura_follows_a_walker(void) {
    dive_pose pose = upright;
    dive_id first, last, parent, walker;
    dive_grid grid;
    int step;
    grid.cell_size = 10;
    OK(dive_ensure_path(writer, "/ground", &grid.id));
    OK(dive_grid_cell(writer, &grid, 15, 0, 5, &last));
    OK(dive_grid_cell(writer, &grid, 5, 0, 5, &first));
    OK(dive_create_ephemeral(writer, first, "walker", &walker));
    OK(dive_set_aura(reader, 500, 0, 5, 20));
    settle();
    CHECK(!asked(dive_exists, walker));
    OK(dive_set_aura(reader, 10, 0, 5, 20));
    settle();
    CHECK(count_events(DIVE_EVENT_ADDED, walker) == 1);

    for (step = 5; step <= 15; step++) {
        pose.position[0] = step;
        pose.position[2] = 5;
        OK(dive_grid_place(writer, &grid, walker, &pose));
        run(100 * DIVE_MILLISECOND);
        CHECK(count_events(DIVE_EVENT_HIDDEN, walker) == 0);
        OK(dive_get_pose(reader, walker, &pose));
        CHECK(pose.position[0] == step);
    }
    OK(dive_get_parent(reader, walker, &parent));
    CHECK(dive_id_equal(parent, last));

    OK(dive_clear_aura(reader));
    settle();
    CHECK(!asked(dive_exists, walker));
    OK(dive_destroy(writer, walker));
}

static void test_dead_reckoning(void) {
    dive_location location;
    dive_id ball;
    int frame, sent = 0;
    OK(dive_ensure_path(writer, "/ball", &ball));
    OK(dive_set_tolerance(writer, ball, 0.01, 1));
    for (frame = 0; frame < 100; frame++) {
        OK(dive_set_position(writer, ball, frame * 0.02, 0, 0));
        run(FRAME);
        sent += count_events(DIVE_EVENT_POSED, ball);
        location = locate(ball, world_time() - FRAME, NULL);
        CHECK(is_near(location.pose.position[0], frame * 0.02, 0.015));
    }
    CHECK(location.predicted && sent > 0 && sent < 20);

    OK(dive_clear_tolerance(writer, ball));
    settle();
    location = locate(ball, world_time(), NULL);
    CHECK(!location.predicted && location.pose.position[0] == 99 * 0.02);
}

static void test_frames_history_and_occlusion(void) {
    const dive_id root = dive_root();
    dive_location location;
    dive_id table, cup, lamp;
    uint64_t before, after;
    OK(dive_ensure_path(writer, "/table", &table));
    OK(dive_ensure_path(writer, "/table/cup", &cup));
    OK(dive_ensure_path(writer, "/lamp", &lamp));
    settle();
    OK(dive_get_pose_time(reader, cup, &before));
    CHECK(before == DIVE_FOREVER && locate(cup, world_time(), NULL).age == DIVE_FOREVER);

    OK(dive_keep_history(reader, cup, DIVE_SECOND));
    OK(dive_set_position(writer, table, 10, 0, 0));
    OK(dive_set_scale(writer, table, 2, 2, 2));
    OK(dive_set_position(writer, lamp, 3, 0, 0));
    OK(dive_set_position(writer, cup, 0, 0, 0));
    run(2 * FRAME);
    OK(dive_get_pose_time(reader, cup, &before));
    OK(dive_set_position(writer, cup, 1, 0, 0));
    run(2 * FRAME);
    OK(dive_get_pose_time(reader, cup, &after));
    location = locate(cup, (before + after) / 2, NULL);
    CHECK(is_near(location.pose.position[0], 0.5, 0.001));
    location = locate(cup, after + 7, &root);
    CHECK(location.pose.position[0] == 12 && location.scale[0] == 2);
    CHECK(location.age == 7 && location.valid && !location.predicted);
    location = locate(cup, after, &lamp);
    CHECK(location.pose.position[0] == 9);

    OK(dive_occlude(writer, table));
    run(FRAME);
    CHECK(asked(dive_is_occluded, table) && !locate(cup, after, &root).valid);
    OK(dive_set_pose(writer, table, &upright));
    run(FRAME);
    CHECK(!asked(dive_is_occluded, table));
}

static void test_backdating(void) {
    const uint64_t taken = world_time() + FRAME;
    uint64_t times[2];
    dive_id hand, foot;
    OK(dive_ensure_path(writer, "/hand", &hand));
    OK(dive_ensure_path(writer, "/foot", &foot));
    run(5 * FRAME);
    OK(dive_backdate(writer, taken));
    OK(dive_set_position(writer, hand, 1, 2, 3));
    run(FRAME);
    OK(dive_set_position(writer, foot, 1, 2, 3));
    run(FRAME);
    OK(dive_get_pose_time(reader, hand, &times[0]));
    OK(dive_get_pose_time(reader, foot, &times[1]));
    CHECK(times[0] == taken && is_near((double)(times[1] - taken), 5 * FRAME, 1000));
}

static void test_clock_and_rate(void) {
    const uint64_t before = world_time();
    uint64_t rate;
    now += FRAME;
    OK(dive_set_time(reader, now));
    CHECK(is_near((double)(world_time() - before), FRAME, 100));
    OK(dive_get_rate(reader, &rate));
    CHECK(rate > 0 && rate <= 50000);
    {
        dive_bool is_retired = 1;
        OK(dive_is_key_retired(reader, &is_retired));
        CHECK(!is_retired);
    }
}

static void test_presence(void) {
    dive_id avatar, hand, bag, present[2];
    size_t count;
    OK(dive_create_ephemeral(writer, dive_root(), "avatar", &avatar));
    OK(dive_create(writer, avatar, "hand", &hand));
    OK(dive_create(writer, dive_root(), "bag", &bag));
    EXPECT(DIVE_ERROR_EPHEMERAL_PARENT, dive_move_to(writer, bag, hand, "bag"));
    settle();
    OK(dive_get_present(reader, present, COUNT(present), &count));
    CHECK(count == 1 && dive_id_equal(present[0], avatar));
    CHECK(dive_id_is_ephemeral(hand) && !dive_id_is_ephemeral(bag));
    CHECK(!asked(dive_may_write, hand) && asked(dive_may_write, bag));
    EXPECT(DIVE_ERROR_NOT_OWNER, dive_set_position(reader, hand, 1, 2, 3));
    CHECK(count_events(DIVE_EVENT_ADDED, avatar) == 1);

    cut_off = 1;
    run(30 * DIVE_SECOND);
    CHECK(count_events(DIVE_EVENT_HIDDEN, avatar) == 1);
    cut_off = 0;
    run(30 * DIVE_SECOND);
    CHECK(count_events(DIVE_EVENT_ADDED, avatar) == 1);

    OK(dive_begin_leave(writer, now, DIVE_SECOND));
    run(FRAME);
    OK(dive_get_present(reader, NULL, 0, &count));
    CHECK(count == 0 && count_events(DIVE_EVENT_REMOVED, avatar) == 1);
}

int main(void) {
    dive_config config;
    memset(&config, 0, sizeof config);
    config.only_chosen_groups = 1;
    config.max_rate = 50000;
    writer = peers[0] = new_peer(TICKET, NULL, 1);
    reader = peers[1] = new_peer(TICKET, &config, 2);
    settle();
    test_joining_and_leaving();
    test_an_aura_follows_a_walker();
    test_dead_reckoning();
    test_frames_history_and_occlusion();
    test_backdating();
    test_clock_and_rate();
    test_presence();
    dive_free(writer);
    dive_free(reader);
    return 0;
}
