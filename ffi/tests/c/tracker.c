/* A tracker and a peer, with every datagram passing through a serial frame in memory. */

#include "check.h"

/* The tracker's counter ticks once a millisecond, and wraps while the test runs. */
#define TICKS ((uint32_t)(now / DIVE_MILLISECOND) - 3200u)

static uint64_t now;
static dive_peer *peer;
static dive_tracker *tracker;
static dive_decoder *decoder;
static dive_entity_handle head;
static dive_id seen;
static uint32_t frames;
static const dive_address device = {{1}}, sponsor = {{2}};

/* Returns the datagram as it comes out at the other end of the line. */
static uint8_t *through_the_line(const uint8_t *datagram, size_t datagram_len) {
    uint8_t frame[DIVE_MAX_FRAME], *found = NULL;
    size_t frame_len, len = 0, i;
    OK(dive_frame_encode(datagram, datagram_len, frame, sizeof frame, &frame_len));
    for (i = 0; i < frame_len; i++) {
        CHECK(found == NULL && len == 0);
        OK(dive_decoder_push(decoder, frame[i], &found, &len));
    }
    CHECK(found != NULL && len == datagram_len);
    frames++;
    return found;
}

static void run_for(int milliseconds) {
    uint8_t buffer[DIVE_MAX_DATAGRAM];
    dive_datagram sent;
    for (; milliseconds > 0; milliseconds--, now += DIVE_MILLISECOND) {
        for (;;) {
            OK(dive_tracker_transmit(tracker, TICKS, buffer, DIVE_TRACKER_DATAGRAM, &sent));
            if (sent.len == 0) break;
            CHECK(sent.multicast || memcmp(&sent.address, &sponsor, sizeof sponsor) == 0);
            OK(dive_receive(peer, now, &device, through_the_line(buffer, sent.len), sent.len));
        }
        for (;;) {
            OK(dive_transmit(peer, now, buffer, sizeof buffer, &sent));
            if (sent.len == 0) break;
            if (sent.multicast) continue;
            OK(dive_tracker_receive(tracker, TICKS, &sponsor, through_the_line(buffer, sent.len),
                                    sent.len));
        }
    }
}

static uint32_t status(void) {
    uint32_t found;
    OK(dive_tracker_get_status(tracker, &found));
    return found;
}

static void test_joining(void) {
    dive_channel ours, theirs;
    dive_bool typed;
    uint64_t our_time, their_time;
    uint32_t wait;
    OK(dive_tracker_join_on_device(tracker, TICKET, (const uint8_t *)"serial 1", 8, 1, 1000));
    OK(dive_tracker_entity(tracker, "/trackers/head", &head));
    OK(dive_tracker_add_type(tracker, head, "headset"));
    CHECK(status() == DIVE_TRACKER_SEARCHING);
    run_for(3000);
    CHECK(status() == DIVE_TRACKER_LIVE);
    OK(dive_find(peer, "/trackers/head", &seen));
    OK(dive_has_type(peer, seen, "headset", &typed));
    CHECK(typed);

    OK(dive_tracker_get_channel(tracker, 7, &ours));
    OK(dive_ticket_channel(TICKET, 7, &theirs));
    CHECK(memcmp(&ours, &theirs, sizeof ours) == 0);
    OK(dive_tracker_get_world_time(tracker, &our_time));
    OK(dive_get_world_time(peer, &their_time));
    CHECK(our_time + 2000 > their_time && their_time + 2000 > our_time);
    OK(dive_tracker_get_wait(tracker, &wait));
    CHECK(wait > 0 && wait <= 1000);
}

static dive_pose pose_after(int milliseconds) {
    dive_pose pose;
    run_for(milliseconds);
    OK(dive_get_pose(peer, seen, &pose));
    return pose;
}

static void test_poses(void) {
    const dive_pose turned = {{1, 2, 3}, {0, 1, 0, 0}};
    const float beside[3] = {1, 2, -0.25f};
    dive_pose pose;
    dive_bool occluded;
    OK(dive_tracker_set_pose(tracker, TICKS, head, &turned));
    pose = pose_after(1);
    CHECK(memcmp(&pose, &turned, sizeof pose) == 0);

    OK(dive_tracker_set_pose_f32(tracker, TICKS, head, beside, turned.rotation));
    pose = pose_after(1);
    CHECK(pose.position[2] == -0.25 && pose.rotation[1] == 1);

    OK(dive_tracker_set_precision(tracker, 0.01, 0));
    OK(dive_tracker_set_linger(tracker, 5000));
    OK(dive_tracker_set_position(tracker, TICKS, head, 4.001, 5, 6));
    OK(dive_tracker_set_rotation(tracker, TICKS, head, 1, 0, 0, 0));
    pose = pose_after(1);
    CHECK(pose.position[0] == 1);
    pose = pose_after(6);
    CHECK(pose.position[0] == 4 && pose.position[2] == 6 && pose.rotation[0] == 1);

    OK(dive_tracker_occlude(tracker, TICKS, head));
    run_for(10);
    OK(dive_is_occluded(peer, seen, &occluded));
    CHECK(occluded);
}

/* The tracker's last write arrives, and then the peer's is awaited. */
#define BOTH_WAYS(peer_reads, is_right, peer_writes)                                               \
    run_for(300);                                                                                  \
    OK(peer_reads);                                                                                \
    CHECK(is_right);                                                                               \
    OK(peer_writes);                                                                               \
    await_change(led)

static void await_change(dive_property_handle wanted) {
    dive_property_handle changed;
    run_for(20);
    OK(dive_tracker_next_change(tracker, &changed));
    CHECK(changed == wanted);
    OK(dive_tracker_next_change(tracker, &changed));
    CHECK(changed == DIVE_NO_PROPERTY);
}

static void test_properties(void) {
    const uint8_t up[2] = {0, 1}, down[2] = {2, 0};
    dive_property_handle led;
    dive_bool yes;
    int64_t whole;
    double number;
    char text[32];
    uint8_t bytes[2];
    size_t len;
    OK(dive_tracker_follow(tracker, head, "led", &led));

    OK(dive_tracker_set_bool(tracker, TICKS, led, 7));
    BOTH_WAYS(dive_get_bool(peer, seen, "led", &yes), yes, dive_set_bool(peer, seen, "led", 0));
    OK(dive_tracker_get_bool(tracker, led, &yes));
    CHECK(!yes);

    OK(dive_tracker_set_int(tracker, TICKS, led, -3));
    BOTH_WAYS(dive_get_int(peer, seen, "led", &whole), whole == -3,
              dive_set_int(peer, seen, "led", 4));
    OK(dive_tracker_get_int(tracker, led, &whole));
    CHECK(whole == 4);

    OK(dive_tracker_set_float(tracker, TICKS, led, 0.5));
    BOTH_WAYS(dive_get_float(peer, seen, "led", &number), number == 0.5,
              dive_set_float(peer, seen, "led", 0.25));
    OK(dive_tracker_get_float(tracker, led, &number));
    CHECK(number == 0.25);

    OK(dive_tracker_set_text(tracker, TICKS, led, "red"));
    BOTH_WAYS(dive_get_text(peer, seen, "led", text, sizeof text, NULL), strcmp(text, "red") == 0,
              dive_set_text(peer, seen, "led", "green"));
    OK(dive_tracker_get_text(tracker, led, text, sizeof text, &len));
    CHECK(strcmp(text, "green") == 0 && len == 5);

    OK(dive_tracker_set_bytes(tracker, TICKS, led, up, sizeof up));
    BOTH_WAYS(dive_get_bytes(peer, seen, "led", bytes, 2, NULL), memcmp(bytes, up, 2) == 0,
              dive_set_bytes(peer, seen, "led", down, sizeof down));
    OK(dive_tracker_get_bytes(tracker, led, bytes, sizeof bytes, &len));
    CHECK(memcmp(bytes, down, 2) == 0 && len == 2);

    OK(dive_set_text(peer, seen, "led", "more than two and twenty bytes"));
    await_change(led);
    EXPECT(DIVE_ERROR_NOT_SCALAR, dive_tracker_get_text(tracker, led, text, sizeof text, NULL));
}

static void test_junk_is_counted(void) {
    uint8_t junk[] = "boot", *found;
    dive_frame_counters counters;
    uint32_t dropped;
    size_t i, len;
    for (i = 0; i < sizeof junk; i++) OK(dive_decoder_push(decoder, junk[i], &found, &len));
    OK(dive_decoder_get_counters(decoder, &counters, sizeof counters));
    CHECK(counters.intact == frames && counters.damaged == 1 && counters.overlong == 0);
    OK(dive_tracker_receive(tracker, TICKS, NULL, junk, sizeof junk));
    OK(dive_tracker_get_dropped(tracker, DIVE_DROP_FOREIGN, &dropped));
    CHECK(dropped == 1);
}

int main(void) {
    /* The least storage, at the worst address, where Valgrind sees any step past its end. */
    uint8_t *storage = (uint8_t *)malloc(dive_tracker_size() + 1), line[DIVE_DECODER_SIZE];
    CHECK(storage != NULL);
    OK(dive_tracker_init(storage + 1, dive_tracker_size(), &tracker));
    OK(dive_decoder_init(line, sizeof line, &decoder));
    peer = new_peer(TICKET, NULL, 1);
    test_joining();
    test_poses();
    test_properties();
    test_junk_is_counted();
    dive_free(peer);
    free(storage);
    return 0;
}
