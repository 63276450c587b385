/* The host level, through a relay on 127.0.0.1. Every call that could multicast is given input
 * that it must refuse first.
 */

#define _POSIX_C_SOURCE 200112L

#include <poll.h>

#include "check.h"

#define PATIENT (20 * DIVE_SECOND)
#define BECAUSE(error, words, call)   \
    EXPECT(DIVE_ERROR_##error, call); \
    CHECK(strstr(dive_last_error(), words))

static dive_config relayed;

static dive_peer *start(const char *world) {
    dive_peer *peer = NULL;
    OK(dive_start(world, &relayed, sizeof relayed, &peer));
    return peer;
}

/* One turn of an application's own event loop, for two peers. */
static void turn(dive_peer *const peers[2]) {
    struct pollfd waits[2];
    uint64_t shortest = DIVE_FOREVER, timeout;
    int32_t descriptor;
    int i;
    for (i = 0; i < 2; i++) {
        OK(dive_get_descriptor(peers[i], &descriptor));
        OK(dive_get_timeout(peers[i], &timeout));
        CHECK(timeout <= DIVE_SECOND);
        if (timeout < shortest) shortest = timeout;
        waits[i].fd = descriptor;
        waits[i].events = POLLIN;
    }
    CHECK(poll(waits, 2, (int)((shortest + 999) / 1000)) >= 0);
    for (i = 0; i < 2; i++) OK(dive_poll(peers[i], 0, NULL));
}

static void test_a_name_and_its_ticket_meet(void) {
    dive_socket_counters counters;
    dive_peer *peers[2];
    dive_pose pose;
    dive_id ball;
    char text[128];
    uint32_t flush = DIVE_FLUSH_PENDING;
    int turns;
    OK(dive_invite("lobby", text, sizeof text, NULL));
    peers[0] = start("lobby");
    OK(dive_catch_up(peers[0], PATIENT));
    peers[1] = start(text);
    OK(dive_ensure_path(peers[1], "/room/ball", &ball));
    OK(dive_set_position(peers[1], ball, 1, 2, 3));
    OK(dive_begin_flush(peers[1], PATIENT));
    for (turns = 0; turns < 10000 && flush == DIVE_FLUSH_PENDING; turns++) {
        turn(peers);
        OK(dive_get_flush_status(peers[1], &flush));
    }
    CHECK(flush == DIVE_FLUSH_CONFIRMED);
    OK(dive_get_pose(peers[0], ball, &pose));
    CHECK(pose.position[2] == 3);

    OK(dive_get_local_address(peers[0], text, sizeof text, NULL));
    CHECK(strncmp(text, "127.0.0.1:", 10) == 0);
    OK(dive_get_socket_counters(peers[0], &counters, sizeof counters));
    CHECK(counters.sends > 0 && counters.unjoined == 0);
    dive_free(peers[1]);
    OK(dive_leave_with_status(peers[0], DIVE_MILLISECOND, &flush));
    CHECK(flush == DIVE_FLUSH_STRANDED);
}

static void test_alone(void) {
    dive_peer *peer = start("dive:open@empty");
    dive_waker *waker;
    char text[256];
    uint32_t why;
    BECAUSE(NOBODY_ANSWERED, "empty", dive_catch_up(peer, 0));
    OK(dive_catch_up(peer, DIVE_FOREVER));
    OK(dive_diagnose(peer, text, sizeof text, NULL));
    CHECK(strstr(text, "nobody answered"));
    OK(dive_get_silence(peer, &why, NULL));
    CHECK(why == DIVE_SILENCE_EMPTY_WORLD);

    OK(dive_waker_new(peer, &waker));
    OK(dive_wake(waker));
    OK(dive_run(peer, DIVE_MILLISECOND));
    OK(dive_poll(peer, DIVE_FOREVER, &why));
    CHECK(why == DIVE_POLL_WOKEN);
    OK(dive_poll(peer, DIVE_MILLISECOND, &why));
    CHECK(why == DIVE_POLL_TIMED_OUT);

    OK(dive_ensure_path(peer, "/note", NULL));
    OK(dive_sync(peer, DIVE_MILLISECOND, &why));
    CHECK(why == DIVE_FLUSH_UNANSWERED);
    BECAUSE(UNCONFIRMED, "nobody answered", dive_flush(peer, DIVE_MILLISECOND));
    BECAUSE(UNCONFIRMED, "nobody answered", dive_leave(peer, DIVE_MILLISECOND));
    OK(dive_wake(waker));
    dive_waker_free(waker);
}

static void test_a_host_steers_its_peer(void) {
    dive_peer *peer = start("dive:open@steered");
    uint64_t group, before, after;
    dive_bool joined;
    OK(dive_catch_up(peer, PATIENT));
    OK(dive_group_named("kitchen", &group));
    OK(dive_set_aura(peer, 0, 0, 0, 1));
    OK(dive_is_joined(peer, group, &joined));
    CHECK(!joined);
    OK(dive_join_group(peer, group));
    OK(dive_is_joined(peer, group, &joined));
    CHECK(joined);

    OK(dive_get_world_time(peer, &before));
    CHECK(poll(NULL, 0, 5) == 0);
    OK(dive_get_world_time(peer, &after));
    CHECK(after >= before + 4 * DIVE_MILLISECOND);
    dive_free(peer);
}

static void refuse_world(dive_result error, const char *world, const char *words) {
    dive_peer *peer = NULL;
    size_t len = 7;
    EXPECT(error, dive_invite(world, NULL, 0, &len));
    EXPECT(error, dive_start(world, &relayed, sizeof relayed, &peer));
    EXPECT(error, dive_join(world, &peer));
    CHECK(strstr(dive_last_error(), words) && peer == NULL && len == 7);
}

static void test_bad_settings(void) {
    dive_config config = relayed;
    dive_peer *peer = NULL;
    config.hops = 256;
    BECAUSE(CONFIG, "hops", dive_start(TICKET, &config, sizeof config, &peer));
    config = relayed;
    config.max_rate = 1;
    BECAUSE(CONFIG, "rate", dive_start(TICKET, &config, sizeof config, &peer));
    config = relayed;
    config.open = 1;
    BECAUSE(TICKET, "sealed", dive_start(TICKET, &config, sizeof config, &peer));
    config = relayed;
    config.interface_name = "\xff";
    EXPECT(DIVE_ERROR_UTF8, dive_start(TICKET, &config, sizeof config, &peer));
    config.interface_name = "no such interface";
    config.relay_port = 0;
    BECAUSE(INTERFACE, "no such interface", dive_start(TICKET, &config, sizeof config, &peer));
    EXPECT(DIVE_ERROR_STRUCT_SIZE, dive_start(TICKET, &config, 0, &peer));
    EXPECT(DIVE_ERROR_NULL, dive_start(TICKET, &relayed, sizeof relayed, NULL));
    EXPECT(DIVE_ERROR_NULL, dive_join("dive:", NULL));
    CHECK(peer == NULL);
}

/* Every function that takes a host, with something that is not one. */
static void refuse_peer(dive_result error, dive_peer *peer) {
    dive_socket_counters counters;
    dive_waker *waker;
    uint64_t timeout;
    int32_t descriptor;
    uint32_t number;
    char text[99];
    EXPECT(error, dive_sync(peer, 0, NULL));
    EXPECT(error, dive_get_silence(peer, &number, NULL));
    EXPECT(error, dive_get_interface_index(peer, &number));
    EXPECT(error, dive_get_interface_address(peer, text, sizeof text, NULL));
    EXPECT(error, dive_catch_up(peer, 0));
    EXPECT(error, dive_poll(peer, 0, NULL));
    EXPECT(error, dive_run(peer, 0));
    EXPECT(error, dive_get_descriptor(peer, &descriptor));
    EXPECT(error, dive_get_timeout(peer, &timeout));
    EXPECT(error, dive_flush(peer, 0));
    EXPECT(error, dive_leave(peer, 0));
    EXPECT(error, dive_leave_with_status(peer, 0, NULL));
    EXPECT(error, dive_get_interface(peer, text, sizeof text, NULL));
    EXPECT(error, dive_get_local_address(peer, text, sizeof text, NULL));
    EXPECT(error, dive_diagnose(peer, text, sizeof text, NULL));
    EXPECT(error, dive_get_socket_counters(peer, &counters, sizeof counters));
    EXPECT(error, dive_waker_new(peer, &waker));
    EXPECT(error, dive_check_capture(peer));
    dive_free(peer);
}

static void test_bad_calls_on_a_host(void) {
    dive_peer *host = start(TICKET);
    const dive_address from = {{0}};
    uint8_t buffer[DIVE_MAX_DATAGRAM] = {0};
    dive_socket_counters counters;
    dive_datagram datagram;
    dive_subscription subscription;
    uint64_t deadline;
    char text[4] = "old";
    EXPECT(DIVE_ERROR_WRONG_LEVEL, dive_transmit(host, 0, buffer, sizeof buffer, &datagram));
    EXPECT(DIVE_ERROR_WRONG_LEVEL, dive_receive(host, 0, &from, buffer, 9));
    EXPECT(DIVE_ERROR_WRONG_LEVEL, dive_get_deadline(host, &deadline));
    EXPECT(DIVE_ERROR_WRONG_LEVEL, dive_next_subscription(host, &subscription));
    EXPECT(DIVE_ERROR_WRONG_LEVEL, dive_set_time(host, 0));
    EXPECT(DIVE_ERROR_WRONG_LEVEL, dive_begin_leave(host, 0, 0));
    EXPECT(DIVE_ERROR_NULL, dive_get_descriptor(host, NULL));
    EXPECT(DIVE_ERROR_NULL, dive_get_timeout(host, NULL));
    EXPECT(DIVE_ERROR_NULL, dive_get_interface(host, NULL, 9, NULL));
    EXPECT(DIVE_ERROR_NULL, dive_get_socket_counters(host, NULL, sizeof counters));
    EXPECT(DIVE_ERROR_NULL, dive_waker_new(host, NULL));
    EXPECT(DIVE_ERROR_NULL, dive_get_silence(host, NULL, NULL));
    EXPECT(DIVE_ERROR_NULL, dive_get_interface_index(host, NULL));
    EXPECT(DIVE_ERROR_NULL, dive_wake(NULL));
    EXPECT(DIVE_ERROR_STRUCT_SIZE, dive_get_socket_counters(host, &counters, 1));
    EXPECT(DIVE_ERROR_INTERFACE, dive_get_interface(host, text, sizeof text, NULL));
    EXPECT(DIVE_ERROR_SHORT_BUFFER, dive_get_local_address(host, text, sizeof text, NULL));
    EXPECT(DIVE_ERROR_SHORT_BUFFER, dive_diagnose(host, text, sizeof text, NULL));
    EXPECT(DIVE_ERROR_SHORT_BUFFER, dive_invite(TICKET, text, sizeof text, NULL));
    CHECK(strcmp(text, "old") == 0);
    BECAUSE(NAME, "'/'", dive_create(host, dive_root(), "a/b", NULL));
    dive_waker_free(NULL);
    dive_free(host);
}

static void test_the_user_key(void) {
    char directory[1024], usual[128], other[128], tiny[4];
    dive_bool sealed;
    OK(dive_key_directory(directory, sizeof directory - 8, NULL));
    OK(dive_invite("lobby", usual, sizeof usual, NULL));
    OK(dive_invite_from(directory, "lobby", other, sizeof other, NULL));
    CHECK(strcmp(usual, other) == 0);
    OK(dive_invite_from(strcat(directory, "/other"), "lobby", other, sizeof other, NULL));
    OK(dive_ticket_is_sealed(other, &sealed));
    CHECK(sealed && strcmp(usual, other) != 0);
    OK(dive_ticket_is_sealed("dive:open@lobby", &sealed));
    CHECK(!sealed);

    EXPECT(DIVE_ERROR_NULL, dive_key_directory(NULL, 9, NULL));
    EXPECT(DIVE_ERROR_SHORT_BUFFER, dive_key_directory(tiny, sizeof tiny, NULL));
    EXPECT(DIVE_ERROR_NULL, dive_invite_from(NULL, "a", other, sizeof other, NULL));
    EXPECT(DIVE_ERROR_NULL, dive_invite_from(directory, NULL, other, sizeof other, NULL));
    EXPECT(DIVE_ERROR_UTF8, dive_invite_from("\xff", "a", other, sizeof other, NULL));
    EXPECT(DIVE_ERROR_UTF8, dive_invite_from(directory, "\xff", other, sizeof other, NULL));
    EXPECT(DIVE_ERROR_TICKET, dive_invite_from(directory, "", other, sizeof other, NULL));
    EXPECT(DIVE_ERROR_SHORT_BUFFER, dive_invite_from(directory, "a", tiny, sizeof tiny, NULL));
}

static void test_an_identity_is_kept_beside_the_user_key(void) {
    char directory[1024];
    dive_identity usual, other;
    dive_peer *peer = new_peer(TICKET, NULL, 1);
    OK(dive_key_directory(directory, sizeof directory - 8, NULL));
    OK(dive_load_identity(peer, NULL));
    OK(dive_get_identity(peer, &usual));
    OK(dive_load_identity(peer, directory));
    OK(dive_get_identity(peer, &other));
    CHECK(memcmp(&usual, &other, sizeof usual) == 0);
    OK(dive_load_identity(peer, strcat(directory, "/other")));
    OK(dive_get_identity(peer, &other));
    CHECK(memcmp(&usual, &other, sizeof usual) != 0);

    EXPECT(DIVE_ERROR_NULL, dive_load_identity(NULL, NULL));
    EXPECT(DIVE_ERROR_UTF8, dive_load_identity(peer, "\xff"));
    dive_free(peer);
}

static void test_a_wrong_key_is_named(void) {
    dive_peer *peers[2];
    uint32_t cause = 0, reason = 0;
    int turns;
    peers[0] = start(TICKET);
    peers[1] = start("lobby");
    for (turns = 0; turns < 100 && cause != DIVE_SILENCE_MISMATCH; turns++) {
        turn(peers);
        OK(dive_get_silence(peers[0], &cause, &reason));
    }
    CHECK(cause == DIVE_SILENCE_MISMATCH && reason == DIVE_DROP_WRONG_KEY);
    dive_free(peers[0]);
    dive_free(peers[1]);
}

static void test_a_checkup_names_the_cause(void) {
    dive_config config = relayed;
    dive_checkup *checkup = NULL;
    dive_checkup_summary summary;
    dive_finding finding;
    char name[16];
    config.via = "no port";
    OK(dive_checkup_run(TICKET, &config, sizeof config, &checkup));
    OK(dive_checkup_get_summary(checkup, &summary, sizeof summary));
    CHECK(summary.faults == 1 && summary.peers == 0 && summary.round_trip == 0);
    OK(dive_checkup_get_finding(checkup, 0, &finding, sizeof finding));
    CHECK(finding.cause == DIVE_SILENCE_PROXY_SILENT && finding.is_fault);
    CHECK(strcmp(finding.name, "proxy-unreachable") == 0 && strstr(finding.problem, "HOST:PORT"));
    CHECK(strstr(finding.fix, "--listen") && !*finding.command && !*finding.options);
    OK(dive_checkup_get_interface(checkup, name, sizeof name, NULL));
    CHECK(!*name);

    EXPECT(DIVE_ERROR_RANGE, dive_checkup_get_finding(checkup, 9, &finding, sizeof finding));
    EXPECT(DIVE_ERROR_NULL, dive_checkup_get_finding(NULL, 0, &finding, sizeof finding));
    EXPECT(DIVE_ERROR_STRUCT_SIZE, dive_checkup_get_finding(checkup, 0, &finding, 1));
    EXPECT(DIVE_ERROR_NULL, dive_checkup_get_summary(NULL, &summary, sizeof summary));
    EXPECT(DIVE_ERROR_STRUCT_SIZE, dive_checkup_get_summary(checkup, &summary, 1));
    EXPECT(DIVE_ERROR_NULL, dive_checkup_get_interface(NULL, name, sizeof name, NULL));
    EXPECT(DIVE_ERROR_SHORT_BUFFER, dive_checkup_get_interface(checkup, name, 0, NULL));
    EXPECT(DIVE_ERROR_NULL, dive_checkup_run(TICKET, &config, sizeof config, NULL));
    EXPECT(DIVE_ERROR_UTF8, dive_checkup_run("\xff", &config, sizeof config, &checkup));
    EXPECT(DIVE_ERROR_STRUCT_SIZE, dive_checkup_run(TICKET, &config, 1, &checkup));
    dive_checkup_free(checkup);
    dive_checkup_free(NULL);

    OK(dive_checkup_run(NULL, &relayed, sizeof relayed, &checkup));
    OK(dive_checkup_get_summary(checkup, &summary, sizeof summary));
    CHECK(summary.faults == 0);
    dive_checkup_free(checkup);
}

static void test_a_capture_is_written(void) {
    dive_config config = relayed;
    dive_peer *peer = NULL;
    char path[1024];
    FILE *file;
    OK(dive_key_directory(path, sizeof path - 16, NULL));
    config.pcap = path;
    BECAUSE(FILE, "capture", dive_start(TICKET, &config, sizeof config, &peer));
    strcat(path, "/own.pcap");
    OK(dive_start(TICKET, &config, sizeof config, &peer));
    OK(dive_poll(peer, 0, NULL));
    OK(dive_check_capture(peer));
    dive_free(peer);
    file = fopen(path, "rb");
    CHECK(file && fread(path, 1, sizeof path, file) > 24 + 16 + 28);
    fclose(file);
}

static void poll_and_leave(dive_peer *peer, const dive_event *event, void *calls) {
    ++*(int *)calls;
    OK(dive_set_position(peer, event->id, 1, 2, 3));
    OK(dive_poll(peer, 0, NULL));
    EXPECT(DIVE_ERROR_UNCONFIRMED, dive_leave(peer, DIVE_MILLISECOND));
}

static void test_a_callback_leaves(void) {
    dive_peer *peer = start("dive:open@brief");
    int calls = 0;
    OK(dive_ensure_path(peer, "/a/b", NULL));
    OK(dive_listen(peer, dive_root(), DIVE_SCOPE_SUBTREE, DIVE_ON_ANY, poll_and_leave, &calls, 0));
    EXPECT(DIVE_ERROR_FREED, dive_dispatch(peer, NULL));
    CHECK(calls == 1);
}

static void test_the_relay(dive_relay *relay) {
    uint64_t forwarded, dropped;
    uint32_t port;
    OK(dive_relay_count(relay, &forwarded, &dropped));
    CHECK(forwarded > dropped);
    OK(dive_relay_set_loss(relay, 0));
    BECAUSE(RANGE, "between 0 and 1", dive_relay_set_loss(relay, 2));
    BECAUSE(RANGE, "between 0 and 1", dive_relay_start(-1, 1, &relay));
    EXPECT(DIVE_ERROR_NULL, dive_relay_start(0, 1, NULL));
    EXPECT(DIVE_ERROR_NULL, dive_relay_port(NULL, &port));
    EXPECT(DIVE_ERROR_NULL, dive_relay_port(relay, NULL));
    EXPECT(DIVE_ERROR_NULL, dive_relay_set_loss(NULL, 0));
    EXPECT(DIVE_ERROR_NULL, dive_relay_count(NULL, NULL, NULL));
    dive_relay_free(NULL);
}

int main(void) {
    dive_relay *relay;
    OK(dive_relay_start(0.1f, 1, &relay));
    OK(dive_relay_port(relay, &relayed.relay_port));
    CHECK(relayed.relay_port != 0);
    CHECK(strcmp(dive_version(), DIVE_VERSION) == 0);
    CHECK(strcmp(dive_last_error(), dive_result_text(DIVE_OK)) == 0);
    test_a_name_and_its_ticket_meet();
    test_alone();
    test_a_host_steers_its_peer();
    refuse_world(DIVE_ERROR_NULL, NULL, "NULL");
    refuse_world(DIVE_ERROR_UTF8, "\xff", "UTF-8");
    refuse_world(DIVE_ERROR_TICKET, "dive:12@lobby", "32 hexadecimal digits");
    refuse_world(DIVE_ERROR_FILE, "@absent.ticket", "absent.ticket");
    test_bad_settings();
    refuse_peer(DIVE_ERROR_NULL, NULL);
    refuse_peer(DIVE_ERROR_WRONG_LEVEL, new_peer(TICKET, NULL, 1));
    test_bad_calls_on_a_host();
    test_the_user_key();
    test_an_identity_is_kept_beside_the_user_key();
    test_a_wrong_key_is_named();
    test_a_checkup_names_the_cause();
    test_a_capture_is_written();
    test_a_callback_leaves();
    test_the_relay(relay);
    dive_relay_free(relay);
    return 0;
}
