/* Proxies at both levels, and all the bad input that their functions can be given. The hosts use
 * only 127.0.0.1. */

#include "check.h"

#define BAD "\xff"
#define REFUSED(error, call) EXPECT(DIVE_ERROR_##error, call)

static const uint8_t master[DIVE_KEY_SIZE] = {9, 8, 7};
static const uint8_t entropy[DIVE_ENTROPY_SIZE] = {7, 7};
static const dive_address hub = {{9}};
static char ticket[200], tokens[200], text[200];
static dive_config config;
static uint32_t status;
static uint64_t number;

static void test_tickets(void) {
    size_t len;
    OK(dive_ticket_with_token_of(TICKET, master, sizeof master, ticket, sizeof ticket, NULL));
    OK(dive_ticket_with_proxy(ticket, "a:1", tokens, sizeof tokens, NULL));
    OK(dive_ticket_proxies(tokens, text, sizeof text, &len));
    CHECK(len == 4 && memcmp(text, "a:1\0", 5) == 0);
    OK(dive_master_line(master, sizeof master, text, sizeof text, NULL));
    CHECK(strcmp(text, "dive-token:09080700000000000000000000000000") == 0);
    OK(dive_ticket_token(ticket, tokens, sizeof tokens, NULL));
    CHECK(strstr(tokens, "@lobby"));

    REFUSED(TICKET, dive_ticket_token(TICKET, text, sizeof text, NULL));
    REFUSED(TICKET, dive_ticket_with_proxy(TICKET, "a", text, sizeof text, NULL));
    REFUSED(RANGE, dive_master_line(master, 3, text, sizeof text, NULL));
    REFUSED(NULL, dive_master_line(NULL, sizeof master, text, sizeof text, NULL));
    REFUSED(SHORT_BUFFER, dive_master_line(master, sizeof master, text, 1, NULL));
}

static void refuse_ticket(dive_result error, const char *bad, size_t capacity) {
    EXPECT(error, dive_ticket_with_token_of(bad, master, sizeof master, text, capacity, NULL));
    EXPECT(error, dive_ticket_with_proxy(bad, "a:1", text, capacity, NULL));
    EXPECT(error, dive_ticket_proxies(bad, text, capacity, NULL));
    EXPECT(error, dive_ticket_token(bad, text, capacity, NULL));
}

static void refuse_machine(dive_result error, dive_proxy *proxy) {
    uint8_t buffer[DIVE_MAX_DATAGRAM] = {0};
    dive_route route;
    EXPECT(error, dive_proxy_receive(proxy, 0, DIVE_SIDE_WIDE, &hub, buffer, 1));
    EXPECT(error, dive_proxy_transmit(proxy, 0, buffer, sizeof buffer, &route));
    EXPECT(error, dive_proxy_next_subscription(proxy, &status, &route.channel));
    EXPECT(error, dive_proxy_get_deadline(proxy, &number));
    EXPECT(error, dive_proxy_set_links(proxy, &hub, 1));
}

/* A peer's address is its index. */
static void exchange(dive_proxy *proxy, dive_peer *peer[2], uint64_t now) {
    uint8_t buffer[DIVE_MAX_DATAGRAM];
    dive_address from = {{0}};
    dive_datagram datagram;
    dive_route route;
    for (; from.bytes[0] < 2; from.bytes[0]++) {
        for (;;) {
            OK(dive_transmit(peer[from.bytes[0]], now, buffer, sizeof buffer, &datagram));
            if (datagram.len == 0) break;
            CHECK(!datagram.multicast && datagram.address.bytes[0] == hub.bytes[0]);
            OK(dive_proxy_receive(proxy, now, DIVE_SIDE_WIDE, &from, buffer, datagram.len));
        }
    }
    for (;;) {
        OK(dive_proxy_transmit(proxy, now, buffer, sizeof buffer, &route));
        if (route.len == 0) break;
        CHECK(route.side == (route.multicast ? DIVE_SIDE_ISLAND : DIVE_SIDE_WIDE));
        if (route.multicast) continue;
        OK(dive_receive(peer[route.address.bytes[0]], now, &hub, buffer, route.len));
    }
}

static dive_proxy *test_two_clients_meet_through_memory(void) {
    uint8_t buffer[DIVE_MAX_DATAGRAM] = {0};
    dive_peer *peers[2];
    dive_proxy *proxy;
    dive_caller callers[2];
    struct { dive_caller known; uint32_t later; } longer[2];
    dive_counters counters;
    dive_route route;
    dive_id ball;
    uint64_t now;
    size_t count;
    OK(dive_proxy_new(tokens, NULL, 0, entropy, sizeof entropy, 0, &proxy));
    OK(dive_proxy_next_subscription(proxy, &status, &route.channel));
    CHECK(status == DIVE_SUBSCRIPTION_JOIN && route.channel.ipv4[2] == 64);
    config.no_multicast = 1;
    config.proxies = &hub;
    config.proxy_count = 1;
    peers[0] = new_peer(ticket, &config, 1);
    peers[1] = new_peer(ticket, &config, 2);
    REFUSED(NO_PROXY, dive_get_proxy(peers[0], &route.address));
    OK(dive_ensure_path(peers[0], "/ball", NULL));
    for (now = 0; now < 4 * DIVE_SECOND; now += 5 * DIVE_MILLISECOND) exchange(proxy, peers, now);
    OK(dive_find(peers[1], "/ball", &ball));
    OK(dive_get_proxy(peers[0], &route.address));
    OK(dive_get_proxy_status(peers[0], &route.address, &status));
    CHECK(status == DIVE_PROXY_ADMITTED);
    OK(dive_proxy_get_callers(proxy, callers, sizeof *callers, COUNT(callers), &count));
    CHECK(count == 2 && !callers[1].is_link && callers[1].groups == 1);
    memset(longer, 1, sizeof longer);
    OK(dive_proxy_get_callers(proxy, &longer[0].known, sizeof *longer, COUNT(longer), &count));
    CHECK(count == 2 && longer[1].known.groups == 1 && !longer[0].later && !longer[1].later);
    OK(dive_proxy_receive(proxy, now, DIVE_SIDE_WIDE, &hub, buffer, 9));
    OK(dive_proxy_get_dropped(proxy, DIVE_DROP_FOREIGN, &number));
    OK(dive_proxy_get_counters(proxy, &counters, sizeof counters));
    CHECK(number == 1 && counters.datagrams_sent > 10);
    OK(dive_proxy_get_deadline(proxy, &number));
    CHECK(number <= now + DIVE_SECOND);

    REFUSED(NO_PROXY, dive_proxy_get_link_status(proxy, 0, &status));
    REFUSED(RANGE, dive_proxy_receive(proxy, now, 0, &hub, buffer, 9));
    REFUSED(SHORT_BUFFER, dive_proxy_transmit(proxy, now, buffer, 9, &route));
    REFUSED(SHORT_BUFFER, dive_proxy_get_callers(proxy, callers, sizeof *callers, 1, NULL));
    REFUSED(STRUCT_SIZE, dive_proxy_get_callers(proxy, callers, 8, 2, NULL));
    REFUSED(STRUCT_SIZE, dive_proxy_get_counters(proxy, &counters, 8));
    REFUSED(NULL, dive_proxy_get_counters(NULL, &counters, sizeof counters));
    REFUSED(NULL, dive_proxy_get_callers(NULL, callers, sizeof *callers, 2, NULL));
    REFUSED(NULL, dive_proxy_get_dropped(NULL, 0, &number));
    REFUSED(NULL, dive_proxy_get_link_status(NULL, 0, &status));
    REFUSED(NULL, dive_get_proxy(NULL, &route.address));
    REFUSED(NULL, dive_get_proxy_status(peers[0], NULL, &status));
    dive_free(peers[0]);
    dive_free(peers[1]);
    return proxy;
}

static void test_bad_starts(void) {
    dive_proxy *proxy;
    REFUSED(NULL, dive_proxy_new(NULL, NULL, 0, entropy, 32, 0, &proxy));
    REFUSED(UTF8, dive_proxy_new(BAD, NULL, 0, entropy, 32, 0, &proxy));
    REFUSED(TOKENS, dive_proxy_new(TICKET, NULL, 0, entropy, 32, 0, &proxy));
    REFUSED(STRUCT_SIZE, dive_proxy_new(tokens, &config, 8, entropy, 32, 0, &proxy));
    /* A link needs a master token. */
    REFUSED(CONFIG, dive_proxy_new(tokens, &config, sizeof config, entropy, 32, 0, &proxy));
    dive_proxy_free(NULL);
}

#ifndef DIVE_NO_HOST
static void refuse_text(dive_result error, dive_proxy *proxy, dive_peer *peer, size_t capacity) {
    EXPECT(error, dive_proxy_get_local_address(proxy, text, capacity, NULL));
    EXPECT(error, dive_proxy_get_interface(proxy, text, capacity, NULL));
    EXPECT(error, dive_proxy_get_caller_address(proxy, 0, text, capacity, NULL));
    EXPECT(error, dive_get_proxy_address(peer, text, capacity, NULL));
    EXPECT(error, dive_get_named_proxy(peer, 0, &status, text, capacity, NULL));
}

static void test_hosts(dive_proxy *machine) {
    char address[64];
    dive_socket_counters counters;
    dive_proxy *proxy;
    dive_peer *member, *stranger;
    dive_waker *waker;
    uint32_t cause = 0;
    int turns;
    memset(&config, 0, sizeof config);
    config.no_multicast = 1;
    OK(dive_proxy_start("127.0.0.1:0", NULL, &config, sizeof config, &proxy));
    OK(dive_proxy_get_local_address(proxy, address, sizeof address, NULL));
    REFUSED(SYSTEM, dive_proxy_start(address, tokens, &config, sizeof config, &proxy));
    REFUSED(FILE, dive_proxy_start(address, "@absent", &config, sizeof config, &proxy));
    REFUSED(NULL, dive_proxy_start(NULL, NULL, &config, sizeof config, &proxy));
    REFUSED(UTF8, dive_proxy_start(address, BAD, &config, sizeof config, &proxy));
    REFUSED(STRUCT_SIZE, dive_proxy_start(address, NULL, &config, 8, &proxy));
    config.via = "127.0.0.1";
    REFUSED(CONFIG, dive_start("lobby", &config, sizeof config, &member));

    config.via = address;
    OK(dive_start("lobby", &config, sizeof config, &member));
    OK(dive_start(ticket, &config, sizeof config, &stranger));
    for (turns = 0; status != DIVE_PROXY_ADMITTED || cause != DIVE_SILENCE_PROXY_REFUSED; turns++) {
        CHECK(turns < 5000);
        OK(dive_proxy_poll(proxy, DIVE_MILLISECOND, NULL));
        OK(dive_poll(member, 0, NULL));
        OK(dive_poll(stranger, 0, NULL));
        OK(dive_get_named_proxy(member, 0, &status, text, sizeof text, NULL));
        OK(dive_get_silence(stranger, &cause, NULL));
    }
    OK(dive_get_proxy_address(member, text, sizeof text, NULL));
    CHECK(strcmp(text, address) == 0);
    OK(dive_proxy_get_caller_address(proxy, 0, text, sizeof text, NULL));
    CHECK(strncmp(text, "127.0.0.1:", 10) == 0);
    OK(dive_proxy_get_socket_counters(proxy, &counters, sizeof counters));
    CHECK(counters.sends > 0);
    OK(dive_proxy_waker_new(proxy, &waker));
    OK(dive_wake(waker));
    OK(dive_proxy_poll(proxy, DIVE_FOREVER, &status));
    CHECK(status == DIVE_POLL_WOKEN);
    dive_waker_free(waker);
    OK(dive_master_token(text, sizeof text, NULL));
    CHECK(strlen(text) == strlen("dive-token:") + 32);

    refuse_text(DIVE_ERROR_NULL, NULL, NULL, sizeof text);
    refuse_text(DIVE_ERROR_SHORT_BUFFER, proxy, member, 0);
    refuse_machine(DIVE_ERROR_WRONG_LEVEL, proxy);
    REFUSED(NO_PROXY, dive_get_named_proxy(member, 1, &status, text, sizeof text, NULL));
    REFUSED(WRONG_LEVEL, dive_proxy_poll(machine, 0, NULL));
    REFUSED(NULL, dive_proxy_poll(NULL, 0, NULL));
    REFUSED(NULL, dive_proxy_waker_new(proxy, NULL));
    OK(dive_proxy_check_capture(proxy));
    REFUSED(NULL, dive_proxy_check_capture(NULL));
    REFUSED(NULL, dive_proxy_get_socket_counters(NULL, &counters, sizeof counters));
    REFUSED(STRUCT_SIZE, dive_proxy_get_socket_counters(proxy, &counters, 8));
    REFUSED(NULL, dive_master_token(NULL, 9, NULL));
    REFUSED(SHORT_BUFFER, dive_master_token(text, 9, NULL));
    dive_free(member);
    dive_free(stranger);
    dive_proxy_free(proxy);
}
#endif

int main(void) {
    dive_proxy *machine;
    test_tickets();
    refuse_ticket(DIVE_ERROR_NULL, NULL, sizeof text);
    refuse_ticket(DIVE_ERROR_UTF8, BAD, sizeof text);
    refuse_ticket(DIVE_ERROR_SHORT_BUFFER, ticket, 0);
    refuse_machine(DIVE_ERROR_NULL, NULL);
    machine = test_two_clients_meet_through_memory();
    test_bad_starts();
#ifndef DIVE_NO_HOST
    test_hosts(machine);
#endif
    dive_proxy_free(machine);
    return 0;
}
