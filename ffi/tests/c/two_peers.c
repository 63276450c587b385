/* Two sans-IO peers talk through memory, in simulated time, and lose every fifth datagram. */

#include "check.h"

static dive_peer *peers[2];
static uint64_t now;

static void send_all(int me) {
    static unsigned sent;
    uint8_t buffer[DIVE_MAX_DATAGRAM];
    dive_address from = {{0}};
    dive_datagram datagram;
    from.bytes[23] = (uint8_t)(1 + me);
    for (;;) {
        OK(dive_transmit(peers[me], now, buffer, sizeof buffer, &datagram));
        if (datagram.len == 0) return;
        CHECK(datagram.multicast ? datagram.group == DIVE_GROUP_WORLD
                                 : datagram.address.bytes[23] == 2 - me);
        if (++sent % 5) OK(dive_receive(peers[1 - me], now, &from, buffer, datagram.len));
    }
}

static void settle(void) {
    const uint64_t end = now + 5 * DIVE_SECOND;
    while (now < end) {
        uint64_t first, second;
        send_all(0);
        send_all(1);
        OK(dive_get_deadline(peers[0], &first));
        OK(dive_get_deadline(peers[1], &second));
        if (second < first) first = second;
        now = first > now ? first : now + 100;
    }
    OK(dive_set_time(peers[0], now));
    OK(dive_set_time(peers[1], now));
}

static void skip_events(dive_peer *peer) {
    dive_event events[16];
    size_t count;
    do {
        OK(dive_next_events(peer, events, sizeof *events, COUNT(events), &count));
    } while (count == COUNT(events));
}

/* The one event that the second peer gets for what the first has just written. */
static dive_event only_event(uint32_t kind, dive_id id) {
    dive_event events[2];
    dive_bool has;
    size_t count;
    settle();
    OK(dive_has_events(peers[1], &has));
    OK(dive_next_events(peers[1], events, sizeof *events, COUNT(events), &count));
    CHECK(has && count == 1 && events[0].kind == kind && dive_id_equal(events[0].id, id));
    CHECK((events[0].key != NULL) == (kind == DIVE_EVENT_PROPERTY));
    return events[0];
}

static void test_joining(void) {
    uint32_t status[2];
    uint64_t times[2], incarnations[2];
    int me;
    OK(dive_get_status(peers[0], &status[0]));
    CHECK(status[0] == DIVE_STATUS_JOINING);
    EXPECT(DIVE_ERROR_JOINING, dive_get_world_time(peers[0], &times[0]));
    settle();
    for (me = 0; me < 2; me++) {
        send_all(me);
        OK(dive_get_status(peers[me], &status[me]));
        OK(dive_get_world_time(peers[me], &times[me]));
        OK(dive_get_incarnation(peers[me], &incarnations[me]));
        CHECK(status[me] == DIVE_STATUS_FIRST || status[me] == DIVE_STATUS_CAUGHT_UP);
    }
    CHECK(times[0] < times[1] + 1000 && times[1] < times[0] + 1000);
    CHECK(incarnations[0] != incarnations[1]);
}

static void test_tree(dive_peer *writer, const dive_peer *reader) {
    dive_id room, same, first, second, found, ids[3];
    char text[64];
    dive_bool yes;
    int64_t order;
    size_t len;
    OK(dive_ensure_path(writer, "/house/room", &room));
    OK(dive_create(writer, room, "chair", &first));
    OK(dive_create(writer, room, "chair", &second));
    OK(dive_ensure(writer, room, "chair", &same));
    CHECK(dive_id_equal(same, first) && !dive_id_equal(first, second));
    OK(dive_set_order(writer, second, -1));
    settle();

    OK(dive_count_entities(reader, &len));
    CHECK(len == 4);
    OK(dive_get_children(reader, room, NULL, 0, &len));
    CHECK(len == 2);
    OK(dive_get_subtree(reader, room, ids, COUNT(ids), &len));
    CHECK(len == 3 && dive_id_equal(ids[0], room) && dive_id_equal(ids[1], second));
    OK(dive_get_order(reader, second, &order));
    CHECK(order == -1);
    OK(dive_get_path(reader, first, text, sizeof text, &len));
    CHECK(len == strlen(text) && strncmp(text, "/house/room/chair~", 18) == 0);
    OK(dive_find(reader, text, &found));
    OK(dive_id_parse(text + 18, &same));
    CHECK(dive_id_equal(found, first) && dive_id_equal(same, first));

    skip_events(peers[1]);
    OK(dive_move_to(writer, first, dive_root(), "st\xc3\xb6l"));
    only_event(DIVE_EVENT_MOVED, first);
    OK(dive_get_name(reader, first, text, 6, NULL));
    CHECK(strcmp(text, "st\xc3\xb6l") == 0);
    OK(dive_get_parent(reader, first, &found));
    OK(dive_find_from(reader, room, "../..", &same));
    CHECK(dive_id_equal(found, dive_root()) && dive_id_equal(same, dive_root()));

    OK(dive_destroy(writer, first));
    only_event(DIVE_EVENT_REMOVED, first);
    OK(dive_exists(reader, first, &yes));
    CHECK(!yes);
    OK(dive_is_destroyed(reader, first, &yes));
    CHECK(yes);
}

static void test_poses(dive_peer *writer, const dive_peer *reader, dive_id id) {
    static const dive_pose turned = {{0.1, -2, 6378137.001}, {0, 0.6f, 0, 0.8f}};
    dive_pose pose, rounded;
    float scale[3];
    OK(dive_set_pose(writer, id, &turned));
    only_event(DIVE_EVENT_POSED, id);
    OK(dive_get_pose(reader, id, &pose));
    CHECK(memcmp(&pose, &turned, sizeof pose) == 0);

    OK(dive_set_rotation(writer, id, 0.1f, 0.2f, 0.3f, 0.4f));
    OK(dive_set_scale(writer, id, 1, 2, 3));
    OK(dive_set_precision(writer, 0.01, 0));
    OK(dive_set_position(writer, id, 1.23456789, 2, 3));
    OK(dive_set_precision(writer, 0, 0));
    only_event(DIVE_EVENT_POSED, id);
    OK(dive_get_pose(writer, id, &rounded));
    OK(dive_get_pose(reader, id, &pose));
    OK(dive_get_scale(reader, id, scale));
    CHECK(memcmp(&pose, &rounded, sizeof pose) == 0);
    CHECK(pose.position[0] != 1.23456789 && pose.position[0] > 1.22 && pose.position[0] < 1.25);
    CHECK(pose.position[2] == 3 && pose.rotation[0] == 0.1f && pose.rotation[3] == 0.4f);
    CHECK(scale[0] == 1 && scale[1] == 2 && scale[2] == 3);
}

static void test_batches(dive_peer *writer, dive_peer *reader) {
    static dive_pose written[500], seen[500];
    static dive_event events[501];
    dive_id ids[500];
    size_t i, count;
    for (i = 0; i < COUNT(ids); i++) {
        OK(dive_create(writer, dive_root(), "bird", &ids[i]));
        written[i].position[0] = (double)i;
        written[i].rotation[3] = 1;
    }
    settle();
    skip_events(reader);
    OK(dive_begin(writer));
    OK(dive_set_poses(writer, ids, written, COUNT(ids)));
    OK(dive_commit(writer));
    settle();
    OK(dive_next_events(reader, events, sizeof *events, COUNT(events), &count));
    CHECK(count == COUNT(ids));
    for (i = 0; i < count; i++) CHECK(events[i].kind == DIVE_EVENT_POSED);
    OK(dive_get_poses(reader, ids, seen, COUNT(ids)));
    CHECK(memcmp(seen, written, sizeof seen) == 0);
}

static void test_types(dive_peer *writer, const dive_peer *reader, dive_id id) {
    char names[32];
    dive_bool yes;
    size_t len;
    OK(dive_get_types(reader, id, names, 1, &len));
    CHECK(len == 0 && names[0] == 0);
    OK(dive_add_type(writer, id, "toy"));
    OK(dive_add_type(writer, id, "cube"));
    OK(dive_add_type(writer, id, "round"));
    OK(dive_remove_type(writer, id, "cube", &yes));
    CHECK(yes);
    only_event(DIVE_EVENT_TYPED, id);
    OK(dive_has_type(reader, id, "toy", &yes));
    OK(dive_get_types(reader, id, names, sizeof names, &len));
    CHECK(yes && len == 10 && memcmp(names, "round\0toy\0", 11) == 0);
}

static void test_scalars(dive_peer *writer, const dive_peer *reader, dive_id id) {
    static uint8_t large[100000], copy[100000];
    const int64_t big = -((int64_t)1 << 60) - 1;
    char text[32];
    dive_bool yes;
    int64_t integer;
    double number;
    size_t len;
    for (len = 0; len < sizeof large; len++) large[len] = (uint8_t)(len * len >> 3);
    OK(dive_set_text(writer, id, "colour", "red"));
    CHECK(strcmp(only_event(DIVE_EVENT_PROPERTY, id).key, "colour") == 0);
    OK(dive_set_bool(writer, id, "b", 256));
    OK(dive_set_int(writer, id, "i", big));
    OK(dive_set_float(writer, id, "f", 0.1));
    OK(dive_set_bytes(writer, id, "mesh", large, sizeof large));
    settle();
    OK(dive_get_bool(reader, id, "b", &yes));
    OK(dive_get_int(reader, id, "i", &integer));
    OK(dive_get_float(reader, id, "f", &number));
    OK(dive_get_text(reader, id, "colour", text, sizeof text, NULL));
    OK(dive_get_bytes(reader, id, "mesh", copy, sizeof copy, &len));
    CHECK(yes == 1 && integer == big && number == 0.1 && strcmp(text, "red") == 0);
    CHECK(len == sizeof large && memcmp(copy, large, len) == 0);

    OK(dive_remove_property(writer, id, "colour", &yes));
    settle();
    OK(dive_get_keys(reader, id, text, sizeof text, &len));
    CHECK(yes && len == 11 && memcmp(text, "b\0f\0i\0mesh\0", 12) == 0);
}

static dive_value make(uint32_t kind, uint32_t len, const void *content) {
    dive_value value;
    value.kind = kind;
    value.len = len;
    value.data.items = (const dive_value *)content;
    return value;
}

static int same_value(const dive_value *ours, const dive_value *read) {
    uint32_t i;
    if (ours->kind != read->kind || ours->len != read->len) return 0;
    if (ours->kind == DIVE_BOOL) return ours->data.boolean == read->data.boolean;
    if (ours->kind == DIVE_INT) return ours->data.integer == read->data.integer;
    if (ours->kind == DIVE_FLOAT) return ours->data.number == read->data.number;
    if (ours->kind == DIVE_TEXT && read->data.text[read->len] != 0) return 0;
    if (ours->kind == DIVE_TEXT || ours->kind == DIVE_BYTES) {
        return memcmp(ours->data.bytes, read->data.bytes, ours->len) == 0;
    }
    for (i = 0; i < ours->len * (ours->kind == DIVE_MAP ? 2 : 1); i++) {
        if (!same_value(&ours->data.items[i], &read->data.items[i])) return 0;
    }
    return 1;
}

static void test_nested_values(dive_peer *writer, const dive_peer *reader, dive_id id) {
    dive_value map, pairs[4], list[6], *read;
    size_t len;
    list[0] = make(DIVE_BOOL, 0, NULL);
    list[0].data.boolean = 1;
    list[1] = make(DIVE_INT, 0, NULL);
    list[1].data.integer = -7;
    list[2] = make(DIVE_FLOAT, 0, NULL);
    list[2].data.number = 2.5;
    list[3] = make(DIVE_TEXT, 16, "sixteen \0 bytes, and no more");
    list[4] = make(DIVE_BYTES, 2, "\xff\xfe");
    list[5] = make(DIVE_MAP, 0, NULL);
    pairs[0] = make(DIVE_TEXT, 0, "");
    pairs[1] = make(DIVE_LIST, 0, NULL);
    pairs[2] = make(DIVE_TEXT, 3, "all");
    pairs[3] = make(DIVE_LIST, COUNT(list), list);
    map = make(DIVE_MAP, 2, pairs);
    OK(dive_set_value(writer, id, "nest", &map));
    settle();

    OK(dive_get_value(reader, id, "nest", NULL, 0, &len));
    read = (dive_value *)malloc(len * sizeof *read);
    EXPECT(DIVE_ERROR_SHORT_BUFFER, dive_get_value(reader, id, "nest", read, len - 1, NULL));
    OK(dive_get_value(reader, id, "nest", read, len, NULL));
    CHECK(same_value(&map, read));
    free(read);
}

static void test_leaving(dive_id id) {
    dive_counters counters;
    uint64_t before, after;
    uint32_t flush;
    OK(dive_get_revision(peers[1], &before));
    OK(dive_set_int(peers[0], id, "i", 1));
    OK(dive_begin_flush(peers[0], 2 * DIVE_SECOND));
    OK(dive_get_flush_status(peers[0], &flush));
    CHECK(flush == DIVE_FLUSH_PENDING);
    OK(dive_begin_leave(peers[0], now, 2 * DIVE_SECOND));
    settle();
    OK(dive_get_flush_status(peers[0], &flush));
    OK(dive_get_revision(peers[1], &after));
    CHECK(flush == DIVE_FLUSH_CONFIRMED && after > before);
    OK(dive_get_counters(peers[1], &counters, sizeof counters));
    CHECK(counters.bytes_received > 100000 && counters.bytes_sent < counters.bytes_received);
    CHECK(counters.writes_applied > 1000 && counters.memory > 100000);
}

static void test_wrong_key(void) {
    static const uint8_t key[DIVE_KEY_SIZE] = {0xab};
    char ticket[64], text[64];
    uint64_t dropped;
    OK(dive_ticket_sealed("lobby", key, sizeof key, ticket, sizeof ticket, NULL));
    dive_free(peers[0]);
    peers[0] = new_peer(ticket, NULL, 3);
    OK(dive_get_ticket(peers[0], text, sizeof text, NULL));
    CHECK(strcmp(text, "dive:ab000000000000000000000000000000@lobby") == 0);
    settle();
    OK(dive_get_dropped(peers[1], DIVE_DROP_WRONG_KEY, &dropped));
    CHECK(dropped > 0);
}

static void test_tickets(void) {
    char ticket[64], name[DIVE_MAX_NAME + 1];
    dive_channel open, sealed;
    OK(dive_ticket_open("lobby", ticket, sizeof ticket, NULL));
    OK(dive_ticket_name(ticket, name, sizeof name, NULL));
    CHECK(strcmp(ticket, "dive:open@lobby") == 0 && strcmp(name, "lobby") == 0);
    OK(dive_ticket_channel(ticket, DIVE_GROUP_WORLD, &open));
    OK(dive_ticket_channel(TICKET, DIVE_GROUP_WORLD, &sealed));
    CHECK(memcmp(&open, &sealed, sizeof open) == 0);
    CHECK(open.ipv4[0] == 239 && open.ipv6[0] == 0xff && open.ipv6[1] == 0x12 && open.port != 0);
}

/* Compiled programs rely on these numbers. */
static void test_drop_reasons_keep_their_numbers(void) {
    static const struct {
        uint32_t number;
        const char *name;
    } reasons[] = {
        {DIVE_DROP_FOREIGN, "foreign"},         {DIVE_DROP_NEWER_VERSION, "newer-version"},
        {DIVE_DROP_OTHER_WORLD, "other-world"}, {DIVE_DROP_WRONG_KEY, "wrong-key"},
        {DIVE_DROP_SEALED, "sealed"},           {DIVE_DROP_UNSEALED, "unsealed"},
        {DIVE_DROP_UNAUTHENTIC, "unauthentic"}, {DIVE_DROP_NOT_JOINED, "not-joined"},
        {DIVE_DROP_OUT_OF_TIME, "out-of-time"}, {DIVE_DROP_UNKNOWN_CLASS, "unknown-class"},
        {DIVE_DROP_DUPLICATE, "duplicate"},     {DIVE_DROP_MALFORMED, "malformed"},
        {DIVE_DROP_UNVERIFIED, "unverified"},   {DIVE_DROP_OVER_BUDGET, "over-budget"},
        {DIVE_DROP_OWN, "own"},                 {DIVE_DROP_UNWANTED, "unwanted"},
        {DIVE_DROP_BUSY, "busy"},               {DIVE_DROP_NOT_ADMITTED, "not-admitted"},
        {DIVE_DROP_NO_ROUTE, "no-route"},       {DIVE_DROP_OVER_QUOTA, "over-quota"},
        {DIVE_DROP_TOO_LARGE, "too-large"}};
    char text[256];
    size_t i;
    for (i = 0; i < COUNT(reasons); i++) {
        OK(dive_drop_text(reasons[i].number, text, sizeof text, NULL));
        OK(dive_drop_name(reasons[i].number, text, sizeof text, NULL));
        CHECK(strcmp(text, reasons[i].name) == 0);
    }
    EXPECT(DIVE_ERROR_RANGE, dive_drop_name(COUNT(reasons), text, sizeof text, NULL));
}

int main(void) {
    static const uint8_t serial[] = {1, 2, 3, 4};
    dive_id ball;
    peers[0] = new_peer(TICKET, NULL, 1);
    OK(dive_new_on_device(TICKET, NULL, 0, serial, sizeof serial, 1, 0, &peers[1]));
    test_joining();
    test_tree(peers[0], peers[1]);
    OK(dive_ensure(peers[0], dive_root(), "ball", &ball));
    only_event(DIVE_EVENT_ADDED, ball);
    test_poses(peers[0], peers[1], ball);
    test_types(peers[0], peers[1], ball);
    test_scalars(peers[0], peers[1], ball);
    test_nested_values(peers[0], peers[1], ball);
    test_batches(peers[0], peers[1]);
    test_leaving(ball);
    test_wrong_key();
    test_tickets();
    test_drop_reasons_keep_their_numbers();
    dive_free(peers[0]);
    dive_free(peers[1]);
    return 0;
}
