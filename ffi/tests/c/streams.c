/* Audio and video between two peers, in memory, and their bad input. */

#include "check.h"

#define REFUSED(error, call) EXPECT(DIVE_ERROR_##error, call)

static dive_peer *peers[2];
static dive_packet packet, got;
static dive_stream_counters counters;
static uint8_t samples[1460];
static uint64_t now;

/* Each peer hears all that the other sends, as on a network that does not filter multicast. */
static void exchange(int steps) {
    static const dive_address from = {{1}};
    uint8_t bytes[DIVE_MAX_DATAGRAM];
    dive_datagram sent;
    for (; steps > 0; steps--, now += DIVE_MILLISECOND) {
        do {
            OK(dive_transmit(peers[steps % 2], now, bytes, sizeof bytes, &sent));
            if (sent.len) OK(dive_receive(peers[1 - steps % 2], now, &from, bytes, sent.len));
        } while (sent.len);
    }
}

static dive_result send_and_take(void) {
    packet.sequence++;
    OK(dive_send_packet(peers[0], &packet, sizeof packet));
    exchange(10);
    return dive_next_packet(peers[1], &got, sizeof got);
}

static void test_a_stream(void) {
    uint64_t sender;
    CHECK(send_and_take() == DIVE_ERROR_NO_PACKET);
    OK(dive_listen_to_streams(peers[1], DIVE_MEDIUM_VIDEO, 1));
    CHECK(send_and_take() == DIVE_ERROR_NO_PACKET);
    OK(dive_listen_to_stream(peers[1], packet.entity, DIVE_MEDIUM_AUDIO, 1));
    REFUSED(NO_PACKET,
            dive_get_stream_format(peers[1], packet.entity, DIVE_MEDIUM_AUDIO, &got, sizeof got));

    OK(dive_announce_stream(peers[0], &packet, sizeof packet));
    exchange(10);
    REFUSED(NO_PACKET, dive_next_packet(peers[1], &got, sizeof got));
    OK(dive_get_stream_format(peers[1], packet.entity, DIVE_MEDIUM_AUDIO, &got, sizeof got));
    CHECK(strcmp(got.encoding, "L16") == 0 && !*got.parameters && got.payload_len == 0);

    packet.parameters = "emphasis=50-15";
    CHECK(send_and_take() == DIVE_OK);
    OK(dive_get_incarnation(peers[0], &sender));
    CHECK(memcmp(&got.entity, &packet.entity, sizeof got.entity) == 0 && got.sender == sender);
    CHECK(got.medium == DIVE_MEDIUM_AUDIO && got.payload_type == 97 && got.channels == 1);
    CHECK(got.clock_rate == 16000 && strcmp(got.parameters, packet.parameters) == 0);
    CHECK(got.marker && got.sequence == 3 && got.timestamp == 730 && got.ssrc == 9);
    CHECK(got.payload_len == sizeof samples && memcmp(got.payload, samples, sizeof samples) == 0);
    CHECK(got.sent > 0 && got.arrived < got.sent + 10 * DIVE_MILLISECOND);

    OK(dive_get_stream_counters(peers[0], &counters, sizeof counters));
    CHECK(counters.sent == 3 && counters.shed == 0);
    OK(dive_get_stream_counters(peers[1], &counters, sizeof counters));
    CHECK(counters.received == 1 && counters.incomplete == 0 && counters.unread == 0);
}

static void test_bad_packets(void) {
    static const dive_id stale = {7, 7, 7};
    const dive_packet good = packet;
#define REFUSED_WITH(error, change)                                                                \
    packet.change;                                                                                 \
    EXPECT(DIVE_ERROR_##error, dive_send_packet(peers[0], &packet, sizeof packet));                \
    packet = good
    REFUSED_WITH(NO_SUCH_ENTITY, entity = stale);
    REFUSED_WITH(RANGE, medium = 0);
    REFUSED_WITH(NULL, encoding = NULL);
    REFUSED_WITH(UTF8, encoding = "\xff");
    REFUSED_WITH(STREAM_FORMAT, parameters = "two\nlines");
    REFUSED_WITH(STREAM_FORMAT, payload_type = 200);
    REFUSED_WITH(NULL, payload = NULL);
    REFUSED_WITH(RANGE, payload_len = (size_t)-1);
    REFUSED(NULL, dive_send_packet(peers[0], NULL, sizeof packet));
    REFUSED(STRUCT_SIZE, dive_send_packet(peers[0], &packet, 4));
    REFUSED(NULL, dive_announce_stream(NULL, &packet, sizeof packet));
    REFUSED(STRUCT_SIZE, dive_announce_stream(peers[0], &packet, 4));
    REFUSED(NULL, dive_listen_to_streams(NULL, DIVE_MEDIUM_AUDIO, 1));
    REFUSED(RANGE, dive_listen_to_streams(peers[0], 3, 1));
    REFUSED(NULL, dive_listen_to_stream(NULL, stale, DIVE_MEDIUM_AUDIO, 1));
    REFUSED(NO_SUCH_ENTITY, dive_listen_to_stream(peers[0], stale, DIVE_MEDIUM_AUDIO, 1));
    OK(dive_listen_to_stream(peers[0], stale, DIVE_MEDIUM_AUDIO, 0));
    REFUSED(NULL, dive_next_packet(peers[0], NULL, sizeof got));
    REFUSED(STRUCT_SIZE, dive_next_packet(peers[0], &got, 4));
    REFUSED(NULL, dive_get_stream_format(NULL, good.entity, DIVE_MEDIUM_AUDIO, &got, sizeof got));
    REFUSED(STRUCT_SIZE, dive_get_stream_format(peers[0], good.entity, DIVE_MEDIUM_AUDIO, &got, 4));
    REFUSED(NO_SUCH_ENTITY,
            dive_get_stream_format(peers[0], stale, DIVE_MEDIUM_AUDIO, &got, sizeof got));
    REFUSED(NULL, dive_get_stream_counters(peers[0], NULL, sizeof counters));
    REFUSED(STRUCT_SIZE, dive_get_stream_counters(peers[0], &counters, 4));
}

int main(void) {
    size_t at;
    for (at = 0; at < sizeof samples; at++) samples[at] = (uint8_t)(at % 251);
    peers[0] = new_peer(TICKET, NULL, 1);
    peers[1] = new_peer(TICKET, NULL, 2);
    OK(dive_ensure_path(peers[0], "/radio", &packet.entity));
    packet.medium = DIVE_MEDIUM_AUDIO;
    packet.payload_type = 97;
    packet.encoding = "L16";
    packet.clock_rate = 16000;
    packet.channels = 1;
    packet.marker = 1;
    packet.timestamp = 730;
    packet.ssrc = 9;
    packet.payload = samples;
    packet.payload_len = sizeof samples;
    REFUSED(JOINING, dive_send_packet(peers[0], &packet, sizeof packet));
    exchange(4000);
    test_a_stream();
    test_bad_packets();
    dive_free(peers[0]);
    dive_free(peers[1]);
    return 0;
}
