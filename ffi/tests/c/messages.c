/* Grabs and messages between two peers and a tracker, in memory, and their bad input. */

#include "check.h"

#define REFUSED(error, call) EXPECT(DIVE_ERROR_##error, call)
#define TICKS ((uint32_t)(now / DIVE_MILLISECOND))

static const dive_address addresses[2] = {{{1}}, {{2}}}, device = {{3}};
static uint8_t tracker_room[DIVE_TRACKER_SIZE], mailbox_room[DIVE_MAILBOX_SIZE];
static dive_tracker *tracker;
static dive_mailbox *mailbox;
static dive_message message, got;
static dive_param params[3];
static uint64_t nonce;
static const dive_id stale = {7, 7, 7};
static uint8_t buffer[DIVE_MAX_DATAGRAM];
static dive_peer *peers[2];
static dive_id ball;
static uint64_t now;
static uint32_t number;

static void run_for(int milliseconds) {
    dive_datagram sent;
    int me;
    for (; milliseconds > 0; milliseconds--, now += DIVE_MILLISECOND) {
        for (me = 0; me < 2; me++) {
            for (;;) {
                OK(dive_transmit(peers[me], now, buffer, sizeof buffer, &sent));
                if (sent.len == 0) break;
                if (!sent.multicast && sent.address.bytes[0] == device.bytes[0])
                    OK(dive_mailbox_receive(mailbox, NULL, tracker, TICKS, &addresses[me], buffer,
                                            sent.len));
                else
                    OK(dive_receive(peers[1 - me], now, &addresses[me], buffer, sent.len));
            }
        }
        /* Only the second peer hears the tracker. */
        while (mailbox) {
            OK(dive_mailbox_transmit(mailbox, NULL, tracker, TICKS, buffer, sizeof buffer, &sent));
            if (sent.len == 0) break;
            OK(dive_receive(peers[1], now, &device, buffer, sent.len));
        }
    }
}

static void test_a_duty(void) {
    dive_bool had;
    OK(dive_set_duty_limit(peers[0], 0));
    OK(dive_volunteer(peers[0], ball));
    OK(dive_volunteer(peers[1], ball));
    run_for(500);
    OK(dive_get_duty(peers[0], ball, &number, NULL));
    CHECK(number == DIVE_GRAB_THEIRS);
    OK(dive_set_duty_limit(peers[0], 1));
    OK(dive_resign(peers[1], ball, &had));
    CHECK(had);
    run_for(500);
    OK(dive_get_duty(peers[0], ball, &number, NULL));
    CHECK(number == DIVE_GRAB_MINE);
    OK(dive_resign(peers[0], ball, NULL));

    REFUSED(NULL, dive_volunteer(NULL, ball));
    REFUSED(NO_SUCH_ENTITY, dive_volunteer(peers[0], stale));
    REFUSED(NULL, dive_resign(NULL, ball, NULL));
    REFUSED(NULL, dive_set_duty_limit(NULL, 1));
    REFUSED(NULL, dive_get_duty(peers[0], ball, NULL, NULL));
    REFUSED(NO_SUCH_ENTITY, dive_get_duty(peers[0], stale, &number, NULL));
}

static void test_a_grab(void) {
    uint64_t holder, first;
    dive_event events[4];
    dive_bool had;
    size_t count;
    OK(dive_own(peers[0], ball));
    OK(dive_get_grab(peers[0], ball, &number, NULL));
    CHECK(number == DIVE_GRAB_ASKING);
    run_for(500);
    OK(dive_get_grab(peers[0], ball, &number, NULL));
    CHECK(number == DIVE_GRAB_MINE);
    OK(dive_get_incarnation(peers[0], &first));
    OK(dive_get_grab(peers[1], ball, &number, &holder));
    CHECK(number == DIVE_GRAB_THEIRS && holder == first);
    OK(dive_next_events(peers[1], events, sizeof *events, COUNT(events), &count));
    CHECK(count == 2 && events[1].kind == DIVE_EVENT_GRABBED);
    REFUSED(HELD, dive_set_position(peers[1], ball, 1, 2, 3));
    REFUSED(HELD, dive_own(peers[1], ball));

    OK(dive_release(peers[0], ball, &had));
    CHECK(had);
    run_for(5);
    OK(dive_get_grab(peers[1], ball, &number, NULL));
    CHECK(number == DIVE_GRAB_FREE);
    OK(dive_own(peers[1], ball));
    run_for(500);

    REFUSED(NULL, dive_own(NULL, ball));
    REFUSED(NO_SUCH_ENTITY, dive_own(peers[0], stale));
    REFUSED(NULL, dive_release(NULL, ball, NULL));
    REFUSED(NULL, dive_get_grab(peers[0], ball, NULL, NULL));
    REFUSED(NO_SUCH_ENTITY, dive_get_grab(peers[0], stale, &number, NULL));
}

static void compose(dive_id to, const char *method) {
    memset(&message, 0, sizeof message);
    params[0].key = params[2].key = "n";
    params[0].value.kind = DIVE_INT;
    params[0].value.data.integer = 7;
    params[1].key = "way";
    params[1].value.kind = DIVE_TEXT;
    params[1].value.data.text = "up";
    params[1].value.len = 2;
    params[2].value.kind = DIVE_LIST;
    params[2].value.data.items = &params[1].value;
    params[2].value.len = 1;
    message.to = to;
    message.method = method;
    message.params = params;
    message.param_count = COUNT(params);
}

static void test_a_message_and_its_reply(void) {
    uint64_t settled;
    compose(ball, "kick");
    OK(dive_send(peers[0], &message, sizeof message, &nonce));
    OK(dive_get_delivery(peers[0], nonce, &number));
    CHECK(number == DIVE_DELIVERY_PENDING);
    REFUSED(NO_MESSAGE, dive_next_delivery(peers[0], &settled, &number));
    run_for(20);
    OK(dive_next_delivery(peers[0], &settled, &number));
    CHECK(settled == nonce && number == DIVE_DELIVERY_DELIVERED);

    OK(dive_next_message(peers[1], &got, sizeof got));
    CHECK(!strcmp(got.method, "kick") && !strcmp(got.kind, "message") && !got.said);
    CHECK(dive_id_equal(got.to, ball) && got.id.nonce == nonce && got.param_count == 3);
    CHECK(!strcmp(got.params[2].key, "n") && got.params[0].value.data.integer == 7);
    CHECK(!strcmp(got.params[2].value.data.items[0].data.text, "up"));
    OK(dive_make_reply(&got, sizeof got));
    OK(dive_send(peers[1], &got, sizeof got, NULL));
    REFUSED(NO_MESSAGE, dive_next_message(peers[1], &got, sizeof got));
    run_for(20);
    REFUSED(NO_MESSAGE, dive_take_reply(peers[0], nonce + 1, &got, sizeof got));
    OK(dive_take_reply(peers[0], nonce, &got, sizeof got));
    CHECK(!strcmp(got.kind, "reply") && dive_id_equal(got.from, ball) && got.param_count == 0);

    OK(dive_set_listening(peers[0], 1));
    OK(dive_get_world_time(peers[1], &message.time));
    message.time += DIVE_SECOND;
    OK(dive_say(peers[1], &message, sizeof message, NULL));
    run_for(900);
    REFUSED(NO_MESSAGE, dive_next_message(peers[0], &got, sizeof got));
    run_for(200);
    OK(dive_next_message(peers[0], &got, sizeof got));
    CHECK(got.said && got.time == message.time);
}

static void test_a_mailbox(void) {
    dive_tracker_message taken;
    dive_tracker_param param;
    dive_entity_handle handle;
    dive_datagram sent;
    dive_id hand;
    OK(dive_tracker_init(tracker_room, sizeof tracker_room, &tracker));
    OK(dive_tracker_join_on_device(tracker, TICKET, (const uint8_t *)"serial 1", 8, 1, 1000));
    OK(dive_tracker_entity(tracker, "/hand", &handle));
    REFUSED(NULL, dive_mailbox_init(mailbox_room, sizeof mailbox_room, NULL));
    REFUSED(SHORT_BUFFER, dive_mailbox_init(mailbox_room, 1, &mailbox));
    OK(dive_mailbox_init(mailbox_room, sizeof mailbox_room, &mailbox));
    run_for(1000);
    REFUSED(NO_MESSAGE, dive_mailbox_take(mailbox, &taken));
    OK(dive_find(peers[0], "/hand", &hand));
    compose(hand, "buzz");
    message.from = ball;
    OK(dive_send(peers[0], &message, sizeof message, &nonce));
    run_for(100);
    OK(dive_get_delivery(peers[0], nonce, &number));
    CHECK(number == DIVE_DELIVERY_DELIVERED);
    OK(dive_mailbox_get_wait(mailbox, NULL, tracker, &number));
    CHECK(number > 0 && number <= 202);

    OK(dive_mailbox_take(mailbox, &taken));
    CHECK(taken.entity == handle && taken.nonce == nonce && taken.param_count == 3);
    CHECK(taken.method_len == 4 && !memcmp(taken.method, "buzz", 4));
    CHECK(!memcmp(taken.from, &ball, sizeof ball));
    OK(dive_mailbox_get_param(mailbox, 0, &param));
    CHECK(param.kind == DIVE_INT && param.integer == 7 && param.key_len == 1 && *param.key == 'n');
    OK(dive_mailbox_get_param(mailbox, 1, &param));
    CHECK(param.kind == DIVE_TEXT && param.len == 2 && !memcmp(param.bytes, "up", 2));
    OK(dive_mailbox_get_param(mailbox, 2, &param));
    CHECK(param.kind == 0);

    REFUSED(RANGE, dive_mailbox_get_param(mailbox, 3, &param));
    REFUSED(NULL, dive_mailbox_get_param(NULL, 0, &param));
    REFUSED(NULL, dive_mailbox_take(mailbox, NULL));
    REFUSED(NULL, dive_mailbox_get_wait(NULL, NULL, tracker, &number));
    REFUSED(NULL, dive_mailbox_receive(NULL, NULL, tracker, TICKS, NULL, buffer, 1));
    REFUSED(NULL, dive_mailbox_transmit(NULL, NULL, tracker, TICKS, buffer, sizeof buffer, &sent));
    REFUSED(SHORT_BUFFER, dive_mailbox_transmit(mailbox, NULL, tracker, TICKS, buffer, 9, &sent));
}

static void test_bad_messages(void) {
    int sent = 0;
    compose(stale, "kick");
    REFUSED(NO_SUCH_ENTITY, dive_send(peers[0], &message, sizeof message, NULL));
    compose(ball, "");
    REFUSED(NAME, dive_say(peers[0], &message, sizeof message, NULL));
    compose(ball, "\xff");
    REFUSED(UTF8, dive_send(peers[0], &message, sizeof message, NULL));
    compose(ball, "kick");
    params[1].value.len = 17 << 20;
    REFUSED(MESSAGE_TOO_LARGE, dive_send(peers[0], &message, sizeof message, NULL));
    compose(ball, "kick");
    REFUSED(NULL, dive_send(peers[0], NULL, sizeof message, NULL));
    REFUSED(NULL, dive_say(NULL, &message, sizeof message, NULL));
    REFUSED(STRUCT_SIZE, dive_send(peers[0], &message, 8, NULL));
    REFUSED(STRUCT_SIZE, dive_say(peers[0], &message, 8, NULL));
    REFUSED(NULL, dive_set_listening(NULL, 1));
    REFUSED(NULL, dive_next_message(peers[0], NULL, sizeof got));
    REFUSED(STRUCT_SIZE, dive_next_message(peers[0], &got, 8));
    REFUSED(NULL, dive_take_reply(peers[0], 1, NULL, sizeof got));
    REFUSED(STRUCT_SIZE, dive_take_reply(peers[0], 1, &got, 8));
    REFUSED(NULL, dive_make_reply(NULL, sizeof got));
    REFUSED(STRUCT_SIZE, dive_make_reply(&got, 8));
    REFUSED(NULL, dive_get_delivery(peers[0], 1, NULL));
    REFUSED(NULL, dive_next_delivery(peers[0], NULL, &number));
    for (; sent < 4096; sent++) OK(dive_send(peers[0], &message, sizeof message, NULL));
    REFUSED(BACKLOG, dive_send(peers[0], &message, sizeof message, NULL));
}

int main(void) {
    peers[0] = new_peer(TICKET, NULL, 1);
    peers[1] = new_peer(TICKET, NULL, 2);
    OK(dive_ensure_path(peers[0], "/ball", &ball));
    REFUSED(JOINING, dive_own(peers[0], ball));
    run_for(4000);
    test_a_duty();
    test_a_grab();
    test_a_message_and_its_reply();
    test_a_mailbox();
    test_bad_messages();
    dive_free(peers[0]);
    dive_free(peers[1]);
    return 0;
}
