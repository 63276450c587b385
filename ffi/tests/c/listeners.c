/* Listeners on one sans-IO peer: what they are told, and what they may do from inside. */

#include "check.h"

#include <time.h>

#define ALL_UNDER(id, callback, data, number) \
    OK(dive_listen(peer, id, DIVE_SCOPE_SUBTREE, DIVE_ON_ANY, callback, data, number))

static dive_peer *peer;
static dive_id room, table, cup, hall;
/* What `note` was told, as "listener:kind:name " for each call. */
static char notes[512];

static dive_bool dispatch(void) {
    dive_bool more;
    OK(dive_dispatch(peer, &more));
    return more;
}

static void furnish(void) {
    dive_free(peer);
    peer = new_peer(TICKET, NULL, 1);
    OK(dive_ensure_path(peer, "/room", &room));
    OK(dive_ensure(peer, room, "table", &table));
    OK(dive_ensure(peer, table, "cup", &cup));
    OK(dive_ensure_path(peer, "/hall", &hall));
    CHECK(!dispatch());
}

static void note(dive_peer *from, const dive_event *event, void *label) {
    static const char *const kinds[] = {"",     "add", "move", "remove", "pose",
                                        "type", "set", "hide", "link",   "linked"};
    char name[16] = "?";
    CHECK(from == peer && strlen(notes) < sizeof notes - 64);
    dive_get_name(from, event->id, name, sizeof name, NULL);
    sprintf(notes + strlen(notes), "%s:%s:%s ", (const char *)label, kinds[event->kind],
            event->key ? event->key : name);
}

static uint64_t noting(const char *label, dive_id id, uint32_t scope, uint32_t kinds) {
    uint64_t number = 0;
    OK(dive_listen(peer, id, scope, kinds, note, (void *)label, &number));
    CHECK(number != 0);
    return number;
}

static int told(const char *wanted) {
    notes[0] = 0;
    dispatch();
    if (strcmp(notes, wanted) == 0) return 1;
    fprintf(stderr, "told: %s\n", notes);
    return 0;
}

static void test_children_parents_and_links(void) {
    furnish();
    noting("child", room, DIVE_SCOPE_CHILDREN, DIVE_ON_ADDED | DIVE_ON_MOVED | DIVE_ON_REMOVED);
    noting("parent", cup, DIVE_SCOPE_ENTITY, DIVE_ON_MOVED | DIVE_ON_LINKED_TO);
    noting("links", dive_root(), DIVE_SCOPE_SUBTREE, DIVE_ON_LINKED);
    OK(dive_create(peer, table, "plate", NULL));
    OK(dive_link(peer, hall, "prize", cup, NULL));
    CHECK(told("links:link:hall parent:linked:cup "));
    OK(dive_move_to(peer, cup, room, "cup"));
    CHECK(told("child:move:cup parent:move:cup "));
    OK(dive_move_to(peer, table, hall, "table"));
    CHECK(told("child:move:table "));
}

static void test_filters(void) {
    furnish();
    noting("cup", cup, DIVE_SCOPE_ENTITY, DIVE_ON_ANY);
    noting("room", room, DIVE_SCOPE_SUBTREE, DIVE_ON_ANY);
    noting("poses", dive_root(), DIVE_SCOPE_SUBTREE, DIVE_ON_POSED);
    noting("table", table, DIVE_SCOPE_ENTITY, DIVE_ON_PROPERTY | DIVE_ON_TYPED);
    OK(dive_set_position(peer, cup, 1, 2, 3));
    CHECK(told("cup:pose:cup room:pose:cup poses:pose:cup "));
    OK(dive_set_position(peer, hall, 1, 2, 3));
    OK(dive_set_int(peer, hall, "doors", 4));
    CHECK(told("poses:pose:hall "));
    OK(dive_add_type(peer, table, "furniture"));
    OK(dive_set_int(peer, table, "legs", 4));
    CHECK(told("room:type:table table:type:table room:set:legs table:set:legs "));
    OK(dive_create(peer, cup, "tea", NULL));
    CHECK(told("room:add:tea "));
    CHECK(told(""));
}

static void test_what_leaves_a_subtree_is_told_once_more(void) {
    uint64_t group;
    furnish();
    noting("room", room, DIVE_SCOPE_SUBTREE, DIVE_ON_ANY);
    noting("hall", hall, DIVE_SCOPE_SUBTREE, DIVE_ON_ANY);
    OK(dive_move_to(peer, table, hall, "table"));
    OK(dive_set_position(peer, cup, 1, 2, 3));
    CHECK(told("room:move:table hall:move:table hall:pose:cup "));
    OK(dive_destroy(peer, table));
    CHECK(told("hall:remove:? hall:remove:? "));

    OK(dive_create(peer, room, "lamp", NULL));
    OK(dive_set_group(peer, room, "room", NULL));
    dispatch();
    noting("hidden", dive_root(), DIVE_SCOPE_SUBTREE, DIVE_ON_HIDDEN);
    OK(dive_group_named("room", &group));
    OK(dive_leave_group(peer, group));
    notes[0] = 0;
    dispatch();
    CHECK(strstr(notes, "room:hide:? hidden:hide:? ") && !strstr(notes, "hall"));
}

static void nudge(dive_peer *from, const dive_event *event, void *calls) {
    OK(dive_set_position(from, event->id, ++*(int *)calls, 0, 0));
}

static void test_a_callback_that_feeds_itself_runs_once_a_dispatch(void) {
    int calls = 0;
    furnish();
    ALL_UNDER(room, nudge, &calls, NULL);
    OK(dive_set_position(peer, cup, 1, 2, 3));
    CHECK(dispatch() && calls == 1);
    CHECK(dispatch() && calls == 2);
}

/* Removes itself and another listener, adds a third, and destroys the entity. */
static void meddle(dive_peer *from, const dive_event *event, void *numbers) {
    EXPECT(DIVE_ERROR_DISPATCHING, dive_dispatch(from, NULL));
    OK(dive_unlisten(from, ((uint64_t *)numbers)[0]));
    OK(dive_unlisten(from, ((uint64_t *)numbers)[1]));
    noting("new", room, DIVE_SCOPE_SUBTREE, DIVE_ON_ANY);
    OK(dive_destroy(from, event->id));
}

static void test_listeners_come_and_go_from_inside(void) {
    uint64_t numbers[2];
    furnish();
    ALL_UNDER(table, meddle, numbers, &numbers[0]);
    numbers[1] = noting("gone", cup, DIVE_SCOPE_ENTITY, DIVE_ON_ANY);
    noting("stays", table, DIVE_SCOPE_SUBTREE, DIVE_ON_ANY);
    OK(dive_set_position(peer, cup, 1, 2, 3));
    OK(dive_set_position(peer, table, 1, 2, 3));
    CHECK(told("stays:pose:? stays:pose:table "));
    CHECK(told("stays:remove:? new:remove:? "));
    EXPECT(DIVE_ERROR_NO_SUCH_LISTENER, dive_unlisten(peer, numbers[0]));
}

static void quit(dive_peer *from, const dive_event *event, void *unused) {
    (void)unused;
    dive_free(from);
    CHECK(strcmp(event->key, "a key that is too long to be kept in line") == 0);
}

static void test_a_callback_frees_the_peer(void) {
    furnish();
    ALL_UNDER(room, quit, NULL, NULL);
    noting("never", room, DIVE_SCOPE_SUBTREE, DIVE_ON_ANY);
    OK(dive_set_int(peer, cup, "a key that is too long to be kept in line", 1));
    OK(dive_set_int(peer, table, "legs", 4));
    notes[0] = 0;
    EXPECT(DIVE_ERROR_FREED, dive_dispatch(peer, NULL));
    CHECK(notes[0] == 0);
    peer = NULL;
}

static void test_polling_waits_for_the_last_listener_to_go(void) {
    dive_event event;
    uint64_t number;
    size_t count;
    furnish();
    number = noting("room", room, DIVE_SCOPE_SUBTREE, DIVE_ON_ANY);
    OK(dive_move_to(peer, table, hall, "table"));
    EXPECT(DIVE_ERROR_LISTENING, dive_next_events(peer, &event, sizeof event, 1, &count));
    OK(dive_unlisten(peer, number));
    OK(dive_next_events(peer, &event, sizeof event, 1, &count));
    CHECK(count == 1 && event.kind == DIVE_EVENT_MOVED);

    noting("room", room, DIVE_SCOPE_SUBTREE, DIVE_ON_ANY);
    noting("hall", hall, DIVE_SCOPE_SUBTREE, DIVE_ON_ANY);
    OK(dive_set_position(peer, cup, 1, 2, 3));
    CHECK(told("hall:pose:cup "));
}

static void test_bad_input(void) {
    const uint32_t one = DIVE_SCOPE_ENTITY, any = DIVE_ON_ANY;
    uint64_t number = 7;
    furnish();
    OK(dive_destroy(peer, cup));
    EXPECT(DIVE_ERROR_NULL, dive_listen(NULL, room, one, any, note, NULL, &number));
    EXPECT(DIVE_ERROR_NULL, dive_listen(peer, room, one, any, NULL, NULL, &number));
    EXPECT(DIVE_ERROR_NO_SUCH_ENTITY, dive_listen(peer, cup, one, any, note, NULL, &number));
    EXPECT(DIVE_ERROR_RANGE, dive_listen(peer, room, 0, any, note, NULL, &number));
    EXPECT(DIVE_ERROR_RANGE, dive_listen(peer, room, one, 0, note, NULL, &number));
    EXPECT(DIVE_ERROR_RANGE, dive_listen(peer, room, one, DIVE_EVENT_POSED, note, NULL, &number));
    EXPECT(DIVE_ERROR_NULL, dive_unlisten(NULL, 1));
    EXPECT(DIVE_ERROR_NO_SUCH_LISTENER, dive_unlisten(peer, 0));
    EXPECT(DIVE_ERROR_NULL, dive_dispatch(NULL, NULL));
    CHECK(number == 7 && told(""));
}

/* A random tree, with each subtree's listener checked against plain climbing. */
#define SLOTS 24
static struct slot {
    dive_id id;
    uint64_t listener;
    /* The slots at or above it, as bits, at the last dispatch and now. */
    uint32_t was, is;
    int wanted, got;
} slots[SLOTS];

static unsigned below(unsigned limit) {
    static uint32_t state = 1;
    state = state * 1664525u + 1013904223u;
    return (unsigned)(state >> 16) % limit;
}

static uint32_t climb(dive_id id) {
    uint32_t above = 0;
    dive_bool exists;
    int i;
    OK(dive_exists(peer, id, &exists));
    while (exists && !dive_id_equal(id, dive_root())) {
        for (i = 0; i < SLOTS; i++) above |= (uint32_t)dive_id_equal(slots[i].id, id) << i;
        OK(dive_get_parent(peer, id, &id));
    }
    return above;
}

static int mark(const dive_event *event) {
    return (int)(event->id.counter % 1000 * 8 + event->kind);
}

static void count_got(dive_peer *from, const dive_event *event, void *got) {
    (void)from;
    *(int *)got += mark(event);
}

static void count_wanted(dive_peer *from, const dive_event *event, void *unused) {
    const int leaves = event->kind == DIVE_EVENT_MOVED || event->kind == DIVE_EVENT_REMOVED;
    uint32_t above = 0;
    int i;
    (void)from, (void)unused;
    for (i = 0; i < SLOTS; i++) {
        if (dive_id_equal(slots[i].id, event->id)) above = slots[i].is | (leaves ? slots[i].was : 0);
    }
    for (i = 0; i < SLOTS; i++) {
        if (slots[i].listener && above >> i & 1) slots[i].wanted += mark(event);
    }
}

/* Many of these are refused, for a cycle or a stale id, which does no harm. */
static void shake(void) {
    const dive_id id = slots[below(SLOTS)].id, other = slots[below(SLOTS)].id;
    const unsigned choice = below(20);
    if (choice == 0) dive_destroy(peer, id);
    else if (choice < 10) dive_move_to(peer, id, choice == 1 ? dive_root() : other, "moved");
    else dive_set_position(peer, id, below(1000), 0, 0);
}

static void renew(struct slot *slot) {
    const int dead = !climb(slot->id), toggled = below(8) == 0;
    if (slot->listener && (dead || toggled)) {
        OK(dive_unlisten(peer, slot->listener));
        slot->listener = 0;
    } else if (toggled && !dead) {
        ALL_UNDER(slot->id, count_got, &slot->got, &slot->listener);
    }
    if (dead && dive_create(peer, slots[below(SLOTS)].id, "new", &slot->id) != DIVE_OK) {
        OK(dive_create(peer, dive_root(), "new", &slot->id));
    }
}

static void test_subtrees_against_climbing(void) {
    int round, i, busy = 0;
    furnish();
    ALL_UNDER(dive_root(), count_wanted, NULL, NULL);
    for (round = 0; round < 400; round++) {
        for (i = 0; i < SLOTS; i++) renew(&slots[i]);
        for (i = 0; i < SLOTS; i++) slots[i].was = slots[i].is;
        for (i = (int)below(12); i > 0; i--) shake();
        for (i = 0; i < SLOTS; i++) slots[i].is = climb(slots[i].id);
        dispatch();
        for (i = 0; i < SLOTS; i++) {
            CHECK(slots[i].got == slots[i].wanted);
            busy += slots[i].got != 0;
            slots[i].got = slots[i].wanted = 0;
        }
    }
    CHECK(busy > 1000);
}

static void count_call(dive_peer *from, const dive_event *event, void *calls) {
    (void)from, (void)event;
    ++*(int *)calls;
}

/* The processor time to tell one listener of a pose for each of many entities. They are siblings,
 * or else a chain, beside as many entities with listeners of their own. */
static clock_t time_to_tell(int hard) {
    static dive_id ids[4000];
    int calls = 0, round, i;
    clock_t spent = 0;
    furnish();
    for (i = 0; i < (int)COUNT(ids); i++) {
        dive_id bystander;
        OK(dive_create(peer, hard && i ? ids[i - 1] : room, "link", &ids[i]));
        OK(dive_create(peer, hall, "bystander", &bystander));
        if (hard) ALL_UNDER(bystander, count_call, &calls, NULL);
    }
    ALL_UNDER(room, count_call, &calls, NULL);
    dispatch();
    for (calls = round = 0; round < 10; round++) {
        /* A move, so that nothing is remembered from the round before. */
        OK(dive_move_to(peer, cup, round % 2 ? table : room, "cup"));
        for (i = (int)COUNT(ids); i-- > 0;) OK(dive_set_position(peer, ids[i], 1 + round, 0, 0));
        spent -= clock();
        dispatch();
        spent += clock();
    }
    CHECK(calls == 10 * (1 + (int)COUNT(ids)));
    return spent;
}

int main(void) {
    test_filters();
    test_children_parents_and_links();
    test_what_leaves_a_subtree_is_told_once_more();
    test_a_callback_that_feeds_itself_runs_once_a_dispatch();
    test_listeners_come_and_go_from_inside();
    test_a_callback_frees_the_peer();
    test_polling_waits_for_the_last_listener_to_go();
    test_bad_input();
    test_subtrees_against_climbing();
    /* Climbing, or asking every listener, would take hundreds of times as long. */
    CHECK(time_to_tell(1) < 10 * time_to_tell(0));
    dive_free(peer);
    return 0;
}
