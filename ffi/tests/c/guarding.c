/* A guarded entity between two users' peers, in memory, and bad input. */

#include "check.h"

#define REFUSED(error, call) EXPECT(DIVE_ERROR_##error, call)
#define SAME(a, b) (memcmp(&(a), &(b), sizeof(dive_identity)) == 0)

/* The first test vector of RFC 8032. */
static const uint8_t secret[DIVE_IDENTITY_SECRET_SIZE] = {
    0x9d, 0x61, 0xb1, 0x9d, 0xef, 0xfd, 0x5a, 0x60, 0xba, 0x84, 0x4a, 0xf4, 0x92, 0xec, 0x2c, 0xc4,
    0x44, 0x49, 0xc5, 0x69, 0x7b, 0x32, 0x69, 0x19, 0x70, 0x3b, 0xac, 0x03, 0x1c, 0xae, 0x7f, 0x60};
static const char public_key[] = "d75a980182b10ab7d54bfed3c964073a0ee172f3daa62325af021a68f707511a";
static const uint8_t other_secret[DIVE_IDENTITY_SECRET_SIZE] = {1};
static const uint8_t blank[DIVE_IDENTITY_SECRET_SIZE] = {0};
static const dive_id stale = {7, 7, 7};
static dive_peer *owner, *guest;
static dive_identity mine, theirs, found;
static dive_id door;
static uint64_t now;

static void carry(dive_peer *from, dive_peer *to) {
    static uint8_t buffer[DIVE_MAX_DATAGRAM];
    dive_address address = {{0}};
    dive_datagram sent;
    address.bytes[0] = from == owner ? 1 : 2;
    for (;;) {
        OK(dive_transmit(from, now, buffer, sizeof buffer, &sent));
        if (sent.len == 0) return;
        OK(dive_receive(to, now, &address, buffer, sent.len));
    }
}

static void run_for(int milliseconds) {
    for (; milliseconds > 0; milliseconds--, now += DIVE_MILLISECOND) {
        carry(owner, guest);
        carry(guest, owner);
    }
}

static void test_identities(void) {
    char text[DIVE_IDENTITY_TEXT_SIZE];
    REFUSED(NO_IDENTITY, dive_get_identity(owner, &mine));
    REFUSED(NO_IDENTITY, dive_create_guarded(owner, dive_root(), "door", &door));
    OK(dive_set_identity(owner, secret, sizeof secret));
    OK(dive_get_identity(owner, &mine));
    OK(dive_identity_format(&mine, text, sizeof text, NULL));
    CHECK(strcmp(text, public_key) == 0);
    OK(dive_identity_parse(text, &found));
    CHECK(SAME(found, mine));

    REFUSED(NULL, dive_set_identity(owner, NULL, sizeof secret));
    REFUSED(RANGE, dive_set_identity(owner, secret, sizeof secret - 1));
    REFUSED(SEED, dive_set_identity(owner, blank, sizeof blank));
    REFUSED(NULL, dive_get_identity(owner, NULL));
    REFUSED(NULL, dive_identity_format(NULL, text, sizeof text, NULL));
    REFUSED(SHORT_BUFFER, dive_identity_format(&mine, text, sizeof text - 1, NULL));
    REFUSED(NULL, dive_identity_parse(NULL, &found));
    REFUSED(UTF8, dive_identity_parse("\xff", &found));
    REFUSED(MALFORMED_IDENTITY, dive_identity_parse(public_key + 1, &found));
}

static void test_only_the_owner_writes(void) {
    dive_bool may;
    OK(dive_create_guarded(owner, dive_root(), "door", &door));
    OK(dive_set_position(owner, door, 1, 2, 3));
    CHECK(dive_id_is_guarded(door) && !dive_id_is_guarded(dive_root()));
    run_for(50);
    OK(dive_get_guardian(guest, door, &found));
    CHECK(SAME(found, mine));
    OK(dive_may_write(guest, door, &may));
    CHECK(!may);
    REFUSED(GUARDED, dive_set_position(guest, door, 0, 0, 0));
    REFUSED(GUARDED, dive_destroy(guest, door));
    REFUSED(GUARDED, dive_own(guest, door));

    REFUSED(NO_IDENTITY, dive_get_guardian(guest, dive_root(), &found));
    REFUSED(NULL, dive_get_guardian(guest, door, NULL));
    REFUSED(NO_SUCH_ENTITY, dive_get_guardian(guest, stale, &found));
    REFUSED(NULL, dive_create_guarded(owner, door, NULL, NULL));
    REFUSED(UTF8, dive_create_guarded(owner, door, "\xff", NULL));
    REFUSED(NO_SUCH_ENTITY, dive_create_guarded(owner, stale, "a", NULL));
}

static void knock(void) {
    dive_message message;
    memset(&message, 0, sizeof message);
    message.to = door;
    message.method = "open";
    OK(dive_send(guest, &message, sizeof message, NULL));
    run_for(100);
    OK(dive_next_message(owner, &message, sizeof message));
    found = message.identity;
}

static void test_a_message_names_its_sender(void) {
    knock();
    CHECK(memcmp(found.bytes, blank, sizeof blank) == 0);
    OK(dive_set_identity(guest, other_secret, sizeof other_secret));
    OK(dive_get_identity(guest, &theirs));
    knock();
    CHECK(SAME(found, theirs) && !SAME(found, mine));
}

int main(void) {
    owner = new_peer(TICKET, NULL, 1);
    guest = new_peer(TICKET, NULL, 2);
    test_identities();
    REFUSED(JOINING, dive_create_guarded(owner, dive_root(), "door", &door));
    run_for(4000);
    test_only_the_owner_writes();
    test_a_message_names_its_sender();
    OK(dive_destroy(owner, door));
    run_for(50);
    REFUSED(NO_SUCH_ENTITY, dive_get_guardian(guest, door, &found));
    dive_free(owner);
    dive_free(guest);
    return 0;
}
