/* Gives every function that needs no host bad input. Each must refuse it with the right
 * result, write no output, and leave the world as it was. */

#include "check.h"

#define BAD "\xff"

/* Every output that a refused call is given is in here. */
static union {
    char text[DIVE_MAX_DATAGRAM];
    uint8_t bytes[DIVE_MAX_DATAGRAM];
    dive_bool yes;
    uint32_t u32;
    uint64_t u64;
    int64_t i64;
    double f64;
    float scale[3];
    dive_id ids[2];
    dive_pose poses[2];
    dive_value values[4];
    dive_event event;
    dive_counters counters;
    dive_channel channel;
    dive_subscription subscription;
    dive_bounds bounds;
    dive_location location;
    dive_frame_counters frames;
    dive_peer *peer;
    dive_tracker *tracker;
    dive_decoder *decoder;
    uint8_t *found;
} out;
static dive_datagram datagram;
static size_t len;

static const dive_pose upright = {{0, 0, 0}, {0, 0, 0, 1}};
static const uint8_t entropy[DIVE_ENTROPY_SIZE] = {1, 2, 3};
static dive_peer *peer;
static dive_id room, ball, cellar, stale;

static dive_grid grid_of(dive_id id, double cell_size) {
    dive_grid grid;
    grid.id = id;
    grid.cell_size = cell_size;
    return grid;
}

static void refused_at(int line, const char *code, dive_result wanted, dive_result got) {
    size_t i;
    expect_at(line, code, wanted, got);
    for (i = 0; i < sizeof out; i++) check_at(line, "no output", out.bytes[i] == 0x5a);
    check_at(line, "no length", len == 12345 && datagram.len == 12345);
}

#define REFUSED(error, call) refused_at(__LINE__, #call, DIVE_ERROR_##error, call)

/* Every function that takes an entity, with a peer or an id that is no good. */
static void refuse_entity(dive_result error, dive_peer *p, dive_id id) {
#define REFUSE(call) refused_at(__LINE__, #call, error, call)
    dive_value one = {DIVE_BOOL, 0, {1}};
    const dive_grid no_grid = grid_of(id, 1), grid = grid_of(room, 1);
    REFUSE(dive_create(p, id, "a", out.ids));
    REFUSE(dive_create_ephemeral(p, id, "a", out.ids));
    REFUSE(dive_ensure_path_from(p, id, "a", out.ids));
    REFUSE(dive_ensure(p, id, "a", out.ids));
    REFUSE(dive_move_to(p, id, room, "a"));
    REFUSE(dive_move_to(p, ball, id, "a"));
    REFUSE(dive_set_order(p, id, 1));
    REFUSE(dive_destroy(p, id));
    REFUSE(dive_find_from(p, id, ".", out.ids));
    REFUSE(dive_get_name(p, id, out.text, 99, &len));
    REFUSE(dive_get_path(p, id, out.text, 99, &len));
    REFUSE(dive_get_parent(p, id, out.ids));
    REFUSE(dive_get_order(p, id, &out.i64));
    REFUSE(dive_get_children(p, id, out.ids, 2, &len));
    REFUSE(dive_get_subtree(p, id, out.ids, 2, &len));
    REFUSE(dive_set_pose(p, id, &upright));
    REFUSE(dive_set_poses(p, &id, &upright, 1));
    REFUSE(dive_set_position(p, id, 1, 2, 3));
    REFUSE(dive_set_rotation(p, id, 0, 0, 0, 1));
    REFUSE(dive_set_scale(p, id, 1, 2, 3));
    REFUSE(dive_get_pose(p, id, out.poses));
    REFUSE(dive_get_poses(p, &id, out.poses, 1));
    REFUSE(dive_get_scale(p, id, out.scale));
    REFUSE(dive_get_types(p, id, out.text, 99, &len));
    REFUSE(dive_get_keys(p, id, out.text, 99, &len));
    REFUSE(dive_set_value(p, id, "a", &one));
    REFUSE(dive_set_tolerance(p, id, 1, 1));
    REFUSE(dive_clear_tolerance(p, id));
    REFUSE(dive_occlude(p, id));
    REFUSE(dive_is_occluded(p, id, &out.yes));
    REFUSE(dive_get_pose_time(p, id, &out.u64));
    REFUSE(dive_keep_history(p, id, 1));
    REFUSE(dive_locate(p, id, 0, NULL, &out.location, sizeof out.location));
    REFUSE(dive_locate(p, ball, 0, &id, &out.location, sizeof out.location));
    REFUSE(dive_set_group(p, id, "a", NULL));
    REFUSE(dive_clear_group(p, id));
    REFUSE(dive_get_group(p, id, &out.u64));
    REFUSE(dive_get_carried_group(p, id, out.text, 99, &len));
    REFUSE(dive_get_bounds(p, id, &out.bounds));
    REFUSE(dive_is_stub(p, id, &out.yes));
    REFUSE(dive_grid_cell(p, &no_grid, 0, 0, 0, out.ids));
    REFUSE(dive_grid_place(p, &no_grid, ball, &upright));
    REFUSE(dive_grid_place(p, &grid, id, &upright));
}

/* Every function that takes a peer and a group, with one of the two no good. */
static void refuse_group(dive_result error, dive_peer *p, uint64_t group) {
    REFUSE(dive_join_group(p, group));
    REFUSE(dive_leave_group(p, group));
    REFUSE(dive_reset_group(p, group));
    REFUSE(dive_is_joined(p, group, &out.yes));
    REFUSE(dive_get_group_status(p, group, &out.u32));
}

/* Every function that takes an entity and a key or type, with one of the three no good. */
static void refuse_key(dive_result error, dive_peer *p, dive_id id, const char *key) {
    dive_value one = {DIVE_BOOL, 0, {1}};
    REFUSE(dive_add_type(p, id, key));
    REFUSE(dive_remove_type(p, id, key, &out.yes));
    REFUSE(dive_has_type(p, id, key, &out.yes));
    REFUSE(dive_set_bool(p, id, key, 1));
    REFUSE(dive_set_int(p, id, key, 1));
    REFUSE(dive_set_float(p, id, key, 1));
    REFUSE(dive_set_text(p, id, key, "a"));
    REFUSE(dive_set_bytes(p, id, key, entropy, 1));
    REFUSE(dive_set_value(p, id, key, &one));
    REFUSE(dive_remove_property(p, id, key, &out.yes));
    REFUSE(dive_get_bool(p, id, key, &out.yes));
    REFUSE(dive_get_int(p, id, key, &out.i64));
    REFUSE(dive_get_float(p, id, key, &out.f64));
    REFUSE(dive_get_text(p, id, key, out.text, 99, &len));
    REFUSE(dive_get_bytes(p, id, key, out.bytes, 99, &len));
    REFUSE(dive_get_value(p, id, key, out.values, 4, &len));
}

/* Every other string. */
static void refuse_string(dive_result error, const char *text) {
    REFUSE(dive_new(text, NULL, 0, entropy, sizeof entropy, 0, &out.peer));
    REFUSE(dive_new_on_device(text, NULL, 0, entropy, 4, 0, 0, &out.peer));
    REFUSE(dive_ticket_sealed(text, entropy, DIVE_KEY_SIZE, out.text, 99, &len));
    REFUSE(dive_ticket_open(text, out.text, 99, &len));
    REFUSE(dive_ticket_name(text, out.text, 99, &len));
    REFUSE(dive_ticket_is_sealed(text, &out.yes));
    REFUSE(dive_ticket_channel(text, DIVE_GROUP_WORLD, &out.channel));
    if (error == DIVE_ERROR_TICKET) return;
    REFUSE(dive_id_parse(text, out.ids));
    REFUSE(dive_check_name(text));
    REFUSE(dive_check_type(text));
    REFUSE(dive_group_named(text, &out.u64));
    REFUSE(dive_set_group(peer, room, text, NULL));
    REFUSE(dive_create_ephemeral(peer, room, text, out.ids));
    REFUSE(dive_ensure_path_from(peer, room, text, out.ids));
    REFUSE(dive_create(peer, room, text, out.ids));
    REFUSE(dive_ensure(peer, room, text, out.ids));
    REFUSE(dive_ensure_path(peer, text, out.ids));
    REFUSE(dive_move_to(peer, ball, room, text));
    REFUSE(dive_find(peer, text, out.ids));
    REFUSE(dive_find_from(peer, room, text, out.ids));
    REFUSE(dive_set_text(peer, ball, "a", text));
}

/* Every buffer, given as too short or as NULL. */
static void refuse_buffer(dive_result error, void *buffer, size_t capacity, size_t *length) {
    char *text = (char *)buffer;
    REFUSE(dive_get_ticket(peer, text, capacity, length));
    REFUSE(dive_ticket_sealed("a", entropy, DIVE_KEY_SIZE, text, capacity, length));
    REFUSE(dive_ticket_open("a", text, capacity, length));
    REFUSE(dive_ticket_name(TICKET, text, capacity, length));
    REFUSE(dive_id_format(ball, text, capacity, length));
    REFUSE(dive_get_name(peer, ball, text, capacity, length));
    REFUSE(dive_get_path(peer, ball, text, capacity, length));
    REFUSE(dive_get_children(peer, room, (dive_id *)buffer, capacity, length));
    REFUSE(dive_get_subtree(peer, room, (dive_id *)buffer, capacity, length));
    REFUSE(dive_get_types(peer, ball, text, capacity, length));
    REFUSE(dive_get_keys(peer, ball, text, capacity, length));
    REFUSE(dive_get_text(peer, ball, "text", text, capacity, length));
    REFUSE(dive_get_bytes(peer, ball, "bytes", (uint8_t *)buffer, capacity, length));
    REFUSE(dive_get_value(peer, ball, "text", (dive_value *)buffer, capacity, length));
    REFUSE(dive_get_carried_group(peer, cellar, text, capacity, length));
    REFUSE(dive_get_present(peer, (dive_id *)buffer, capacity, length));
    REFUSE(dive_drop_name(DIVE_DROP_OWN, text, capacity, length));
    REFUSE(dive_drop_text(DIVE_DROP_OWN, text, capacity, length));
}

static void test_null_peer(void) {
    const dive_address from = {{0}};
    dive_free(NULL);
    REFUSED(NULL, dive_get_status(NULL, &out.u32));
    REFUSED(NULL, dive_begin_flush(NULL, 1));
    REFUSED(NULL, dive_get_flush_status(NULL, &out.u32));
    REFUSED(NULL, dive_get_revision(NULL, &out.u64));
    REFUSED(NULL, dive_get_incarnation(NULL, &out.u64));
    REFUSED(NULL, dive_get_ticket(NULL, out.text, 99, &len));
    REFUSED(NULL, dive_transmit(NULL, 0, out.bytes, sizeof out.bytes, &datagram));
    REFUSED(NULL, dive_receive(NULL, 0, &from, out.bytes, 9));
    REFUSED(NULL, dive_get_deadline(NULL, &out.u64));
    REFUSED(NULL, dive_set_time(NULL, 0));
    REFUSED(NULL, dive_begin_leave(NULL, 0, 1));
    REFUSED(NULL, dive_ensure_path(NULL, "/a", out.ids));
    REFUSED(NULL, dive_find(NULL, "/", out.ids));
    REFUSED(NULL, dive_exists(NULL, ball, &out.yes));
    REFUSED(NULL, dive_is_destroyed(NULL, ball, &out.yes));
    REFUSED(NULL, dive_count_entities(NULL, &len));
    REFUSED(NULL, dive_set_precision(NULL, 0, 0));
    REFUSED(NULL, dive_begin(NULL));
    REFUSED(NULL, dive_commit(NULL));
    REFUSED(NULL, dive_next_events(NULL, &out.event, sizeof out.event, 1, &len));
    REFUSED(NULL, dive_has_events(NULL, &out.yes));
    REFUSED(NULL, dive_get_counters(NULL, &out.counters, sizeof out.counters));
    REFUSED(NULL, dive_get_dropped(NULL, 0, &out.u64));
    REFUSED(NULL, dive_get_world_time(NULL, &out.u64));
    REFUSED(NULL, dive_backdate(NULL, 0));
    REFUSED(NULL, dive_get_rate(NULL, &out.u64));
    REFUSED(NULL, dive_has_unsent(NULL, &out.yes));
    REFUSED(NULL, dive_is_key_retired(NULL, &out.yes));
    REFUSED(NULL, dive_next_subscription(NULL, &out.subscription));
    REFUSED(NULL, dive_is_settled(NULL, &out.yes));
    REFUSED(NULL, dive_set_aura(NULL, 0, 0, 0, 1));
    REFUSED(NULL, dive_clear_aura(NULL));
    REFUSED(NULL, dive_may_write(NULL, ball, &out.yes));
    REFUSED(NULL, dive_get_present(NULL, out.ids, 2, &len));
}

static void test_other_nulls(void) {
    const dive_address from = {{0}};
    REFUSED(NULL, dive_new(TICKET, NULL, 0, NULL, 32, 0, &out.peer));
    REFUSED(NULL, dive_new(TICKET, NULL, 0, entropy, 32, 0, NULL));
    REFUSED(NULL, dive_new_on_device(TICKET, NULL, 0, NULL, 4, 0, 0, &out.peer));
    REFUSED(NULL, dive_new_on_device(TICKET, NULL, 0, entropy, 4, 0, 0, NULL));
    REFUSED(NULL, dive_get_status(peer, NULL));
    REFUSED(NULL, dive_get_flush_status(peer, NULL));
    REFUSED(NULL, dive_get_revision(peer, NULL));
    REFUSED(NULL, dive_get_incarnation(peer, NULL));
    REFUSED(NULL, dive_transmit(peer, 0, NULL, DIVE_MAX_DATAGRAM, &datagram));
    REFUSED(NULL, dive_transmit(peer, 0, out.bytes, sizeof out.bytes, NULL));
    REFUSED(NULL, dive_receive(peer, 0, NULL, out.bytes, 9));
    REFUSED(NULL, dive_receive(peer, 0, &from, NULL, 9));
    REFUSED(NULL, dive_get_deadline(peer, NULL));
    REFUSED(NULL, dive_ticket_sealed("a", NULL, DIVE_KEY_SIZE, out.text, 99, &len));
    REFUSED(NULL, dive_ticket_channel(TICKET, DIVE_GROUP_WORLD, NULL));
    REFUSED(NULL, dive_ticket_is_sealed(TICKET, NULL));
    REFUSED(NULL, dive_id_parse("000000000000000000000000", NULL));
    REFUSED(NULL, dive_find(peer, "/", NULL));
    REFUSED(NULL, dive_exists(peer, ball, NULL));
    REFUSED(NULL, dive_is_destroyed(peer, ball, NULL));
    REFUSED(NULL, dive_count_entities(peer, NULL));
    REFUSED(NULL, dive_get_parent(peer, ball, NULL));
    REFUSED(NULL, dive_get_order(peer, ball, NULL));
    REFUSED(NULL, dive_set_pose(peer, ball, NULL));
    REFUSED(NULL, dive_set_poses(peer, NULL, &upright, 1));
    REFUSED(NULL, dive_set_poses(peer, &ball, NULL, 1));
    REFUSED(NULL, dive_get_pose(peer, ball, NULL));
    REFUSED(NULL, dive_get_poses(peer, NULL, out.poses, 1));
    REFUSED(NULL, dive_get_poses(peer, &ball, NULL, 1));
    REFUSED(NULL, dive_get_scale(peer, ball, NULL));
    REFUSED(NULL, dive_has_type(peer, ball, "a", NULL));
    REFUSED(NULL, dive_set_bytes(peer, ball, "a", NULL, 1));
    REFUSED(NULL, dive_set_value(peer, ball, "a", NULL));
    REFUSED(NULL, dive_get_bool(peer, ball, "bool", NULL));
    REFUSED(NULL, dive_get_int(peer, ball, "int", NULL));
    REFUSED(NULL, dive_get_float(peer, ball, "float", NULL));
    REFUSED(NULL, dive_next_events(peer, NULL, sizeof out.event, 1, &len));
    REFUSED(NULL, dive_next_events(peer, &out.event, sizeof out.event, 1, NULL));
    REFUSED(NULL, dive_has_events(peer, NULL));
    REFUSED(NULL, dive_get_counters(peer, NULL, sizeof out.counters));
    REFUSED(NULL, dive_get_dropped(peer, 0, NULL));
    REFUSED(NULL, dive_get_world_time(peer, NULL));
    REFUSED(NULL, dive_get_rate(peer, NULL));
    REFUSED(NULL, dive_has_unsent(peer, NULL));
    REFUSED(NULL, dive_is_key_retired(peer, NULL));
    REFUSED(NULL, dive_next_subscription(peer, NULL));
    REFUSED(NULL, dive_may_write(peer, ball, NULL));
}

static void test_bad_groups(void) {
    const dive_grid grid = grid_of(room, 1), flat = grid_of(room, 0);
    const double nan = strtod("nan", NULL);
    dive_bounds bounds = {{0, 2, 0}, {1, 1, 1}};
    REFUSED(NULL, dive_group_named("a", NULL));
    REFUSED(NULL, dive_get_group(peer, ball, NULL));
    REFUSED(NULL, dive_get_bounds(peer, cellar, NULL));
    REFUSED(NULL, dive_is_stub(peer, ball, NULL));
    REFUSED(NULL, dive_is_joined(peer, 1, NULL));
    REFUSED(NULL, dive_get_group_status(peer, DIVE_GROUP_WORLD, NULL));
    REFUSED(NULL, dive_is_settled(peer, NULL));
    REFUSED(NAME, dive_group_named("", &out.u64));
    REFUSED(NAME, dive_set_group(peer, room, "\n", NULL));
    REFUSED(BUILT_IN, dive_set_group(peer, dive_root(), "a", NULL));
    REFUSED(NO_BOUNDS, dive_get_bounds(peer, cellar, &out.bounds));
    REFUSED(RANGE, dive_leave_group(peer, DIVE_GROUP_WORLD));
    REFUSED(RANGE, dive_ticket_channel(TICKET, (uint64_t)1 << 40, &out.channel));
    REFUSED(RANGE, dive_set_group(peer, room, "a", &bounds));
    bounds.min[1] = nan;
    REFUSED(NOT_FINITE, dive_set_group(peer, room, "a", &bounds));

    REFUSED(NOT_FINITE, dive_set_aura(peer, 0, 0, 0, nan));
    REFUSED(NOT_FINITE, dive_grid_cell(peer, &grid, nan, 0, 0, out.ids));
    REFUSED(NULL, dive_grid_cell(peer, NULL, 0, 0, 0, out.ids));
    REFUSED(NULL, dive_grid_cell(peer, &grid, 0, 0, 0, NULL));
    REFUSED(NULL, dive_grid_place(peer, NULL, ball, &upright));
    REFUSED(NULL, dive_grid_place(peer, &grid, ball, NULL));
    REFUSED(RANGE, dive_grid_cell(peer, &flat, 0, 0, 0, out.ids));
    REFUSED(RANGE, dive_grid_place(peer, &flat, ball, &upright));
}

static void test_bad_motion(void) {
    REFUSED(NULL, dive_is_occluded(peer, ball, NULL));
    REFUSED(NULL, dive_get_pose_time(peer, ball, NULL));
    REFUSED(NULL, dive_locate(peer, ball, 0, NULL, NULL, sizeof out.location));
    REFUSED(STRUCT_SIZE, dive_locate(peer, ball, 0, NULL, &out.location, sizeof(dive_pose)));
    REFUSED(RANGE, dive_set_tolerance(peer, ball, 0, 1));
    REFUSED(RANGE, dive_set_tolerance(peer, ball, 1, strtod("inf", NULL)));
    REFUSED(JOINING, dive_get_world_time(peer, &out.u64));
}

static void test_rules_of_the_world(void) {
    const double infinite = strtod("inf", NULL);
    dive_id ids[2];
    ids[0] = ball;
    ids[1] = stale;
    REFUSED(NO_SUCH_ENTITY, dive_get_poses(peer, ids, out.poses, 2));
    REFUSED(NO_SUCH_ENTITY, dive_find(peer, "/room/nothing", out.ids));
    REFUSED(NO_SUCH_PROPERTY, dive_get_int(peer, ball, "nothing", &out.i64));
    REFUSED(WRONG_KIND, dive_get_float(peer, ball, "int", &out.f64));
    REFUSED(WRONG_KIND, dive_get_text(peer, ball, "bytes", out.text, 99, &len));
    REFUSED(BUILT_IN, dive_destroy(peer, dive_root()));
    REFUSED(BUILT_IN, dive_get_parent(peer, dive_root(), out.ids));
    REFUSED(BUILT_IN, dive_set_pose(peer, dive_lost_and_found(), &upright));
    REFUSED(CYCLE, dive_move_to(peer, room, ball, "a"));
    REFUSED(NAME, dive_check_name("a/b"));
    REFUSED(NAME, dive_check_type(""));
    REFUSED(NAME, dive_ensure_path(peer, "/new/\x1b[2J", out.ids));
    REFUSED(NAME, dive_set_int(peer, ball, "position", 1));
    REFUSED(NOT_FINITE, dive_set_position(peer, ball, 0, infinite, 0));
    REFUSED(NOT_FINITE, dive_set_scale(peer, ball, 1, 1, (float)infinite));
    REFUSED(NOT_FINITE, dive_set_float(peer, ball, "a", strtod("nan", NULL)));
    REFUSED(ZERO_QUATERNION, dive_set_rotation(peer, ball, 0, 0, 0, 0));
    REFUSED(NO_TRANSACTION, dive_commit(peer));
    REFUSED(MALFORMED_ID, dive_id_parse("12", out.ids));
}

static void test_sizes(void) {
    static const uint8_t blank[DIVE_ENTROPY_SIZE] = {0};
    REFUSED(SHORT_BUFFER, dive_transmit(peer, 0, out.bytes, DIVE_MAX_DATAGRAM - 1, &datagram));
    REFUSED(SHORT_BUFFER, dive_id_format(ball, out.text, DIVE_ID_TEXT_SIZE - 1, &len));
    REFUSED(RANGE, dive_set_bytes(peer, ball, "a", entropy, (size_t)-1));
    REFUSED(RANGE, dive_set_poses(peer, &ball, &upright, (size_t)-1));
    REFUSED(RANGE, dive_next_events(peer, &out.event, sizeof out.event, (size_t)-1, &len));
    REFUSED(RANGE, dive_set_precision(peer, -1, 0));
    REFUSED(RANGE, dive_get_dropped(peer, 9999, &out.u64));
    REFUSED(RANGE, dive_drop_text(9999, out.text, 99, &len));
    REFUSED(RANGE, dive_ticket_sealed("a", entropy, DIVE_KEY_SIZE - 1, out.text, 99, &len));
    REFUSED(SEED, dive_new(TICKET, NULL, 0, entropy, DIVE_ENTROPY_SIZE - 1, 0, &out.peer));
    REFUSED(SEED, dive_new(TICKET, NULL, 0, blank, sizeof blank, 0, &out.peer));
    REFUSED(SEED, dive_new_on_device(TICKET, NULL, 0, NULL, 0, 1, 0, &out.peer));
    REFUSED(STRUCT_SIZE, dive_next_events(peer, &out.event, 0, 1, &len));
    REFUSED(STRUCT_SIZE, dive_get_counters(peer, &out.counters, sizeof(void *)));
}

static void test_malformed_values(void) {
    dive_value value = {0, 0, {0}}, parts[4], levels[20][4];
    size_t i, j;
    REFUSED(MALFORMED_VALUE, dive_set_value(peer, ball, "a", &value));
    value.kind = DIVE_TEXT;
    value.len = 1;
    value.data.text = BAD;
    REFUSED(UTF8, dive_set_value(peer, ball, "a", &value));
    value.data.text = NULL;
    REFUSED(NULL, dive_set_value(peer, ball, "a", &value));
    value.data.text = "k";
    for (i = 0; i < COUNT(parts); i++) parts[i] = value;

    value.kind = DIVE_MAP;
    value.len = 2;
    value.data.items = parts;
    REFUSED(MALFORMED_VALUE, dive_set_value(peer, ball, "a", &value)); /* one key twice */
    parts[0].kind = DIVE_BYTES;
    REFUSED(MALFORMED_VALUE, dive_set_value(peer, ball, "a", &value));

    value.kind = DIVE_LIST;
    value.len = 1;
    value.data.items = NULL;
    REFUSED(NULL, dive_set_value(peer, ball, "a", &value));
    value.data.items = &value;
    REFUSED(TOO_DEEP, dive_set_value(peer, ball, "a", &value));

    /* Shared parts make this 4^20 texts. */
    value = parts[1];
    value.len = sizeof out.text;
    value.data.text = out.text;
    for (i = 0; i < COUNT(levels); i++) {
        for (j = 0; j < 4; j++) levels[i][j] = value;
        value.kind = DIVE_LIST;
        value.len = 4;
        value.data.items = levels[i];
    }
    REFUSED(VALUE_TOO_LARGE, dive_set_value(peer, ball, "a", &value));
}

static void test_limits(void) {
    static const uint8_t large[2 << 20] = {0};
    dive_config config;
    dive_peer *small;
    OK(dive_begin(peer));
    REFUSED(TRANSACTION_TOO_LARGE, dive_set_bytes(peer, ball, "a", large, sizeof large));
    OK(dive_commit(peer));

    memset(&config, 0, sizeof config);
    config.memory_budget = 1 << 20;
    small = new_peer(TICKET, &config, 2);
    REFUSED(OVER_BUDGET, dive_set_bytes(small, dive_root(), "a", large, sizeof large));
    dive_free(small);
    config.max_datagram = 9000;
    REFUSED(CONFIG, dive_new(TICKET, &config, sizeof config, entropy, 32, 0, &out.peer));
    REFUSED(STRUCT_SIZE, dive_new_on_device(TICKET, &config, 8, entropy, 4, 0, 0, &out.peer));
    REFUSED(STRUCT_SIZE, dive_new(TICKET, &config, 8, entropy, 32, 0, &out.peer));
}

/* As a program built against a later header would call. */
static void test_grown_structs(void) {
    struct {
        dive_config known;
        uint64_t later;
    } config;
    struct {
        dive_event known;
        uint64_t later;
    } events[2];
    dive_peer *other;
    size_t count;
    memset(&config, 0, sizeof config);
    OK(dive_new(TICKET, &config.known, sizeof config, entropy, 32, 0, &other));
    dive_free(other);
    config.later = 1;
    REFUSED(STRUCT_SIZE, dive_new(TICKET, &config.known, sizeof config, entropy, 32, 0, &out.peer));

    memset(events, 0xff, sizeof events);
    OK(dive_next_events(peer, &events[0].known, sizeof *events, COUNT(events), &count));
    CHECK(count == 2 && events[0].later == 0 && events[1].later == 0);
    CHECK(dive_id_equal(events[0].known.id, room) && dive_id_equal(events[1].known.id, ball));
}

static void test_a_batch_goes_on_after_a_refusal(void) {
    dive_pose poses[2];
    dive_id ids[2];
    ids[0] = stale;
    ids[1] = ball;
    poses[0] = poses[1] = upright;
    poses[1].position[0] = 7;
    REFUSED(NO_SUCH_ENTITY, dive_set_poses(peer, ids, poses, 2));
    OK(dive_get_pose(peer, ball, poses));
    CHECK(poses[0].position[0] == 7);
}

static void test_junk_is_counted(void) {
    const dive_address from = {{0}};
    uint8_t junk[40] = {1, 2, 3};
    uint64_t dropped;
    OK(dive_receive(peer, 0, &from, junk, sizeof junk));
    OK(dive_receive(peer, 0, &from, NULL, 0));
    OK(dive_get_dropped(peer, DIVE_DROP_FOREIGN, &dropped));
    CHECK(dropped == 2);
}

static void furnish(void) {
    OK(dive_ensure_path(peer, "/room", &room));
    OK(dive_create(peer, room, "ball", &ball));
    OK(dive_create(peer, room, "lamp", NULL));
    OK(dive_create(peer, room, "gone", &stale));
    OK(dive_destroy(peer, stale));
    OK(dive_ensure_path(peer, "/cellar", &cellar));
    OK(dive_set_group(peer, cellar, "dark", NULL));
    OK(dive_create_ephemeral(peer, cellar, "cat", NULL));
    OK(dive_create_ephemeral(peer, cellar, "mouse", NULL));
    OK(dive_add_type(peer, ball, "toy"));
    OK(dive_set_bool(peer, ball, "bool", 1));
    OK(dive_set_int(peer, ball, "int", 1));
    OK(dive_set_float(peer, ball, "float", 1));
    OK(dive_set_text(peer, ball, "text", "a"));
    OK(dive_set_bytes(peer, ball, "bytes", entropy, 2));
}

#include "bad_tracker.h"

int main(void) {
    const dive_id never = {7, 7, 7};
    uint64_t before, after;
    memset(&out, 0x5a, sizeof out);
    len = datagram.len = 12345;
    peer = new_peer(TICKET, NULL, 1);
    furnish();

    OK(dive_get_revision(peer, &before));
    refuse_entity(DIVE_ERROR_NULL, NULL, ball);
    refuse_entity(DIVE_ERROR_NO_SUCH_ENTITY, peer, stale);
    refuse_entity(DIVE_ERROR_NO_SUCH_ENTITY, peer, never);
    refuse_key(DIVE_ERROR_NULL, NULL, ball, "a");
    refuse_key(DIVE_ERROR_NO_SUCH_ENTITY, peer, stale, "a");
    refuse_key(DIVE_ERROR_NULL, peer, ball, NULL);
    refuse_key(DIVE_ERROR_UTF8, peer, ball, BAD);
    refuse_group(DIVE_ERROR_NULL, NULL, 1);
    refuse_group(DIVE_ERROR_RANGE, peer, (uint64_t)1 << 40);
    refuse_string(DIVE_ERROR_NULL, NULL);
    refuse_string(DIVE_ERROR_UTF8, BAD);
    refuse_string(DIVE_ERROR_TICKET, "dive:12@a");
    refuse_buffer(DIVE_ERROR_SHORT_BUFFER, &out, 1, &len);
    refuse_buffer(DIVE_ERROR_SHORT_BUFFER, &out, 0, &len);
    refuse_buffer(DIVE_ERROR_RANGE, &out, (size_t)-1, &len);
    refuse_buffer(DIVE_ERROR_NULL, NULL, 99, &len);
    refuse_buffer(DIVE_ERROR_NULL, NULL, 0, NULL);
    test_null_peer();
    test_other_nulls();
    test_rules_of_the_world();
    test_bad_groups();
    test_bad_motion();
    test_sizes();
    test_malformed_values();
    test_limits();
    test_grown_structs();
    test_junk_is_counted();
    test_bad_trackers();
    test_bad_frames();
    OK(dive_get_revision(peer, &after));
    CHECK(after == before);

    test_a_batch_goes_on_after_a_refusal();
    dive_free(peer);
    return 0;
}
