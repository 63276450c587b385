/*
 * libdive: shared 3D worlds with no server.
 *
 * A world is a tree of entities, each with a pose, types and properties. Every peer holds a
 * replica. A write shows there at once, and reaches the other peers by UDP multicast.
 *
 *   dive_peer *peer;
 *   dive_id ball;
 *   if (dive_join("lobby", &peer) != DIVE_OK) return puts(dive_last_error());
 *   dive_ensure_path(peer, "/room/ball", &ball);
 *   dive_set_position(peer, ball, 0, 1.5, 0);
 *   dive_leave(peer, 2 * DIVE_SECOND);
 *
 * A peer is made and driven at one of two levels: the host level, where the library does the I/O,
 * or the sans-IO level, where you do. Every other function serves both. A device with no heap
 * is not a peer but a tracker, which has chapters of its own at the end.
 *
 * CONVENTIONS
 *
 * Results.  A function that can fail returns a dive_result. On failure it has written no output
 *   and changed nothing, unless it says otherwise. Nothing unwinds into your code. Running out of
 *   memory aborts the process; a peer's memory budget is there to prevent that. dive_result_text
 *   and dive_last_error put a failure into words.
 *
 * Pointers.  NULL gives DIVE_ERROR_NULL, unless it is said to be allowed or is an array of length
 *   zero. Any other pointer must be valid, and an output must not overlap another argument. The
 *   library keeps no pointer of yours after a call, but for a listener's callback and user data,
 *   a tracker's storage and names, and the storage of its mailbox, uplink or decoder. You free
 *   nothing of its own but handles.
 *
 * Strings.  They are UTF-8 and end with a NUL.
 *
 * Buffers.  An answer of varying length takes `buffer, capacity, len`, counted in elements. If it
 *   does not fit, the result is DIVE_ERROR_SHORT_BUFFER. With a NULL buffer and a capacity of zero,
 *   the call only sets `len`; otherwise `len` may be NULL. A string's `len` leaves out its NUL, so
 *   it needs a capacity of `len + 1`.
 *
 * Lists of names.  They are strings end to end, closed by an empty one, whose NUL `len` leaves out:
 *     for (name = names; *name; name += strlen(name) + 1) puts(name);
 *
 * Growable structs.  Later versions may add members at the end, so you pass the struct's sizeof
 *   beside it, and programs and libraries of different ages work together. Other structs never
 *   change.
 *
 * Time.  Every time and duration is in microseconds, but for a tracker's ticks.
 *
 * THREADS
 *
 * The library installs no signal handler. It starts threads only for a relay, a store, an
 * announcement, a site's connection, following a gateway or a link, and looking up a host's name.
 *
 * A peer may move between threads, but only one may use it at a time, even to read; another can
 * interrupt its wait with dive_wake. Callbacks run only within dive_dispatch, on its thread, with
 * no lock held. Different peers are independent, and functions that take no handle may be called
 * from any thread. Call nothing from a signal handler, and do not use a peer on both sides of a
 * fork.
 *
 * BUILDING
 *
 *   cc app.c $(pkg-config --cflags --libs dive)
 *
 * Define DIVE_NO_HOST for a library that was built without the host level.
 *
 * This file is generated from ffi/src: see docs/testing.md. Licence: MIT OR Apache-2.0.
 */

#ifndef DIVE_H
#define DIVE_H

#include <stddef.h>
#include <stdint.h>

#define DIVE_VERSION "0.1.0"

#define DIVE_MILLISECOND ((uint64_t)1000)
#define DIVE_SECOND ((uint64_t)1000000)
/* A timeout that never passes. */
#define DIVE_FOREVER (~(uint64_t)0)

#ifdef __cplusplus
extern "C" {
#endif

/* ================================================================================================
 * Results
 * ================================================================================================
 */

/* `DIVE_OK`, or why a call failed. The numbers never change; later versions add more. */
typedef int32_t dive_result;

/* Zero is false, and anything else is true. The library writes 0 or 1. */
typedef int32_t dive_bool;

/* Success. */
#define DIVE_OK 0

/* A pointer that is needed is NULL. */
#define DIVE_ERROR_NULL 1

/* A buffer is too small. */
#define DIVE_ERROR_SHORT_BUFFER 2

/* A string is not UTF-8. */
#define DIVE_ERROR_UTF8 3

/* A number is out of its range. */
#define DIVE_ERROR_RANGE 4

/* The size given with a struct is too small, or members unknown to this version are set. */
#define DIVE_ERROR_STRUCT_SIZE 5

/* The function belongs to the other level. */
#define DIVE_ERROR_WRONG_LEVEL 6

/* The library has a bug. The peer can now only be freed. */
#define DIVE_ERROR_INTERNAL 7

/* The id is stale, or nothing is at the path. */
#define DIVE_ERROR_NO_SUCH_ENTITY 100

/* The entity has no property with this key. */
#define DIVE_ERROR_NO_SUCH_PROPERTY 101

/* The property holds another kind of value. */
#define DIVE_ERROR_WRONG_KIND 102

/* The root and /lost+found do not allow this. */
#define DIVE_ERROR_BUILT_IN 103

/* The move would put an entity under itself. */
#define DIVE_ERROR_CYCLE 104

/* A name, key or type is not allowed. */
#define DIVE_ERROR_NAME 105

/* A number is NaN or infinite. */
#define DIVE_ERROR_NOT_FINITE 106

/* A rotation is all zeros. */
#define DIVE_ERROR_ZERO_QUATERNION 107

/* A value is past 64 MiB. */
#define DIVE_ERROR_VALUE_TOO_LARGE 108

/* A value is nested past 32 levels. */
#define DIVE_ERROR_TOO_DEEP 109

/* A `dive_value` has an unknown kind, or a map's keys are not distinct texts. */
#define DIVE_ERROR_MALFORMED_VALUE 110

/* The write would take its transaction past 1 MiB. */
#define DIVE_ERROR_TRANSACTION_TOO_LARGE 111

/* No transaction is open. */
#define DIVE_ERROR_NO_TRANSACTION 112

/* The peer's memory budget is used up. */
#define DIVE_ERROR_OVER_BUDGET 113

/* The text is not an id. */
#define DIVE_ERROR_MALFORMED_ID 114

/* That needs a group that this peer has not joined, or is still fetching. */
#define DIVE_ERROR_NOT_JOINED 115

/* The entity is another peer's ephemeral one. */
#define DIVE_ERROR_NOT_OWNER 116

/* A lasting entity would be under an ephemeral one. */
#define DIVE_ERROR_EPHEMERAL_PARENT 117

/* The entity carries no group, or one without bounds. */
#define DIVE_ERROR_NO_BOUNDS 118

/* The listener was removed, or never added to this peer. */
#define DIVE_ERROR_NO_SUCH_LISTENER 119

/* Events cannot be taken from a peer that has listeners. */
#define DIVE_ERROR_LISTENING 120

/* A callback called `dive_dispatch` on its own peer. */
#define DIVE_ERROR_DISPATCHING 121

/* A callback freed the peer. */
#define DIVE_ERROR_FREED 122

/* Another peer has grabbed the entity, or one that would be destroyed with it. */
#define DIVE_ERROR_HELD 150

/* The peer holds 1,024 entities already. */
#define DIVE_ERROR_TOO_MANY_GRABS 151

/* Too many of the peer's messages are under way. Poll, and try again. */
#define DIVE_ERROR_BACKLOG 152

/* A message is past 16 MiB. */
#define DIVE_ERROR_MESSAGE_TOO_LARGE 153

/* No message, or no outcome of one, is waiting. */
#define DIVE_ERROR_NO_MESSAGE 154

/* The entity has no such link. */
#define DIVE_ERROR_NO_SUCH_LINK 170

/* A URL is malformed, or holds a secret. */
#define DIVE_ERROR_URL 171

/* The link, or a link on the path, leads to another site. */
#define DIVE_ERROR_REMOTE 172

/* A type's definition is malformed. */
#define DIVE_ERROR_DEFINITION 173

/* The type has no definition. */
#define DIVE_ERROR_NO_DEFINITION 174

/* The type's definition is built in, and cannot be changed. */
#define DIVE_ERROR_BUILT_IN_TYPE 175

/* The channels of an animation are malformed. */
#define DIVE_ERROR_ANIMATION 187

/* The entity is guarded, and the peer does not have its guardian's identity. */
#define DIVE_ERROR_GUARDED 190

/* The peer has no identity, or the entity has no owner. */
#define DIVE_ERROR_NO_IDENTITY 191

/* A text is not an identity. */
#define DIVE_ERROR_MALFORMED_IDENTITY 192

/* A ticket or a world's name is malformed. */
#define DIVE_ERROR_TICKET 200

/* A member of `dive_config` is out of its range. */
#define DIVE_ERROR_CONFIG 201

/* The entropy or device id is plainly not unique. */
#define DIVE_ERROR_SEED 202

/* The peer or tracker does not have the world's time yet. */
#define DIVE_ERROR_JOINING 203

/* The text of a token file is malformed, or has no token. */
#define DIVE_ERROR_TOKENS 204

/* There is no such proxy, or none is in use. */
#define DIVE_ERROR_NO_PROXY 205

/* An entry for a name server is malformed, or holds a secret. */
#define DIVE_ERROR_ENTRY 206

/* A site is down, or is none, or links lead through too many. */
#define DIVE_ERROR_SITE_UNREACHABLE 260

/* The site's certificate or the client's is not accepted: `dive_last_error` says which, and why. */
#define DIVE_ERROR_CERTIFICATE 261

/* The site has no such world, is full, or was shown neither a certificate nor a ticket. */
#define DIVE_ERROR_SITE_REFUSED 262

/* The world has another key now, and this peer cannot go on with it. */
#define DIVE_ERROR_KEY_CHANGED 263

/* The entity is no sound gateway, or the ticket is for another world than it leads to. */
#define DIVE_ERROR_GATEWAY 220

/* The gateway leads to an open world, and that was not allowed. */
#define DIVE_ERROR_OPEN_WORLD 221

/* A gateway's property would hold a ticket or a token. */
#define DIVE_ERROR_SECRET 222

/* A recording or its convention is malformed, or there is too little or too much to record. */
#define DIVE_ERROR_RECORDING 223

/* The network interface is missing or unusable. */
#define DIVE_ERROR_INTERFACE 300

/* A file, such as a ticket's or the user key, is missing, unreadable, damaged or in the way. */
#define DIVE_ERROR_FILE 301

/* A system call failed. */
#define DIVE_ERROR_SYSTEM 302

/* No other peer was heard in time. */
#define DIVE_ERROR_NOBODY_ANSWERED 303

/* Only part of the world has arrived. */
#define DIVE_ERROR_INCOMPLETE 304

/* No other peer is known to hold the last writes. */
#define DIVE_ERROR_UNCONFIRMED 305

/* The system refuses to listen to some light-weight groups. The peer works, and keeps asking. */
#define DIVE_ERROR_MEMBERSHIPS 306

/* No store is known to have the writes on disk. */
#define DIVE_ERROR_NOT_STORED 350

/* Another peer has the store open. */
#define DIVE_ERROR_STORE_IN_USE 351

/* The store keeps a world of another name, or under another key. */
#define DIVE_ERROR_STORE_MISMATCH 352

/* The store was made by a newer version. */
#define DIVE_ERROR_STORE_FORMAT 353

/* A file of the store is missing, cut short or altered. */
#define DIVE_ERROR_STORE_DAMAGED 354

/* The store's disk is full. */
#define DIVE_ERROR_DISK_FULL 355

/* A tracker's tick rate is out of range. */
#define DIVE_ERROR_TICK_RATE 400

/* The ticket is sealed, and the library was built without a cipher. */
#define DIVE_ERROR_NO_SEALING 401

/* The tracker has as many entities, or properties and types, as it has room for. */
#define DIVE_ERROR_FULL 402

/* A key is over 32 bytes, or one entity's path and keys do not fit a datagram. */
#define DIVE_ERROR_TOO_LONG 403

/* The tracker never gave out this handle, or does not follow the property that is read. */
#define DIVE_ERROR_NO_SUCH_HANDLE 404

/* A value is a list or a map, or text or bytes that are too long for a tracker. */
#define DIVE_ERROR_NOT_SCALAR 405

/* The tracker has not been given a ticket. */
#define DIVE_ERROR_NO_WORLD 406

/* A scene's file cannot be read, fetched or written. */
#define DIVE_ERROR_SCENE_FILE 500

/* A scene names a file outside its folder, or on another server. */
#define DIVE_ERROR_SCENE_OUTSIDE 501

/* Downloading a scene took too long. */
#define DIVE_ERROR_SCENE_TIMED_OUT 502

/* A scene, or a part of it, is past a limit on size. */
#define DIVE_ERROR_SCENE_TOO_LARGE 503

/* A scene is malformed, or its format is not supported. */
#define DIVE_ERROR_SCENE_INVALID 504

/* Another file of the same name has been loaded at that place. */
#define DIVE_ERROR_SCENE_OCCUPIED 505

/* A stream's payload type, encoding, clock rate or parameters are not allowed. */
#define DIVE_ERROR_STREAM_FORMAT 550

/* No packet is waiting, or none has come from that stream lately. */
#define DIVE_ERROR_NO_PACKET 551

/* A sentence for any result. It is never NULL and lasts for ever. */
const char *dive_result_text(dive_result result);

/* ================================================================================================
 * The version
 * ================================================================================================
 */

/* The version of the library that is running, such as "0.1.0". It lasts for ever. `DIVE_VERSION`
 * is that of the header. */
const char *dive_version(void);

/* ================================================================================================
 * Datagrams
 *
 * What passes between the library and a network that you drive yourself.
 * ================================================================================================
 */

/* No datagram is larger. */
#define DIVE_MAX_DATAGRAM 1200

/* How many random bytes a peer or a tracker needs. */
#define DIVE_ENTROPY_SIZE 32

/* Where a datagram came from, in any form that suits your network. The library only compares
 * addresses and hands them back, so clear the bytes that you do not use. */
typedef struct {
  /* There is room for an IPv6 address with its port and scope. */
  uint8_t bytes[24];
} dive_address;

/* A datagram to send. */
typedef struct {
  /* How many bytes of the buffer it takes. Zero means that there is nothing to send. */
  uint32_t len;
  /* Whether it goes to the channel of `group`, and not to `address`. */
  dive_bool multicast;
  /* See `dive_ticket_channel` and `dive_tracker_get_channel`. */
  uint64_t group;
  /* An address that you gave with a datagram that arrived. */
  dive_address address;
} dive_datagram;

/* Where the members of a group listen, by UDP multicast. */
typedef struct {
  /* In network byte order. */
  uint8_t ipv4[4];
  /* In network byte order, with the scope of one link. To cross routers, every peer sets
   * `ipv6[1]` to 0x15, which is the scope of a site. */
  uint8_t ipv6[16];
  /* In this machine's byte order. */
  uint16_t port;
} dive_channel;

/* ================================================================================================
 * Settings
 * ================================================================================================
 */

/* What can be chosen about a peer. Growable. Zero or NULL is the default of every member, so
 * clear it with memset and set what you need. A NULL `dive_config` means all the defaults. */
typedef struct {
  /* The most memory that the peer may take, in bytes: 1 GiB by default, and at least 1 MiB. */
  uint64_t memory_budget;
  /* The most that it sends, in bytes a second: 1 GB by default, and at least 10 kB. */
  uint64_t max_rate;
  /* How long it looks for other peers before starting the world: a second by default. */
  uint64_t patience;
  /* The size of its largest datagram, from 640 bytes to the default of 1,200. */
  uint32_t max_datagram;
  /* It is only passing through: nobody catches up from it or takes its word for a flush. */
  dive_bool visitor;
  /* Host level: a world's name means the open world, which anyone can read and write. */
  dive_bool open;
  /* Host level: use IPv6. Peers meet only those on the same IP version. */
  dive_bool ipv6;
  /* Host level: how far multicast travels. The default of 1 is the local link, and each one
   * more, up to 255, crosses a router. */
  uint32_t hops;
  /* Host level: use no multicast, but the test relay on this port of 127.0.0.1. */
  uint32_t relay_port;
  /* Host level: the name or address of the network interface. By default the best is chosen. */
  const char *interface_name;
  /* It joins only the light-weight groups that it asks for, and not every one that it hears of. */
  dive_bool only_chosen_groups;
  /* It uses only its proxies, and never multicasts. */
  dive_bool no_multicast;
  /* Host level: use only these proxies, and no multicast: "HOST:PORT", or several with commas
   * between. By default the ticket's proxies are used beside multicast. */
  const char *via;
  /* Sans-IO level: the addresses of its proxies, of which the first that answers is used. */
  const dive_address *proxies;
  /* How many those are. */
  size_t proxy_count;
  /* For a proxy: how many clients and links it admits, 4,096 by default. */
  uint32_t max_clients;
  /* For a proxy: it also admits clients that have no token, which makes an open relay. */
  dive_bool admit_anyone;
  /* Host level: name servers, each "HOST:PORT" or "multicast", with commas between. With any,
   * and without `via`, `dive_start` waits for their answer and uses the proxies in it. */
  const char *names;
  /* Host level: write every datagram to this pcap file, which only its owner can read. An
   * earlier capture there is replaced, and any other file is refused. */
  const char *pcap;
  /* Host level: the directory in which to keep the world. It is made if need be. */
  const char *store;
} dive_config;

/* ================================================================================================
 * Peers
 * ================================================================================================
 */

/* A member of a world, with its replica. Either level makes one. */
typedef struct dive_peer dive_peer;

/* Frees a peer at once, as a crash would: writes that were not sent are lost. To keep them, use
 * `dive_leave` instead (host level) or `dive_begin_leave` first (sans-IO). NULL does nothing. */
void dive_free(dive_peer *peer);

/* ================================================================================================
 * How a peer stands
 * ================================================================================================
 */

/* Status: looking for other peers. */
#define DIVE_STATUS_JOINING 1

/* Status: fetching the world from one of them. */
#define DIVE_STATUS_CATCHING_UP 2

/* Status: holds the whole world, and follows its changes. */
#define DIVE_STATUS_CAUGHT_UP 3

/* Status: nobody answered, so this peer started the world. */
#define DIVE_STATUS_FIRST 4

/* Status: everyone who had the whole world left before it was fetched. */
#define DIVE_STATUS_INCOMPLETE 5

/* Status: the world does not fit the memory budget, so some of it is missing. */
#define DIVE_STATUS_OVER_BUDGET 6

/* Flush status: under way. */
#define DIVE_FLUSH_PENDING 1

/* Flush status: a peer that is staying holds every write made before it, or there were none. */
#define DIVE_FLUSH_CONFIRMED 2

/* Flush status: nobody said so in time. The writes spread when this peer meets others. */
#define DIVE_FLUSH_UNANSWERED 3

/* Flush status, only on leaving: this peer's own writes were confirmed, but nobody took over what
 * it holds for others, so the world or one of its groups may end with it. */
#define DIVE_FLUSH_STRANDED 4

/* How much of the world the peer holds: a `DIVE_STATUS_` constant. */
dive_result dive_get_status(const dive_peer *peer, uint32_t *status);

/* Asks for a peer that is staying to confirm that it holds every write so far, and returns at
 * once. `timeout` counts the wait for an answer, and not the time that the writes take to send. */
dive_result dive_begin_flush(dive_peer *peer, uint64_t timeout);

/* How the latest flush stands: a `DIVE_FLUSH_` constant. */
dive_result dive_get_flush_status(const dive_peer *peer, uint32_t *status);

/* What the clock that the world's peers share reads now. It counts from the world's start. A host
 * looks at its own clock, and a sans-IO peer goes by the latest `now` that any function was given.
 * `DIVE_ERROR_JOINING` until the peer has met others or is first. */
dive_result dive_get_world_time(dive_peer *peer, uint64_t *time);

/* The rate that congestion control lets the peer send at present, in bytes a second. */
dive_result dive_get_rate(const dive_peer *peer, uint64_t *rate);

/* Whether any write has yet to be sent. A writer that can choose its pace may wait for this to
 * end, since a write that is replaced before it leaves is never seen. */
dive_result dive_has_unsent(const dive_peer *peer, dive_bool *unsent);

/* Whether a peer has said that the world's key has changed, so that this one needs a new ticket. A
 * host says so itself, with `DIVE_ERROR_KEY_CHANGED`. */
dive_result dive_is_key_retired(const dive_peer *peer, dive_bool *retired);

/* A number that grows whenever the replica changes. */
dive_result dive_get_revision(const dive_peer *peer, uint64_t *revision);

/* The peer's identity, which is new at every start. */
dive_result dive_get_incarnation(const dive_peer *peer, uint64_t *incarnation);

/* The ticket that lets another machine into this peer's world. It holds the key. */
dive_result dive_get_ticket(const dive_peer *peer, char *ticket, size_t capacity, size_t *len);

#ifndef DIVE_NO_HOST

/* ================================================================================================
 * The host level
 *
 * The library owns the sockets, the clock and the entropy. It has no thread for them: datagrams move
 * only during `dive_poll` and the other calls that wait, so poll at least a few times a second.
 * ================================================================================================
 */

/* `dive_poll` returned because there are new events, messages or outcomes of messages, or a
 * status or the interface changed. */
#define DIVE_POLL_CHANGED 1

/* `dive_poll` returned because of `dive_wake`. There may be changes as well. */
#define DIVE_POLL_WOKEN 2

/* `dive_poll` returned because its timeout passed. */
#define DIVE_POLL_TIMED_OUT 3

/* Interrupts a peer's `dive_poll` from another thread. */
typedef struct dive_waker dive_waker;

/* The cause of this thread's latest failure in any function, in more detail than
 * `dive_result_text`: which file, which interface, a wrong key. It is never NULL, holds no key or
 * control character, and lasts until the thread's next failure. */
const char *dive_last_error(void);

/* Enters a world with the default settings, and waits until the peer holds all of it or knows
 * that it is the first. `world` is one of:
 *
 *   "lobby"        this user's sealed world of that name; the first use makes the user key
 *   "dive:..."     a ticket, from `dive invite` or `dive_get_ticket`
 *   "@lobby.txt"   a file that holds a ticket
 *   "vop://..."    the world at a site, which is called first; the URL's path plays no part */
dive_result dive_join(const char *world, dive_peer **peer);

/* Like `dive_join`, but takes settings and returns once any store has been read. Follow it with
 * `dive_catch_up`, or poll and watch `dive_get_status`. */
dive_result dive_start(const char *world,
                       const dive_config *config,
                       size_t config_size,
                       dive_peer **peer);

/* Waits until the peer holds the world and every group in view, or knows that it is the first. */
dive_result dive_catch_up(dive_peer *peer, uint64_t timeout);

/* Sends and receives until something changes, `dive_wake` is called, or `timeout` passes. Zero
 * never blocks. Neither the peer's own writes, nor unread events, nor a signal cut the wait
 * short. `why` may be NULL, or gets a `DIVE_POLL_` constant. */
dive_result dive_poll(dive_peer *peer, uint64_t timeout, uint32_t *why);

/* Sends and receives for the whole of `duration`. Use it in place of sleeping. */
dive_result dive_run(dive_peer *peer, uint64_t duration);

/* For your own event loop: call `dive_poll` with a zero timeout whenever this file descriptor is
 * readable (level-triggered). It stays the same for the peer's life; do not read or close it.
 * `DIVE_ERROR_SYSTEM` where there are no descriptors, as on Windows. */
dive_result dive_get_descriptor(const dive_peer *peer, int32_t *descriptor);

/* For your own event loop: the longest that you may wait, from now, before calling `dive_poll`.
 * Ask again after every poll and write. It is at most a second. */
dive_result dive_get_timeout(const dive_peer *peer, uint64_t *timeout);

/* Waits until a peer that is staying holds every write so far, or fails with
 * `DIVE_ERROR_UNCONFIRMED`. `timeout` is as for `dive_begin_flush`. */
dive_result dive_flush(dive_peer *peer, uint64_t timeout);

/* Waits until a store has every write so far on disk, or fails with `DIVE_ERROR_NOT_STORED`. See
 * `dive_begin_flush_to_store`. */
dive_result dive_flush_to_store(dive_peer *peer, uint64_t timeout);

/* Catches up and flushes, each within `timeout`. Being alone is no error: `status`, which may be
 * NULL, gets `DIVE_FLUSH_CONFIRMED` or `DIVE_FLUSH_UNANSWERED`. */
dive_result dive_sync(dive_peer *peer, uint64_t timeout, uint32_t *status);

/* Flushes, leaves the world and frees the peer. `DIVE_ERROR_UNCONFIRMED` means that its last
 * writes may have gone with it. The peer is freed on every result but `DIVE_ERROR_WRONG_LEVEL`. */
dive_result dive_leave(dive_peer *peer, uint64_t timeout);

/* Like `dive_leave`, and frees the peer too. On success `status`, which may be NULL, gets
 * `DIVE_FLUSH_CONFIRMED` or `DIVE_FLUSH_STRANDED`. */
dive_result dive_leave_with_status(dive_peer *peer, uint64_t timeout, uint32_t *status);

/* Makes a waker for the peer. It may outlive the peer, and is freed with `dive_waker_free`. */
dive_result dive_waker_new(const dive_peer *peer, dive_waker **waker);

/* Makes the peer's current or next `dive_poll` return, and its descriptor readable. Any number of
 * threads may call this at once. */
dive_result dive_wake(const dive_waker *waker);

/* Frees a waker. NULL does nothing. */
void dive_waker_free(dive_waker *waker);

#endif /* DIVE_NO_HOST */

#ifndef DIVE_NO_HOST

/* ================================================================================================
 * A host's sockets
 * ================================================================================================
 */

/* Silence: nothing seems wrong, so no other peer is running. */
#define DIVE_SILENCE_EMPTY_WORLD 1

/* Silence: peers were heard, but differ in key, sealing or protocol version. */
#define DIVE_SILENCE_MISMATCH 2

/* Silence: the interface has gone. */
#define DIVE_SILENCE_INTERFACE_DOWN 3

/* Silence: the system refuses to send, as it does behind a local firewall. */
#define DIVE_SILENCE_CANNOT_SEND 4

/* Silence: none of the proxies that `via` or the ticket name answers. */
#define DIVE_SILENCE_PROXY_SILENT 5

/* Silence: none of them admits the peer, and one refuses it. */
#define DIVE_SILENCE_PROXY_REFUSED 6

/* Only from a checkup: the interface cannot be used, or the world is on another. */
#define DIVE_SILENCE_WRONG_INTERFACE 7

/* Only from a checkup: the system has no route for multicast. */
#define DIVE_SILENCE_NO_MULTICAST_ROUTE 8

/* Only from a checkup: a peer's multicast does not arrive here. */
#define DIVE_SILENCE_MULTICAST_IN_BLOCKED 9

/* Only from a checkup: multicast from here does not reach a peer. */
#define DIVE_SILENCE_MULTICAST_OUT_BLOCKED 10

/* Only from a checkup: multicast passes, and unicast does not. */
#define DIVE_SILENCE_UNICAST_BLOCKED 11

/* Only from a checkup: the interface cannot send the largest datagrams. */
#define DIVE_SILENCE_INTERFACE_MTU 12

/* Only from a checkup: the path to a peer loses them. */
#define DIVE_SILENCE_PATH_MTU 13

/* Only from a checkup: the system grants receive buffers that a burst overflows. */
#define DIVE_SILENCE_SMALL_BUFFERS 14

/* What has happened at a host's sockets. Growable. */
typedef struct {
  /* Successful system calls to send, each with one or more datagrams. */
  uint64_t sends;
  /* Times that sending paused for a full buffer. Nothing is lost by this. */
  uint64_t stalls;
  /* Datagrams that the system refused to send. */
  uint64_t refused;
  /* Datagrams dropped for reaching the shared port by unicast, over another interface, or just
   * before their group was left; or the port for proxies from anyone else. */
  uint64_t strays;
  /* Times that the sockets were made again because the interface changed. */
  uint64_t rejoins;
  /* Addresses of light-weight groups that are needed now and not heard, because the system
   * refuses them or the interface is away. */
  uint64_t unjoined;
} dive_socket_counters;

/* The name of the interface in use. `DIVE_ERROR_INTERFACE` while it is away, through a relay,
 * or with only proxies. */
dive_result dive_get_interface(const dive_peer *peer, char *name, size_t capacity, size_t *len);

/* The system's number for that interface, which changes when it is made again. */
dive_result dive_get_interface_index(const dive_peer *peer, uint32_t *index);

/* One of that interface's addresses, as text. */
dive_result dive_get_interface_address(const dive_peer *peer,
                                       char *address,
                                       size_t capacity,
                                       size_t *len);

/* The address and port that the peer sends from, as text. `DIVE_ERROR_INTERFACE` while its
 * interface is away. */
dive_result dive_get_local_address(const dive_peer *peer,
                                   char *address,
                                   size_t capacity,
                                   size_t *len);

/* One of the proxies that `via` or the ticket name, counting from 0. `status` gets a `DIVE_PROXY_`
 * constant. `DIVE_ERROR_NO_PROXY` past the last. */
dive_result dive_get_named_proxy(const dive_peer *peer,
                                 size_t index,
                                 uint32_t *status,
                                 char *name,
                                 size_t capacity,
                                 size_t *len);

/* The address of the proxy in use, as text, or `DIVE_ERROR_NO_PROXY`. */
dive_result dive_get_proxy_address(const dive_peer *peer,
                                   char *address,
                                   size_t capacity,
                                   size_t *len);

/* A sentence with the likeliest reason that nobody has answered, such as a wrong key, for a
 * program that expected company and finds `DIVE_STATUS_FIRST`. */
dive_result dive_diagnose(const dive_peer *peer, char *text, size_t capacity, size_t *len);

/* The same as a `DIVE_SILENCE_` constant. `reason` may be NULL. It is written only with
 * `DIVE_SILENCE_MISMATCH`, and gets a `DIVE_DROP_` constant. */
dive_result dive_get_silence(const dive_peer *peer, uint32_t *cause, uint32_t *reason);

/* `DIVE_ERROR_FILE` if writing the `pcap` file has stopped, as on a full disk, and
 * `dive_last_error` then says why. Nothing else stops with it. */
dive_result dive_check_capture(const dive_peer *peer);

/* Totals for the host's sockets since it started. */
dive_result dive_get_socket_counters(const dive_peer *peer,
                                     dive_socket_counters *counters,
                                     size_t counters_size);

#endif /* DIVE_NO_HOST */

#ifndef DIVE_NO_HOST

/* ================================================================================================
 * Checkups
 *
 * What `dive doctor` does: finding what keeps this machine from a world, and the fix.
 * ================================================================================================
 */

/* The outcome of `dive_checkup_run`. */
typedef struct dive_checkup dive_checkup;

/* A checkup in brief. Growable. */
typedef struct {
  /* How many findings there are. */
  uint32_t findings;
  /* How many of them, from the first, are faults. With none the way is healthy. */
  uint32_t faults;
  /* How many other peers were heard. */
  uint64_t peers;
  /* The longest round trip to any of them, or 0 if none answered. */
  uint64_t round_trip;
} dive_checkup_summary;

/* One thing that is wrong. Its strings are never NULL, and last as long as the checkup. Growable. */
typedef struct {
  /* A short, stable name for the cause: "wrong-key". */
  const char *name;
  /* The cause as a sentence, with its particulars. */
  const char *problem;
  /* What to do, in words. */
  const char *fix;
  /* A shell command that does it, as root on Linux, or else empty. */
  const char *command;
  /* Options of the `dive` command that do it instead, or else empty. */
  const char *options;
  /* A `DIVE_SILENCE_` constant. */
  uint32_t cause;
  /* With `DIVE_SILENCE_MISMATCH`, a `DIVE_DROP_` constant. */
  uint32_t reason;
  /* False for a warning: the world can be used all the same. */
  dive_bool is_fault;
  /* Zero. */
  uint32_t reserved;
} dive_finding;

/* Examines the way that `dive_start` would take to `world`, which takes three seconds and writes
 * nothing there. With a NULL `world` it examines only this machine and the proxies in `via`.
 * Whatever it finds is no error. Free the checkup with `dive_checkup_free`. */
dive_result dive_checkup_run(const char *world,
                             const dive_config *config,
                             size_t config_size,
                             dive_checkup **checkup);

/* How much was found. */
dive_result dive_checkup_get_summary(const dive_checkup *checkup,
                                     dive_checkup_summary *summary,
                                     size_t summary_size);

/* One finding, counting from 0. `DIVE_ERROR_RANGE` past the last. */
dive_result dive_checkup_get_finding(const dive_checkup *checkup,
                                     size_t index,
                                     dive_finding *finding,
                                     size_t finding_size);

/* The name of the interface that a peer would use, or an empty string. */
dive_result dive_checkup_get_interface(const dive_checkup *checkup,
                                       char *name,
                                       size_t capacity,
                                       size_t *len);

/* Frees a checkup. NULL does nothing. */
void dive_checkup_free(dive_checkup *checkup);

#endif /* DIVE_NO_HOST */

/* ================================================================================================
 * The sans-IO level
 *
 * You own the sockets, the clock and the entropy, and the same calls always give the same bytes.
 * `now` is a reading of any monotonic clock. The loop is:
 *
 *   1. call `dive_transmit` and send what it gives, until it gives nothing, and after each call
 *      act on all that `dive_next_subscription` gives, before you send;
 *   2. wait for a datagram, or until `dive_get_deadline`;
 *   3. hand each datagram to `dive_receive`;
 *   4. read events, and write.
 *
 * Listen on the world's `dive_channel`, and send from a second socket with a port of its own, at
 * which replies arrive. That lets several peers share a machine.
 * ================================================================================================
 */

/* Subscription: there is no change. */
#define DIVE_SUBSCRIPTION_NONE 0

/* Subscription: start listening to the group. */
#define DIVE_SUBSCRIPTION_JOIN 1

/* Subscription: stop listening to it. */
#define DIVE_SUBSCRIPTION_LEAVE 2

/* A change in the groups whose datagrams a peer needs. */
typedef struct {
  /* See `dive_ticket_channel`. */
  uint64_t group;
  /* A `DIVE_SUBSCRIPTION_` constant. */
  uint32_t kind;
} dive_subscription;

/* Starts a peer in the world of `ticket`. `entropy` is at least `DIVE_ENTROPY_SIZE` fresh random
 * bytes. Secrecy rests on them: never start two peers from the same. */
dive_result dive_new(const char *ticket,
                     const dive_config *config,
                     size_t config_size,
                     const uint8_t *entropy,
                     size_t entropy_len,
                     uint64_t now,
                     dive_peer **peer);

/* Like `dive_new`, for a device with no entropy. It needs an id that no other device has, such as
 * a chip's serial number, and a count that you raise and store before every start. */
dive_result dive_new_on_device(const char *ticket,
                               const dive_config *config,
                               size_t config_size,
                               const uint8_t *device_id,
                               size_t device_id_len,
                               uint64_t boot_count,
                               uint64_t now,
                               dive_peer **peer);

/* Runs the timers, and writes the next datagram to `buffer`, whose capacity must be at least
 * `DIVE_MAX_DATAGRAM`. Call it until `datagram->len` is zero after receiving, after writing, and
 * at the deadline. */
dive_result dive_transmit(dive_peer *peer,
                          uint64_t now,
                          uint8_t *buffer,
                          size_t capacity,
                          dive_datagram *datagram);

/* The next change in what to listen to, besides the world's own group. Several groups can share a
 * channel, so count them before you leave one. */
dive_result dive_next_subscription(dive_peer *peer, dive_subscription *subscription);

/* Takes in a datagram, and decrypts it in place. One that is of no use is no error: it is dropped
 * and counted, as `dive_get_dropped` shows. */
dive_result dive_receive(dive_peer *peer,
                         uint64_t now,
                         const dive_address *from,
                         uint8_t *datagram,
                         size_t len);

/* When to call `dive_transmit` next, if nothing arrives and nothing is written before then. It
 * may have passed, and is at most a second after the latest `now`. */
dive_result dive_get_deadline(const dive_peer *peer, uint64_t *deadline);

/* Gives the time and does nothing else. Writes and `dive_begin_flush` use the latest `now` that
 * any function was given, so call this first if you have waited since. */
dive_result dive_set_time(dive_peer *peer, uint64_t now);

/* Like `dive_begin_flush`, for the last time: others stop relying on this peer, and its ephemeral
 * entities go. Keep the loop going while the flush is pending, and then call `dive_free`. */
dive_result dive_begin_leave(dive_peer *peer, uint64_t now, uint64_t timeout);

/* Replaces the `proxies` of its `dive_config`, as when a name has come to mean another address. */
dive_result dive_set_proxies(dive_peer *peer, const dive_address *proxies, size_t count);

/* ================================================================================================
 * Tickets
 *
 * A ticket is the text `dive:KEY@NAME`: all that a machine needs to enter a world. Keep it as
 * secret as a password. For proxies, `?token=HEX` and `&via=HOST:PORT` may follow.
 * ================================================================================================
 */

/* The bytes in a world's key. */
#define DIVE_KEY_SIZE 16

/* Room for the text of any ticket, with its NUL. */
#define DIVE_TICKET_SIZE 3072

/* The ticket of a sealed world. `key` is exactly `DIVE_KEY_SIZE` random bytes. */
dive_result dive_ticket_sealed(const char *name,
                               const uint8_t *key,
                               size_t key_len,
                               char *ticket,
                               size_t capacity,
                               size_t *len);

/* The ticket of an open world, which anyone on the network can read and write. */
dive_result dive_ticket_open(const char *name, char *ticket, size_t capacity, size_t *len);

/* The name of a ticket's world. */
dive_result dive_ticket_name(const char *ticket, char *name, size_t capacity, size_t *len);

/* Whether a ticket holds a key, as opposed to being for an open world. */
dive_result dive_ticket_is_sealed(const char *ticket, dive_bool *sealed);

/* The multicast address of a group in a ticket's world. Listen on that of `DIVE_GROUP_WORLD`, and
 * on those that `dive_next_subscription` names. */
dive_result dive_ticket_channel(const char *ticket, uint64_t group, dive_channel *channel);

/* The same ticket, with the token by which proxies that hold `master` admit its world. `master`
 * is exactly `DIVE_KEY_SIZE` random bytes. */
dive_result dive_ticket_with_token_of(const char *ticket,
                                      const uint8_t *master,
                                      size_t master_len,
                                      char *result,
                                      size_t capacity,
                                      size_t *len);

/* The same ticket, naming one more proxy as "HOST:PORT". It may name eight. */
dive_result dive_ticket_with_proxy(const char *ticket,
                                   const char *proxy,
                                   char *result,
                                   size_t capacity,
                                   size_t *len);

/* The proxies that a ticket names, listed as by `dive_get_types`. At the sans-IO level it is for
 * you to look them up, and put them in `dive_config`. */
dive_result dive_ticket_proxies(const char *ticket, char *proxies, size_t capacity, size_t *len);

/* The line of a token file that admits a ticket's world: `dive token WORLD`. `DIVE_ERROR_TICKET`
 * if it has no token. */
dive_result dive_ticket_token(const char *ticket, char *line, size_t capacity, size_t *len);

/* The line of a token file that admits every world whose token is from `master`, and links. */
dive_result dive_master_line(const uint8_t *master,
                             size_t master_len,
                             char *line,
                             size_t capacity,
                             size_t *len);

#ifndef DIVE_NO_HOST

/* ================================================================================================
 * The user key
 *
 * The keys of one user's worlds derive from a secret in a file, which is made at first use. So
 * that user's programs meet by a world's name alone.
 * ================================================================================================
 */

/* The ticket of `world`, which is as for `dive_join`, without entering it: `dive invite`. */
dive_result dive_invite(const char *world, char *ticket, size_t capacity, size_t *len);

/* The ticket of the sealed world called `name`, from the user key in a directory of your choice. */
dive_result dive_invite_from(const char *directory,
                             const char *name,
                             char *ticket,
                             size_t capacity,
                             size_t *len);

/* Like `dive_set_identity`, with the identity key in `directory`, which is made at first use.
 * NULL means beside the user key. */
dive_result dive_load_identity(dive_peer *peer, const char *directory);

/* Where the user key is kept: `dive` under `$XDG_CONFIG_HOME`, or else under the system's
 * directory for configuration. */
dive_result dive_key_directory(char *path, size_t capacity, size_t *len);

/* The line of a token file that admits all of this user's worlds, and links: `dive token`. */
dive_result dive_master_token(char *line, size_t capacity, size_t *len);

#endif /* DIVE_NO_HOST */

/* ================================================================================================
 * Ids
 * ================================================================================================
 */

/* The capacity for an id as text: 24 hexadecimal digits and a NUL. */
#define DIVE_ID_TEXT_SIZE 25

/* An entity's identity, the same at every peer and never used twice. Copy it freely and keep it
 * for as long as you like: once the entity is gone, using it gives `DIVE_ERROR_NO_SUCH_ENTITY`.
 * It has no padding, so it can be hashed and compared as bytes. All zeros is the root. */
typedef struct {
  /* The low half of who made the entity. */
  uint32_t creator_low;
  /* The high half. */
  uint32_t creator_high;
  /* The entity's number among those of its creator. */
  uint32_t counter;
} dive_id;

/* The id of `/`, the top of every world's tree. */
dive_id dive_root(void);

/* The id of `/lost+found`, which exists while an entity has lost its place: its parent was
 * destroyed at another peer, or concurrent moves made a cycle. */
dive_id dive_lost_and_found(void);

/* Whether two ids are the same. */
dive_bool dive_id_equal(dive_id a, dive_id b);

/* An id as text. */
dive_result dive_id_format(dive_id id, char *text, size_t capacity, size_t *len);

/* Reads what `dive_id_format` wrote. */
dive_result dive_id_parse(const char *text, dive_id *id);

/* ================================================================================================
 * The tree
 *
 * A path is names joined by `/`, in which `.` and `..` work as in a shell. Siblings may share a
 * name; a step `name~id` then picks one of them. A step that names no child follows the link of
 * that name, and `/ID` or `/~ID` is the entity with that id.
 * ================================================================================================
 */

/* The most bytes in a name, key or type, without its NUL. */
#define DIVE_MAX_NAME 255

/* Whether `name` can name an entity. It cannot be empty, too long, `.`, `..` or `name~id`, or
 * hold `/` or a control character. */
dive_result dive_check_name(const char *name);

/* Makes a new entity after its siblings, even if one has its name. `id` may be NULL. */
dive_result dive_create(dive_peer *peer, dive_id parent, const char *name, dive_id *id);

/* Finds the child of this name, and makes it if there is none. Peers that do so at once, or a
 * device that reboots, get the same entity. `id` may be NULL. */
dive_result dive_ensure(dive_peer *peer, dive_id parent, const char *name, dive_id *id);

/* Ensures every step of a path from the root, like `mkdir -p`. `id` may be NULL. */
dive_result dive_ensure_path(dive_peer *peer, const char *path, dive_id *id);

/* Like `dive_ensure_path`, but a path that does not begin with `/` starts at `start`. */
dive_result dive_ensure_path_from(dive_peer *peer, dive_id start, const char *path, dive_id *id);

/* Moves or renames an entity, with everything under it. Under a new parent it comes last. Under
 * a stub it goes out of view, and is held until that group has it. */
dive_result dive_move_to(dive_peer *peer, dive_id id, dive_id parent, const char *name);

/* Sets the number that sorts an entity among its siblings. A new entity's is the world time. */
dive_result dive_set_order(dive_peer *peer, dive_id id, int64_t order);

/* Destroys an entity and everything that this peer sees under it, for ever. Other peers'
 * ephemeral entities move to `/lost+found`. A stub in the subtree gives `DIVE_ERROR_NOT_JOINED`. */
dive_result dive_destroy(dive_peer *peer, dive_id id);

/* The entity at a path from the root. */
dive_result dive_find(const dive_peer *peer, const char *path, dive_id *id);

/* The entity at a path from `start`, or from the root if the path begins with `/`. */
dive_result dive_find_from(const dive_peer *peer, dive_id start, const char *path, dive_id *id);

/* Whether the entity is in this peer's tree. */
dive_result dive_exists(const dive_peer *peer, dive_id id, dive_bool *exists);

/* Whether this peer knows that the entity was destroyed, as opposed to not having it yet. */
dive_result dive_is_destroyed(const dive_peer *peer, dive_id id, dive_bool *destroyed);

/* How many entities there are, not counting the root and `/lost+found`. */
dive_result dive_count_entities(const dive_peer *peer, size_t *count);

/* An entity's name. The root's is empty. */
dive_result dive_get_name(const dive_peer *peer,
                          dive_id id,
                          char *name,
                          size_t capacity,
                          size_t *len);

/* An entity's path from the root, which `dive_find` leads back to it. */
dive_result dive_get_path(const dive_peer *peer,
                          dive_id id,
                          char *path,
                          size_t capacity,
                          size_t *len);

/* An entity's parent. `DIVE_ERROR_BUILT_IN` for the root. */
dive_result dive_get_parent(const dive_peer *peer, dive_id id, dive_id *parent);

/* The number that sorts an entity among its siblings, before their ids do. */
dive_result dive_get_order(const dive_peer *peer, dive_id id, int64_t *order);

/* An entity's children, in the order that every peer sees. */
dive_result dive_get_children(const dive_peer *peer,
                              dive_id id,
                              dive_id *children,
                              size_t capacity,
                              size_t *len);

/* An entity and everything under it, each before its children. From the root, that is the world. */
dive_result dive_get_subtree(const dive_peer *peer,
                             dive_id id,
                             dive_id *subtree,
                             size_t capacity,
                             size_t *len);

/* ================================================================================================
 * Space
 *
 * Space is glTF's: metres, right-handed, Y up, and relative to the entity's parent. NaN, infinity
 * and a zero quaternion are refused.
 * ================================================================================================
 */

/* Where an entity is, and which way it faces. */
typedef struct {
  /* x, y, z. */
  double position[3];
  /* A quaternion: x, y, z, w. It is kept as written. Not turned is 0, 0, 0, 1. */
  float rotation[4];
} dive_pose;

/* ================================================================================================
 * Poses
 *
 * No function here takes a lock, or allocates or reads a clock for each pose.
 * ================================================================================================
 */

/* Sets the position and the rotation. */
dive_result dive_set_pose(dive_peer *peer, dive_id id, const dive_pose *pose);

/* Sets the poses of `count` entities. One that is refused does not hold back the others, and the
 * result is that of the first refusal. */
dive_result dive_set_poses(dive_peer *peer,
                           const dive_id *ids,
                           const dive_pose *poses,
                           size_t count);

/* Sets the position alone. */
dive_result dive_set_position(dive_peer *peer, dive_id id, double x, double y, double z);

/* Sets the rotation alone, as a quaternion. */
dive_result dive_set_rotation(dive_peer *peer, dive_id id, float x, float y, float z, float w);

/* Sets the scale along the entity's own axes. */
dive_result dive_set_scale(dive_peer *peer, dive_id id, float x, float y, float z);

/* Lets this peer's poses be rounded from now on, to save bytes: each coordinate by up to `metres`
 * and a rotation by up to `degrees`. Zero, the default, is exact; 0.0001 and 0.01 suit trackers.
 * The writer holds the rounded value too, so everyone still reads the same. */
dive_result dive_set_precision(dive_peer *peer, double metres, double degrees);

/* An entity's position and rotation. */
dive_result dive_get_pose(const dive_peer *peer, dive_id id, dive_pose *pose);

/* The poses of `count` entities, or none of them if any id is stale. */
dive_result dive_get_poses(const dive_peer *peer,
                           const dive_id *ids,
                           dive_pose *poses,
                           size_t count);

/* Writes an entity's scale to three floats. It is 1, 1, 1 until it is set. */
dive_result dive_get_scale(const dive_peer *peer, dive_id id, float *scale);

/* ================================================================================================
 * Motion
 *
 * A writer that gives a tolerance sends a pose only when its readers' prediction would stray.
 * Readers ask `dive_locate` where an entity is at a world time, such as `dive_get_world_time`'s.
 * ================================================================================================
 */

/* Where an entity is at some time. Growable. */
typedef struct {
  /* Its position and rotation in the frame that was asked for. */
  dive_pose pose;
  /* How long before that time its own pose was written: `DIVE_FOREVER` if it never was. */
  uint64_t age;
  /* Its scale in that frame. */
  float scale[3];
  /* Whether any pose that went into this was extrapolated, or has an animation yet to end. */
  dive_bool predicted;
  /* False if any pose that went into this is occluded. */
  dive_bool valid;
  /* Whether an animation gave any pose that went into this, or is about to. */
  dive_bool animated;
} dive_location;

/* Turns dead reckoning on for an entity. Each new pose or scale is then a sample: it is written,
 * with an estimate of its motion, only if `dive_locate` would otherwise be out by more than
 * `metres` or `degrees`. The last sample is written once samples stop, or at a flush. */
dive_result dive_set_tolerance(dive_peer *peer, dive_id id, double metres, double degrees);

/* Writes the last sample, and turns dead reckoning off again. */
dive_result dive_clear_tolerance(dive_peer *peer, dive_id id);

/* Dates the writes that follow at an earlier world time, such as when a tracker took its sample.
 * They still win over every write that this peer has seen. `DIVE_FOREVER` ends that, and so does
 * any call that polls, waits or flushes, or at the sans-IO level is given `now`. */
dive_result dive_backdate(dive_peer *peer, uint64_t time);

/* Says that an entity's pose cannot be trusted, as when a tracker loses sight. The next pose ends
 * that. */
dive_result dive_occlude(dive_peer *peer, dive_id id);

/* Whether an entity's writer has said that its pose cannot be trusted. */
dive_result dive_is_occluded(const dive_peer *peer, dive_id id, dive_bool *occluded);

/* The world time at which an entity's pose was last written: `DIVE_FOREVER` if it never was. */
dive_result dive_get_pose_time(const dive_peer *peer, dive_id id, uint64_t *time);

/* Keeps an entity's poses for `span`, so that `dive_locate` can interpolate. Zero stops it, and so
 * does the entity going out of view. */
dive_result dive_keep_history(dive_peer *peer, dive_id id, uint64_t span);

/* Where an entity is at a world time: extrapolated, for a bounded time, if its writer gave a
 * tolerance, interpolated if a history is kept, and moved by any animation. `frame` is the entity
 * that the answer is relative to, which for the world's frame is the root. NULL means the parent. */
dive_result dive_locate(const dive_peer *peer,
                        dive_id id,
                        uint64_t time,
                        const dive_id *frame,
                        dive_location *location,
                        size_t location_size);

/* ================================================================================================
 * Animations
 *
 * An animation is an entity that holds keyframes for others. Starting or stopping it is one small
 * write. Every peer works out the rest, and `dive_locate` gives it. Stored sounds start and stop in
 * the same way.
 * ================================================================================================
 */

/* What a channel moves: three numbers. */
#define DIVE_ANIMATED_POSITION 0

/* What a channel moves: a quaternion, as x, y, z and w. */
#define DIVE_ANIMATED_ROTATION 1

/* What a channel moves: three numbers. */
#define DIVE_ANIMATED_SCALE 2

/* What a channel moves: a number for each morph target. */
#define DIVE_ANIMATED_WEIGHTS 3

/* Between keyframes: evenly, and for a rotation the shorter way round. */
#define DIVE_INTERPOLATION_LINEAR 0

/* Between keyframes: a value stays until the next. */
#define DIVE_INTERPOLATION_STEP 1

/* Between keyframes: a spline, for which each value lies between its two tangents, as in glTF. */
#define DIVE_INTERPOLATION_CUBIC 2

/* Between keyframes: starting from rest. */
#define DIVE_INTERPOLATION_EASE_IN 3

/* Between keyframes: coming to rest. */
#define DIVE_INTERPOLATION_EASE_OUT 4

/* Between keyframes: from rest to rest. */
#define DIVE_INTERPOLATION_EASE_IN_OUT 5

/* At its end, a playback ends. */
#define DIVE_LOOPING_ONCE 0

/* At its end, a playback begins again. */
#define DIVE_LOOPING_REPEAT 1

/* A playback goes back and forth. */
#define DIVE_LOOPING_BOUNCE 2

/* Progress: the entity has no playback. */
#define DIVE_PROGRESS_NONE 0

/* Progress: its start is still to come. */
#define DIVE_PROGRESS_WAITING 1

/* Progress: it plays. */
#define DIVE_PROGRESS_RUNNING 2

/* Progress: it has reached its end, or was stopped. */
#define DIVE_PROGRESS_ENDED 3

/* One channel of an animation. Growable. */
typedef struct {
  /* The entity that it moves. */
  dive_id target;
  /* What of that: a `DIVE_ANIMATED_` constant. */
  uint32_t key;
  /* Rising seconds. */
  const double *times;
  /* The numbers of the value at each time, end to end. */
  const double *values;
  /* How many times there are. */
  uint32_t time_count;
  /* How many numbers `values` has. */
  uint32_t value_count;
  /* A `DIVE_INTERPOLATION_` constant. */
  uint32_t interpolation;
  /* Zero. It stands where padding would. */
  uint32_t reserved;
} dive_keyframes;

/* How to play an animation or a sound. With all zeros, it plays once from its start. Growable. */
typedef struct {
  /* Its seconds for each of the world's, or zero for 1. Below zero it plays backwards. */
  double speed;
  /* With `has_from`, how many of its seconds in it begins. */
  double from;
  /* After how many of the world's seconds it stops, or zero for no limit. */
  double length;
  /* False to begin at its start, or backwards at its end. */
  dive_bool has_from;
  /* A `DIVE_LOOPING_` constant. */
  uint32_t looping;
} dive_playback;

/* How far a playback has come at some time. Growable. */
typedef struct {
  /* The world time at which it starts or started. */
  uint64_t start;
  /* How far into the animation or the sound it is. */
  double seconds;
  /* Its seconds for each of the world's. */
  double speed;
  /* A `DIVE_PROGRESS_` constant. With `DIVE_PROGRESS_NONE`, the rest is zero. */
  uint32_t progress;
  /* A `DIVE_LOOPING_` constant. */
  uint32_t looping;
} dive_playhead;

/* Makes an entity an "a3dl:animation" with `count` channels. That is an asset, which is not drawn,
 * so give it an entity of its own. */
dive_result dive_define_animation(dive_peer *peer,
                                  dive_id id,
                                  const dive_keyframes *channels,
                                  size_t channel_size,
                                  size_t count);

/* Gives `DIVE_ERROR_ANIMATION` if any of an entity's channels is malformed, and would be ignored. */
dive_result dive_check_animation(const dive_peer *peer, dive_id id);

/* Starts an animation or a sound at the world time `at`, or with zero now. `playback` may be NULL. */
dive_result dive_start_playback(dive_peer *peer,
                                dive_id id,
                                uint64_t at,
                                const dive_playback *playback,
                                size_t playback_size);

/* Stops it at the world time `at`, or with zero now. What it moves stays there until that is
 * written again. `had` may be NULL, or is told whether it had been started. */
dive_result dive_stop_playback(dive_peer *peer, dive_id id, uint64_t at, dive_bool *had);

/* Removes its playback, so that what it moved is back where it was written. `had` may be NULL, or
 * is told whether it had one. */
dive_result dive_rewind(dive_peer *peer, dive_id id, dive_bool *had);

/* How far an entity's playback has come at a world time. `duration` is the seconds of a sound,
 * which only the caller knows, or zero for an animation. */
dive_result dive_get_playhead(const dive_peer *peer,
                              dive_id id,
                              uint64_t time,
                              double duration,
                              dive_playhead *playhead,
                              size_t playhead_size);

/* The weights that an animation gives an entity's morph targets at a world time: none if none does. */
dive_result dive_get_animated_weights(const dive_peer *peer,
                                      dive_id id,
                                      uint64_t time,
                                      double *weights,
                                      size_t capacity,
                                      size_t *len);

/* ================================================================================================
 * Transforms
 *
 * A transform is a frame within another: points are scaled, then rotated, then moved. It cannot
 * hold shear, so where a rotated frame lies in an unevenly scaled one, their scales combine axis by
 * axis. `dive_locate` does this arithmetic for entities.
 * ================================================================================================
 */

/* A pose and a scale. */
typedef struct {
  /* Where the frame is. */
  dive_pose pose;
  /* A factor along each of the frame's own axes. */
  float scale[3];
} dive_transform;

/* An entity's pose and scale, as they were last written. */
dive_result dive_get_transform(const dive_peer *peer, dive_id id, dive_transform *transform);

/* Takes `inner`, which is given in `frame`, to the frame that `frame` itself is given in. */
dive_result dive_transform_then(const dive_transform *frame,
                                const dive_transform *inner,
                                dive_transform *outer);

/* The reverse: `outer` as seen from `frame`. Position and scale are zero along any axis that
 * `frame` scales by zero. */
dive_result dive_transform_relative_to(const dive_transform *outer,
                                       const dive_transform *frame,
                                       dive_transform *inner);

/* Takes a point into `frame`, and writes it to three doubles. */
dive_result dive_transform_point_to_local(const dive_transform *frame,
                                          double x,
                                          double y,
                                          double z,
                                          double *local);

/* ================================================================================================
 * Links
 *
 * An entity has an ordered list of links. Each has a number that stays the same, a name that may be
 * empty or the same as another's, and a target: an entity, which need not be in view, or a URL at
 * another site, which is never contacted. Where a function takes both, `url` is NULL to mean
 * `target`. Links may form any graph, and links that peers insert at once all survive.
 *
 * The first link named "position", "orientation" or "scaling" makes an entity take that value from
 * its target. `dive_locate`, `dive_get_linked_transform` and `DIVE_EVENT_POSED` go by that, while
 * `dive_get_pose` gives what was written.
 * ================================================================================================
 */

/* The most bytes in a URL, without its NUL. */
#define DIVE_MAX_URL 2048

/* Link state: its target is in view. */
#define DIVE_LINK_LIVE 1

/* Link state: its target is in a group that is not joined, has yet to arrive, or was ephemeral. */
#define DIVE_LINK_UNSEEN 2

/* Link state: its target was destroyed. */
#define DIVE_LINK_DESTROYED 3

/* Link state: its target is a URL. */
#define DIVE_LINK_REMOTE 4

/* Part of a URL: the site's name or address. */
#define DIVE_URL_HOST 1

/* Part of a URL: the port in decimal, or an empty string. */
#define DIVE_URL_PORT 2

/* Part of a URL: the world's name. */
#define DIVE_URL_WORLD 3

/* Part of a URL: the path from that world's root. */
#define DIVE_URL_PATH 4

/* Adds a link to `target` after an entity's others. `link` may be NULL. */
dive_result dive_link(dive_peer *peer,
                      dive_id id,
                      const char *name,
                      dive_id target,
                      uint64_t *link);

/* Adds a link with `index` others before it, or last if there are not so many. `link` may be NULL. */
dive_result dive_insert_link(dive_peer *peer,
                             dive_id id,
                             size_t index,
                             const char *name,
                             dive_id target,
                             const char *url,
                             uint64_t *link);

/* Leaves an entity with one link of this name: the first that it has, or a new one. `link` may be
 * NULL. */
dive_result dive_set_link(dive_peer *peer,
                          dive_id id,
                          const char *name,
                          dive_id target,
                          const char *url,
                          uint64_t *link);

/* Gives a link another name or target. It keeps its number and its place. */
dive_result dive_relink(dive_peer *peer,
                        dive_id id,
                        uint64_t link,
                        const char *name,
                        dive_id target,
                        const char *url);

/* Moves a link so that `index` others are before it, or to the end if there are not so many. */
dive_result dive_move_link(dive_peer *peer, dive_id id, uint64_t link, size_t index);

/* Removes a link, and leaves its target. `had` may be NULL, or is told whether the entity had it. */
dive_result dive_unlink(dive_peer *peer, dive_id id, uint64_t link, dive_bool *had);

/* An entity's links, in the order that every peer sees: those called `name`, or with NULL all. */
dive_result dive_get_links(const dive_peer *peer,
                           dive_id id,
                           const char *name,
                           uint64_t *links,
                           size_t capacity,
                           size_t *len);

/* The first link with this name, or the link that a step `name~id` of a path means. */
dive_result dive_find_link(const dive_peer *peer, dive_id id, const char *step, uint64_t *link);

/* A link's name. */
dive_result dive_get_link_name(const dive_peer *peer,
                               dive_id id,
                               uint64_t link,
                               char *name,
                               size_t capacity,
                               size_t *len);

/* How a path says a link: by its name, or as `name~id` where that is empty or means another. */
dive_result dive_get_link_step(const dive_peer *peer,
                               dive_id id,
                               uint64_t link,
                               char *step,
                               size_t capacity,
                               size_t *len);

/* Whether a link can be followed: a `DIVE_LINK_` constant. */
dive_result dive_get_link_state(const dive_peer *peer, dive_id id, uint64_t link, uint32_t *state);

/* The entity that a link points at, in view or not. `DIVE_ERROR_REMOTE` if it has a URL. */
dive_result dive_get_link_target(const dive_peer *peer, dive_id id, uint64_t link, dive_id *target);

/* The URL that a link points at, or an empty string if it points at an entity. */
dive_result dive_get_link_url(const dive_peer *peer,
                              dive_id id,
                              uint64_t link,
                              char *url,
                              size_t capacity,
                              size_t *len);

/* An entity's parent, and then each other entity in view that links to it, once. */
dive_result dive_get_parents(const dive_peer *peer,
                             dive_id id,
                             dive_id *parents,
                             size_t capacity,
                             size_t *len);

/* The entity whose written "position", "orientation" or "scaling" this one shows. That is the last
 * in view along such links, or in a cycle or past 16 links the entity itself. */
dive_result dive_get_leader(const dive_peer *peer, dive_id id, const char *aspect, dive_id *leader);

/* An entity's pose and scale, each part as its leader has it written. `valid` may be NULL, or is
 * told false if the position or the rotation comes from an entity that is occluded. */
dive_result dive_get_linked_transform(const dive_peer *peer,
                                      dive_id id,
                                      dive_transform *transform,
                                      dive_bool *valid);

/* One part of `vop://HOST[:PORT]/WORLD[/PATH]`, with escapes undone: a `DIVE_URL_` constant. */
dive_result dive_url_part(const char *url, uint32_t part, char *text, size_t capacity, size_t *len);

/* ================================================================================================
 * Values
 *
 * A value is at most 64 MiB, and its lists and maps nest at most 32 deep. The library only reads
 * a value that you build, and keeps no pointer into it. This is the list [7, "up"]:
 *
 *   dive_value list, items[2];
 *   items[0].kind = DIVE_INT;  items[0].data.integer = 7;
 *   items[1].kind = DIVE_TEXT; items[1].data.text = "up"; items[1].len = 2;
 *   list.kind = DIVE_LIST;     list.data.items = items;   list.len = 2;
 * ================================================================================================
 */

/* Kind: `data.boolean`. */
#define DIVE_BOOL 1

/* Kind: `data.integer`. */
#define DIVE_INT 2

/* Kind: `data.number`, which is finite. */
#define DIVE_FLOAT 3

/* Kind: `len` bytes of UTF-8 at `data.text`. The library adds a NUL, and you need not. */
#define DIVE_TEXT 4

/* Kind: `len` bytes at `data.bytes`. */
#define DIVE_BYTES 5

/* Kind: `len` values at `data.items`. */
#define DIVE_LIST 6

/* Kind: `len` pairs at `data.items`, each a text for its key and then a value. They are read back
 * sorted by key. */
#define DIVE_MAP 7

/* The content of a value. */
typedef union dive_data {
  dive_bool boolean;
  int64_t integer;
  double number;
  const char *text;
  const uint8_t *bytes;
  const struct dive_value *items;
} dive_data;

/* The value of a property, or a part of one. */
typedef struct dive_value {
  /* Which member of `data` counts. */
  uint32_t kind;
  /* The length of a text, bytes, a list or a map. */
  uint32_t len;
  /* The content. */
  union dive_data data;
} dive_value;

/* ================================================================================================
 * Properties
 *
 * An entity has values by key. A key follows the rules for a type, and cannot be "position",
 * "rotation" or "scale". Reading gives `DIVE_ERROR_NO_SUCH_PROPERTY` if there is none, and
 * `DIVE_ERROR_WRONG_KIND` if it is not of the kind asked for: nothing is converted.
 * ================================================================================================
 */

/* Sets a property to true or false. */
dive_result dive_set_bool(dive_peer *peer, dive_id id, const char *key, dive_bool value);

/* Sets a property to a whole number. */
dive_result dive_set_int(dive_peer *peer, dive_id id, const char *key, int64_t value);

/* Sets a property to a finite number. */
dive_result dive_set_float(dive_peer *peer, dive_id id, const char *key, double value);

/* Sets a property to a string. */
dive_result dive_set_text(dive_peer *peer, dive_id id, const char *key, const char *text);

/* Sets a property to any bytes. */
dive_result dive_set_bytes(dive_peer *peer,
                           dive_id id,
                           const char *key,
                           const uint8_t *bytes,
                           size_t len);

/* Sets a property to a value of any kind, lists and maps included. */
dive_result dive_set_value(dive_peer *peer, dive_id id, const char *key, const dive_value *value);

/* Removes a property. `had` may be NULL, or is told whether the entity had it. */
dive_result dive_remove_property(dive_peer *peer, dive_id id, const char *key, dive_bool *had);

/* A property that is true or false. */
dive_result dive_get_bool(const dive_peer *peer, dive_id id, const char *key, dive_bool *value);

/* A property that is a whole number. */
dive_result dive_get_int(const dive_peer *peer, dive_id id, const char *key, int64_t *value);

/* A property that is a floating-point number. */
dive_result dive_get_float(const dive_peer *peer, dive_id id, const char *key, double *value);

/* A property that is text. Unlike a name it may hold control characters, and even NUL, so take
 * care in printing it and trust `len`. */
dive_result dive_get_text(const dive_peer *peer,
                          dive_id id,
                          const char *key,
                          char *text,
                          size_t capacity,
                          size_t *len);

/* A property that is bytes. */
dive_result dive_get_bytes(const dive_peer *peer,
                           dive_id id,
                           const char *key,
                           uint8_t *bytes,
                           size_t capacity,
                           size_t *len);

/* A property of any kind. It is `values[0]`, and the rest of the array holds all that it points
 * to, so it is yours for as long as the array stays where it is. A bool or a number needs one
 * element. */
dive_result dive_get_value(const dive_peer *peer,
                           dive_id id,
                           const char *key,
                           dive_value *values,
                           size_t capacity,
                           size_t *len);

/* Like `dive_get_value`, for a path from `start` whose last step is a key. "position", "rotation"
 * or "orientation", and "scale" or "scaling" give lists of floats, as the entity's links have them. */
dive_result dive_get_value_at(const dive_peer *peer,
                              dive_id start,
                              const char *path,
                              dive_value *values,
                              size_t capacity,
                              size_t *len);

/* The keys of an entity's properties, as a sorted list of names. */
dive_result dive_get_keys(const dive_peer *peer,
                          dive_id id,
                          char *keys,
                          size_t capacity,
                          size_t *len);

/* ================================================================================================
 * Types
 *
 * An entity has a set of types, which are names that say what it is: "a3dl:object3D.sphere". A
 * type extends each that is left when its last dotted part is taken off.
 *
 * A type may have a definition, which is a map of "about", "properties", "members", "accepts" and
 * "emits", as docs/types.md describes. No write is refused for breaking one.
 * ================================================================================================
 */

/* Whether `name` can be a type. It cannot be empty or too long, or hold a control character. */
dive_result dive_check_type(const char *name);

/* Adds a type. */
dive_result dive_add_type(dive_peer *peer, dive_id id, const char *name);

/* Removes a type. `had` may be NULL, or is told whether the entity had it. */
dive_result dive_remove_type(dive_peer *peer, dive_id id, const char *name, dive_bool *had);

/* Whether an entity has exactly this type. */
dive_result dive_has_type(const dive_peer *peer, dive_id id, const char *name, dive_bool *has);

/* An entity's types, as a sorted list of names. */
dive_result dive_get_types(const dive_peer *peer,
                           dive_id id,
                           char *names,
                           size_t capacity,
                           size_t *len);

/* Whether an entity has this type, or one that extends it. */
dive_result dive_is_a(const dive_peer *peer, dive_id id, const char *name, dive_bool *is);

/* Which of the `count` types that you understand is the most specific that an entity has or
 * extends: the one with the most dots, and then the first in sorted order. It is `count` for none. */
dive_result dive_get_nearest_type(const dive_peer *peer,
                                  dive_id id,
                                  const char *const *known,
                                  size_t count,
                                  size_t *index);

/* Every entity that has this type or one that extends it, in no particular order. */
dive_result dive_find_type(const dive_peer *peer,
                           const char *name,
                           dive_id *ids,
                           size_t capacity,
                           size_t *len);

/* Gives a type a definition for the whole world, as a property of `/types`. */
dive_result dive_define_type(dive_peer *peer, const char *name, const dive_value *definition);

/* Removes a type's definition. `had` may be NULL, or is told whether it had one. */
dive_result dive_undefine_type(dive_peer *peer, const char *name, dive_bool *had);

/* The definition of exactly this type, with every part and rule in full, as `dive_get_value` gives
 * a value. */
dive_result dive_get_definition(const dive_peer *peer,
                                const char *name,
                                dive_value *values,
                                size_t capacity,
                                size_t *len);

/* The types that have a definition, as a sorted list of names. */
dive_result dive_get_defined_types(const dive_peer *peer,
                                   char *names,
                                   size_t capacity,
                                   size_t *len);

/* How an entity falls short of the type `name`, or with NULL of its own types. Each fault is a
 * sentence, laid out as a list of names is, so `len` is zero if there is none. */
dive_result dive_check_entity(const dive_peer *peer,
                              dive_id id,
                              const char *name,
                              char *faults,
                              size_t capacity,
                              size_t *len);

/* ================================================================================================
 * Transactions
 *
 * The writes in a transaction, up to 1 MiB of them, share a stamp and arrive together. There is
 * no rollback: writes made before an error stand.
 * ================================================================================================
 */

/* Opens a transaction, or joins the one that is open. It ends at the matching `dive_commit`, or
 * when the peer next polls, flushes, receives or transmits. */
dive_result dive_begin(dive_peer *peer);

/* Ends what `dive_begin` opened. */
dive_result dive_commit(dive_peer *peer);

/* ================================================================================================
 * Light-weight groups
 *
 * An entity can carry a group, on which everything under it travels. Only peers that have joined
 * the group receive and hold that; to the others the entity is a stub, with no children. A peer
 * joins every group that it hears of, unless it has an aura or `only_chosen_groups` is set.
 *
 * A group is a number of 40 bits. A larger one gives `DIVE_ERROR_RANGE`.
 * ================================================================================================
 */

/* The group that every peer of a world hears. It cannot be joined or left. */
#define DIVE_GROUP_WORLD 0

/* The space that a group takes up: a box in the frame of the entity that carries it. */
typedef struct {
  /* The lowest x, y and z. */
  double min[3];
  /* The highest. */
  double max[3];
} dive_bounds;

/* The number of the group of this name. The rules for the name are those for a type. */
dive_result dive_group_named(const char *name, uint64_t *group);

/* Makes an entity carry the group of this name, which this peer joins. Several entities may carry
 * one group. Auras go by `bounds`; with NULL, no aura joins it. */
dive_result dive_set_group(dive_peer *peer,
                           dive_id id,
                           const char *name,
                           const dive_bounds *bounds);

/* Returns everything under an entity to the entity's own group. */
dive_result dive_clear_group(dive_peer *peer, dive_id id);

/* The group that an entity's own changes travel on. */
dive_result dive_get_group(const dive_peer *peer, dive_id id, uint64_t *group);

/* The name of the group that an entity carries, which is empty if it carries none. */
dive_result dive_get_carried_group(const dive_peer *peer,
                                   dive_id id,
                                   char *name,
                                   size_t capacity,
                                   size_t *len);

/* The bounds of the group that an entity carries, or `DIVE_ERROR_NO_BOUNDS`. */
dive_result dive_get_bounds(const dive_peer *peer, dive_id id, dive_bounds *bounds);

/* Writes the point within `bounds` that is nearest to another, to three doubles. */
dive_result dive_bounds_nearest_to(const dive_bounds *bounds,
                                   double x,
                                   double y,
                                   double z,
                                   double *nearest);

/* Whether an entity carries a group that this peer has not joined, so its children are missing. */
dive_result dive_is_stub(const dive_peer *peer, dive_id id, dive_bool *stub);

/* Brings a group into view, whatever the aura says. Its contents have arrived once
 * `dive_is_settled`, which `dive_catch_up` waits for. */
dive_result dive_join_group(dive_peer *peer, uint64_t group);

/* Takes a group out of view, whatever the aura says, once this peer has no ephemeral entities
 * there. What it holds of the group is kept until another member has it. */
dive_result dive_leave_group(dive_peer *peer, uint64_t group);

/* Undoes `dive_join_group` or `dive_leave_group`. */
dive_result dive_reset_group(dive_peer *peer, uint64_t group);

/* Whether this peer sees the entities of a group. */
dive_result dive_is_joined(const dive_peer *peer, uint64_t group, dive_bool *joined);

/* How much of a group the peer holds: a `DIVE_STATUS_` constant, or `DIVE_ERROR_NOT_JOINED`. */
dive_result dive_get_group_status(const dive_peer *peer, uint64_t group, uint32_t *status);

/* Whether catching up has ended in every group that is in view. */
dive_result dive_is_settled(const dive_peer *peer, dive_bool *settled);

/* ================================================================================================
 * Auras and grids
 *
 * An aura says where a peer is and how far it sees. A grid divides the ground under an entity, its
 * X and Z, into square cells that each carry a group. Cells are made as they are first needed, as
 * GRID/BLOCK/CELL, and have the grid's own frame.
 * ================================================================================================
 */

/* Names a grid. It holds no state, so fill one in wherever you need it. */
typedef struct {
  /* The side of a cell in metres, above zero. Every peer must use the same for one grid. */
  double cell_size;
  /* The entity that the cells are under. */
  dive_id id;
} dive_grid;

/* Sets the aura: a sphere in the root's frame. From then on the peer joins the groups whose bounds
 * the aura meets, and no longer all. It leaves them a quarter of the radius further out. */
dive_result dive_set_aura(dive_peer *peer, double x, double y, double z, double radius);

/* Removes the aura, and so leaves the groups that only it had joined. */
dive_result dive_clear_aura(dive_peer *peer);

/* The cell that holds a position, to create entities under. It stays in view for a few seconds. */
dive_result dive_grid_cell(dive_peer *peer,
                           const dive_grid *grid,
                           double x,
                           double y,
                           double z,
                           dive_id *cell);

/* Sets an entity's pose in the grid's frame, and hands it to another cell if it has left its own.
 * A watcher who sees both cells sees only a move. */
dive_result dive_grid_place(dive_peer *peer,
                            const dive_grid *grid,
                            dive_id id,
                            const dive_pose *pose);

/* ================================================================================================
 * Presence
 *
 * An ephemeral entity, such as an avatar, can be changed only by the peer that made it. It goes
 * when that peer leaves, and is hidden while that peer is silent. Whatever is made under it is
 * ephemeral too.
 * ================================================================================================
 */

/* Like `dive_create`, for an ephemeral entity. The groups that it is in stay in view. */
dive_result dive_create_ephemeral(dive_peer *peer, dive_id parent, const char *name, dive_id *id);

/* Whether an id is an ephemeral entity's. Two such have the same owner exactly if they have the
 * same creator. */
dive_bool dive_id_is_ephemeral(dive_id id);

/* Whether this peer may write to an entity, as it may to all but others' ephemeral ones and those
 * that others have grabbed. */
dive_result dive_may_write(const dive_peer *peer, dive_id id, dive_bool *may);

/* Who is here: the ephemeral entities in view that are not under another, sorted by owner. */
dive_result dive_get_present(const dive_peer *peer, dive_id *present, size_t capacity, size_t *len);

/* ================================================================================================
 * Grabs
 *
 * While a peer holds an entity, other peers' writes to it fail with `DIVE_ERROR_HELD`, and its
 * messages go to the holder. A grab ends when its holder leaves or falls silent, and is never
 * stored. `DIVE_EVENT_GRABBED` tells of each change.
 * ================================================================================================
 */

/* Grab: nobody holds the entity. */
#define DIVE_GRAB_FREE 1

/* Grab: this peer has asked for it and may write, but could still lose to one that asked first. */
#define DIVE_GRAB_ASKING 2

/* Grab: this peer holds it. */
#define DIVE_GRAB_MINE 3

/* Grab: another peer holds it or has asked for it. */
#define DIVE_GRAB_THEIRS 4

/* Asks for an entity, and returns at once. `dive_get_grab` tells within a few round trips whether
 * this peer has won. */
dive_result dive_own(dive_peer *peer, dive_id id);

/* Ends this peer's grab of an entity. `had` may be NULL, or is told whether there was one. */
dive_result dive_release(dive_peer *peer, dive_id id, dive_bool *had);

/* Who has an entity: a `DIVE_GRAB_` constant. `holder` may be NULL, or gets the other peer's
 * incarnation for `DIVE_GRAB_THEIRS`, and otherwise zero. */
dive_result dive_get_grab(const dive_peer *peer, dive_id id, uint32_t *grab, uint64_t *holder);

/* ================================================================================================
 * Duties
 *
 * Of the peers that volunteer to act for an entity, one gets its duty, and another takes over
 * within 2 s of that one falling silent. A duty bars nobody's writes, and brings the entity's
 * messages while nobody has grabbed it. No event tells of a change, so ask after each poll.
 * ================================================================================================
 */

/* Offers to act for an entity, until `dive_resign` or until it goes out of view. */
dive_result dive_volunteer(dive_peer *peer, dive_id id);

/* Withdraws that offer, and leaves the duty to the others. `had` may be NULL, or is told whether
 * there was an offer. */
dive_result dive_resign(dive_peer *peer, dive_id id, dive_bool *had);

/* Makes this peer ask for no more duties while it has `limit`. The default and the most is 1,024. */
dive_result dive_set_duty_limit(dive_peer *peer, size_t limit);

/* Who has an entity's duty, as `dive_get_grab` tells of its grab. Act for the entity only while
 * that is `DIVE_GRAB_MINE`. */
dive_result dive_get_duty(const dive_peer *peer, dive_id id, uint32_t *duty, uint64_t *holder);

/* ================================================================================================
 * Identities and guarded entities
 *
 * A guarded entity can be changed only by peers that have its guardian's key, whatever code the
 * other members run. They get `DIVE_ERROR_GUARDED`, and can send the guardian a message. A peer
 * that has an identity also signs its messages.
 *
 *   dive_load_identity(peer, NULL);
 *   dive_create_guarded(peer, dive_root(), "door", &door);
 * ================================================================================================
 */

/* The size of an identity's secret. */
#define DIVE_IDENTITY_SECRET_SIZE 32

/* The capacity for an identity as text: 64 hexadecimal digits and a NUL. */
#define DIVE_IDENTITY_TEXT_SIZE 65

/* A user, as others know it. Compare it as bytes. All zeros is nobody. */
typedef struct {
  /* An Ed25519 public key. */
  uint8_t bytes[32];
} dive_identity;

/* Has the peer act for the user with this Ed25519 secret: `DIVE_IDENTITY_SECRET_SIZE` random
 * bytes, which you keep for as long as the identity is to last. */
dive_result dive_set_identity(dive_peer *peer, const uint8_t *secret, size_t len);

/* The user that the peer acts for, or `DIVE_ERROR_NO_IDENTITY`. */
dive_result dive_get_identity(const dive_peer *peer, dive_identity *identity);

/* Like `dive_create`, for an entity that is guarded by the peer's identity. What is made under it
 * is not guarded for that. */
dive_result dive_create_guarded(dive_peer *peer, dive_id parent, const char *name, dive_id *id);

/* Who guards an entity, or `DIVE_ERROR_NO_IDENTITY` if nobody does. */
dive_result dive_get_guardian(const dive_peer *peer, dive_id id, dive_identity *guardian);

/* Whether an id is a guarded entity's. */
dive_bool dive_id_is_guarded(dive_id id);

/* An identity as text, as `dive identity` prints it. */
dive_result dive_identity_format(const dive_identity *identity,
                                 char *text,
                                 size_t capacity,
                                 size_t *len);

/* Reads what `dive_identity_format` wrote. */
dive_result dive_identity_parse(const char *text, dive_identity *identity);

/* ================================================================================================
 * Messages
 *
 * A message is not state: it is delivered at most once, in its sender's order, and is then gone.
 * `dive_send` takes it to its entity's owner, and `dive_say` to all who listen in its group.
 *
 *   dive_message kick = {0};
 *   kick.to = ball;
 *   kick.method = "kick";
 *   dive_send(peer, &kick, sizeof kick, &nonce);
 *
 * And at the owner, after each poll:
 *
 *   while (dive_next_message(peer, &got, sizeof got) == DIVE_OK) puts(got.method);
 * ================================================================================================
 */

/* Delivery: under way. */
#define DIVE_DELIVERY_PENDING 1

/* Delivery: its recipient has it, or for one that was said, some listener. */
#define DIVE_DELIVERY_DELIVERED 2

/* Delivery: nobody confirmed it in time. It may have been delivered, but will not be from now on. */
#define DIVE_DELIVERY_TIMED_OUT 3

/* Delivery: nobody owns its entity, or the owner let go first. */
#define DIVE_DELIVERY_NO_OWNER 4

/* Delivery: it is too large for its recipient, which is a tracker or has a small memory budget. */
#define DIVE_DELIVERY_TOO_LARGE 5

/* Delivery: it was not sent, since this peer's message that it depends on was not delivered. */
#define DIVE_DELIVERY_DEPENDENCY_FAILED 6

/* Delivery: this peer sent no such message, or so long ago that it has forgotten. */
#define DIVE_DELIVERY_UNKNOWN 7

/* A parameter of a message. */
typedef struct {
  /* It may repeat, but not be empty. */
  const char *key;
  /* Any value. */
  dive_value value;
} dive_param;

/* A message's identity, the same at every peer. */
typedef struct {
  /* The incarnation of the peer that sent it. */
  uint64_t sender;
  /* Its number among that peer's messages. Zero stands for no message. */
  uint64_t nonce;
} dive_message_id;

/* A message. Growable. To send one, clear it and set `to`, `method` and whatever else you need. */
typedef struct {
  /* The entity that it is for. */
  dive_id to;
  /* The entity that it is from. */
  dive_id from;
  /* What it asks for. */
  const char *method;
  /* Its type. NULL means "message". */
  const char *kind;
  /* Its parameters, in order. */
  const dive_param *params;
  /* How many. */
  uint32_t param_count;
  /* In one that has come: whether it was said to all listeners. */
  dive_bool said;
  /* In one that has come: its sender and its nonce. */
  dive_message_id id;
  /* The message that it is a reply to. It is then sent to that one's sender. */
  dive_message_id answers;
  /* It is delivered only after this message. */
  dive_message_id dependency;
  /* The world time at which to deliver it, or zero. Later messages do not wait for that. */
  uint64_t time;
  /* How long to try. Zero means 10 seconds, and the most is 10 minutes. */
  uint64_t timeout;
  /* In one that has come: the user who signed it, or all zeros. Nothing proves `id` or `from`. */
  dive_identity identity;
} dive_message;

/* Sends a message to the owner of its entity, or a reply to the peer that asked. The owner is the
 * holder of the entity's grab, the maker of an ephemeral one, or a tracker with a mailbox. For a
 * guarded entity it is a peer with its guardian's identity that has made it or is listening.
 * `nonce` may be NULL. After `DIVE_ERROR_BACKLOG`, poll and try again. */
dive_result dive_send(dive_peer *peer,
                      const dive_message *message,
                      size_t message_size,
                      uint64_t *nonce);

/* Like `dive_send`, but to every other peer in the entity's group that is listening. */
dive_result dive_say(dive_peer *peer,
                     const dive_message *message,
                     size_t message_size,
                     uint64_t *nonce);

/* Says whether this peer takes what others say. At first it does not. */
dive_result dive_set_listening(dive_peer *peer, dive_bool listening);

/* Takes the next message, or gives `DIVE_ERROR_NO_MESSAGE`. What it points to lasts until another
 * is taken, or the peer is freed. Unread messages take room, and when that is full senders wait. */
dive_result dive_next_message(dive_peer *peer, dive_message *message, size_t message_size);

/* Like `dive_next_message`, for the next reply to the message that was sent with `nonce`. */
dive_result dive_take_reply(dive_peer *peer,
                            uint64_t nonce,
                            dive_message *message,
                            size_t message_size);

/* Makes a message that has come into a reply to it, with the same method and no parameters. */
dive_result dive_make_reply(dive_message *message, size_t message_size);

/* What has become of the message that was sent with `nonce`: a `DIVE_DELIVERY_` constant. */
dive_result dive_get_delivery(const dive_peer *peer, uint64_t nonce, uint32_t *delivery);

/* Gives the outcome of a message that is no longer pending, once for each, or else
 * `DIVE_ERROR_NO_MESSAGE`. Reading them is optional. */
dive_result dive_next_delivery(dive_peer *peer, uint64_t *nonce, uint32_t *delivery);

/* ================================================================================================
 * Audio and video
 *
 * A stream is RTP packets from an entity. They reach the peers that listen in its group, and are
 * never repaired. libdive neither encodes nor decodes them.
 *
 *   dive_packet packet = {0};
 *   packet.entity = radio;
 *   packet.medium = DIVE_MEDIUM_AUDIO;
 *   packet.encoding = "PCMU";
 *   packet.clock_rate = 8000;
 *   packet.channels = 1;
 *   packet.payload = samples;
 *   packet.payload_len = 160;
 *   dive_send_packet(peer, &packet, sizeof packet);
 *
 * And at a peer that has called `dive_listen_to_streams(peer, DIVE_MEDIUM_AUDIO, 1)`:
 *
 *   while (dive_next_packet(peer, &got, sizeof got) == DIVE_OK) play(got.payload, got.payload_len);
 * ================================================================================================
 */

/* Medium: sound. */
#define DIVE_MEDIUM_AUDIO 1

/* Medium: pictures. */
#define DIVE_MEDIUM_VIDEO 2

/* The most bytes in a packet's payload. */
#define DIVE_MAX_PAYLOAD 65515

/* An RTP packet, with its stream's format in SDP's terms. Growable. */
typedef struct {
  /* Where it comes from. */
  dive_id entity;
  /* A `DIVE_MEDIUM_` constant. */
  uint32_t medium;
  /* How many timestamps make a second. */
  uint32_t clock_rate;
  /* Such as "opus", "PCMU", "PCMA", "L16", "VP8" or "H264", in any case. Empty if unknown. */
  const char *encoding;
  /* What follows the payload type in SDP's `a=fmtp`. NULL means none. */
  const char *parameters;
  /* How many audio channels. It is 0 for video, and always 2 for Opus. */
  uint8_t channels;
  /* RTP's number for the format: up to 63 if it has a fixed one, or else any from 96 to 127. */
  uint8_t payload_type;
  /* One more for each packet, wrapping. A gap is a loss. */
  uint16_t sequence;
  /* In audio, the start of a talkspurt. In video, the last packet of a frame. */
  dive_bool marker;
  /* When the first sample was taken, at the clock rate, wrapping. */
  uint32_t timestamp;
  /* A random number for the source. A new one means that the two counts have started afresh. */
  uint32_t ssrc;
  /* What follows RTP's header. */
  const uint8_t *payload;
  /* How many bytes that has. */
  size_t payload_len;
  /* In one that has come: the incarnation of the peer that sent it. */
  uint64_t sender;
  /* In one that has come: the world time at which it left. */
  uint64_t sent;
  /* In one that has come: the world time at which it reached this peer. */
  uint64_t arrived;
} dive_packet;

/* What has become of a peer's packets, since it started. Growable. */
typedef struct {
  /* Those that have left. */
  uint64_t sent;
  /* Those that were dropped here, because the path is slower than the streams. */
  uint64_t shed;
  /* Those that have come whole. */
  uint64_t received;
  /* Those of which only some parts came. */
  uint64_t incomplete;
  /* Those that came, and were dropped for newer ones before they were taken. */
  uint64_t unread;
} dive_stream_counters;

/* Sends a packet to the other peers that listen in its entity's group. It waits its turn under
 * the peer's rate, and is shed if that takes too long. One that is too large for a datagram goes
 * in several, and is lost if any of them is. */
dive_result dive_send_packet(dive_peer *peer, const dive_packet *packet, size_t packet_size);

/* Tells listeners the format of a stream that has nothing to send yet. Only the packet's entity
 * and format are read. Repeat it a few times a second. */
dive_result dive_announce_stream(dive_peer *peer, const dive_packet *packet, size_t packet_size);

/* Starts or stops taking a medium from every entity in view. At first a peer takes none. */
dive_result dive_listen_to_streams(dive_peer *peer, uint32_t medium, dive_bool on);

/* Starts or stops taking a medium from one entity, in whichever group it is while in view. */
dive_result dive_listen_to_stream(dive_peer *peer, dive_id id, uint32_t medium, dive_bool on);

/* Takes the next packet, or gives `DIVE_ERROR_NO_PACKET`. What it points to lasts until another
 * packet or a format is taken, or the peer is freed. If many wait, the oldest are dropped. */
dive_result dive_next_packet(dive_peer *peer, dive_packet *packet, size_t packet_size);

/* Gives the format of an entity's stream, as a packet with no payload, if this peer listens to
 * that and has had a packet or an announcement in the last two seconds. If not, it gives
 * `DIVE_ERROR_NO_PACKET`. The texts last as those of `dive_next_packet` do. */
dive_result dive_get_stream_format(dive_peer *peer,
                                   dive_id id,
                                   uint32_t medium,
                                   dive_packet *packet,
                                   size_t packet_size);

/* What has become of the peer's packets. */
dive_result dive_get_stream_counters(const dive_peer *peer,
                                     dive_stream_counters *counters,
                                     size_t counters_size);

/* ================================================================================================
 * Stores
 *
 * A host whose `dive_config` names a `store` keeps its replica in that directory, and starts from
 * what is there. It has one thread, for the disk. If that fails, the call that notices returns
 * the error, the peer goes on without a store, and `dive_leave` returns the error again.
 *
 * A peer of either level can wait for a store, its own or another peer's.
 * ================================================================================================
 */

/* Like `dive_begin_flush`, but only a store confirms it, once the writes are on its disk. A peer
 * that has written nothing asks about all that it holds. */
dive_result dive_begin_flush_to_store(dive_peer *peer, uint64_t timeout);

/* Whether the peer has a store of its own, which has not failed. */
dive_result dive_has_store(const dive_peer *peer, dive_bool *has_store);

/* ================================================================================================
 * Events
 *
 * An event says what changed, by this peer's write or another's; read the new state from the
 * peer. Reading events is optional. An entity is queued once however often it changes, so a slow
 * reader misses intermediate values and nothing else. A parent is added before its children.
 * Skip kinds that you do not know. Take events with `dive_next_events`, or give them listeners.
 * ================================================================================================
 */

/* The entity appeared, with whatever pose, types, properties and links it now has. */
#define DIVE_EVENT_ADDED 1

/* Its parent, name, order among its siblings or groups changed. */
#define DIVE_EVENT_MOVED 2

/* It was destroyed, so its id is stale. */
#define DIVE_EVENT_REMOVED 3

/* Its position, rotation, scale, motion or validity changed, or that of an entity that it follows. */
#define DIVE_EVENT_POSED 4

/* Its set of types changed. */
#define DIVE_EVENT_TYPED 5

/* One of its properties was set or removed. */
#define DIVE_EVENT_PROPERTY 6

/* It went out of view, with all under it: its group was left, it moved to one that is not joined,
 * or its owner fell silent. It may be added again. */
#define DIVE_EVENT_HIDDEN 7

/* One of its links was added, changed, moved or removed, or the target of one came or went. */
#define DIVE_EVENT_LINKED 8

/* The same of a link to it from another entity, or that entity came or went. */
#define DIVE_EVENT_LINKED_TO 9

/* Its grab changed: it was asked for, won, lost or let go. */
#define DIVE_EVENT_GRABBED 10

/* A change to the world. Growable. */
typedef struct {
  /* A `DIVE_EVENT_` constant. */
  uint32_t kind;
  /* The entity that changed. */
  dive_id id;
  /* The property's key, or NULL for other kinds. It lasts until the peer's next
   * `dive_next_events`, or until the peer is freed. */
  const char *key;
} dive_event;

/* Takes up to `capacity` events, and tells how many in `count`. Fewer than `capacity` means that
 * no more are waiting. `event_size` is `sizeof(dive_event)`. */
dive_result dive_next_events(dive_peer *peer,
                             dive_event *events,
                             size_t event_size,
                             size_t capacity,
                             size_t *count);

/* Whether `dive_next_events` or `dive_dispatch` may have anything to tell. */
dive_result dive_has_events(const dive_peer *peer, dive_bool *has);

/* ================================================================================================
 * Listeners
 *
 * A listener is a function of yours that gets the events of one entity, its children, a subtree or
 * the whole world. It is called only from `dive_dispatch`, on that thread. A peer's events go one way
 * or the other: while it has listeners, `dive_next_events` gives `DIVE_ERROR_LISTENING`.
 *
 *   dive_listen(peer, room, DIVE_SCOPE_SUBTREE, DIVE_ON_ADDED | DIVE_ON_POSED, draw, view, NULL);
 *   while (dive_dispatch(peer, &more) == DIVE_OK) dive_poll(peer, more ? 0 : DIVE_SECOND, NULL);
 *
 * A callback may call any function but `dive_dispatch`: it may write, poll, add and remove
 * listeners, and even free the peer. It must return, and not throw or longjmp. The world is never
 * older than the event, so an id may be stale if an earlier callback destroyed its entity.
 *
 * An event's cost depends on the listeners whose scopes it is in, and not on the others or on its
 * depth. While any listens to children, or to a subtree below the root, the peer keeps a copy of
 * the tree's shape.
 * ================================================================================================
 */

/* Scope: the entity alone. */
#define DIVE_SCOPE_ENTITY 1

/* Scope: the entity and all under it, which for the root is the world. Whatever leaves is told of
 * one last time, as removed, hidden or moved. A branch that moves in or out is one event, for its
 * top. */
#define DIVE_SCOPE_SUBTREE 2

/* Scope: the children of the entity, but not itself. One that leaves is told of one last time. */
#define DIVE_SCOPE_CHILDREN 3

/* Kinds: `DIVE_EVENT_ADDED`. Join these with `|`. */
#define DIVE_ON_ADDED (1 << 8)

/* Kinds: `DIVE_EVENT_MOVED`. */
#define DIVE_ON_MOVED (1 << 9)

/* Kinds: `DIVE_EVENT_REMOVED`. */
#define DIVE_ON_REMOVED (1 << 10)

/* Kinds: `DIVE_EVENT_POSED`. */
#define DIVE_ON_POSED (1 << 11)

/* Kinds: `DIVE_EVENT_TYPED`. */
#define DIVE_ON_TYPED (1 << 12)

/* Kinds: `DIVE_EVENT_PROPERTY`. */
#define DIVE_ON_PROPERTY (1 << 13)

/* Kinds: `DIVE_EVENT_HIDDEN`. */
#define DIVE_ON_HIDDEN (1 << 14)

/* Kinds: `DIVE_EVENT_LINKED`. */
#define DIVE_ON_LINKED (1 << 15)

/* Kinds: `DIVE_EVENT_LINKED_TO`. */
#define DIVE_ON_LINKED_TO (1 << 16)

/* Kinds: `DIVE_EVENT_GRABBED`. */
#define DIVE_ON_GRABBED (1 << 17)

/* Kinds: all, including those that later versions add. */
#define DIVE_ON_ANY 2147483392

/* Gets an event, and the `user_data` that was given to `dive_listen`. The event and its key last
 * until it returns. */
typedef void (*dive_callback)(dive_peer *peer, const dive_event *event, void *user_data);

/* Adds a listener to `id`, with a `DIVE_SCOPE_` constant and one or more `DIVE_ON_` constants. It
 * starts with the next `dive_dispatch`, which includes the events that are waiting now. It stays
 * until `dive_unlisten`, even if the entity goes. `user_data` is only handed back, and may be
 * NULL. `listener` may be NULL, or gets a number that is never zero and never used twice. */
dive_result dive_listen(dive_peer *peer,
                        dive_id id,
                        uint32_t scope,
                        uint32_t kinds,
                        dive_callback callback,
                        void *user_data,
                        uint64_t *listener);

/* Removes a listener. It is never called again, even for the event that is being told, so its
 * user data can be freed at once. */
dive_result dive_unlisten(dive_peer *peer, uint64_t listener);

/* Takes every event that is waiting, and calls the listeners that want it, oldest first. What the
 * callbacks themselves change waits for the next call, so this always ends. `more` may be NULL, or
 * is told whether there may be such events. `DIVE_ERROR_FREED` means that a callback freed the
 * peer or left with it: no other was called after that, and the handle must not be used. */
dive_result dive_dispatch(dive_peer *peer, dive_bool *more);

#ifndef DIVE_NO_HOST

/* ================================================================================================
 * Scene files
 *
 * Loading gives a world its initial state, from a world file, a dump, glTF 2.0, OBJ, 3DS or VRML97:
 * see docs/scenes.md. Peers that load one file get one scene, and loading it again undoes no edit
 * or deletion. A library that was built without the `scenes` feature has none of this chapter.
 * ================================================================================================
 */

/* A file that has been read and checked, and can be loaded into any number of worlds. */
typedef struct dive_scene dive_scene;

/* How much a scene may take, with the files that it refers to. Growable. Zero is the default. */
typedef struct {
  /* The most bytes that are read, and the most that they may unpack to: 256 MiB. */
  uint64_t bytes;
  /* How long downloading may last: a minute. */
  uint64_t time;
} dive_scene_limits;

/* Reads a file, or a `file`, `http` or `https` URL, and loads it under the entity at `path`, which
 * is made if need be: "/" is the root. The peer is not polled meanwhile. */
dive_result dive_load(dive_peer *peer, const char *location, const char *path);

/* The reading half of `dive_load`, which needs no peer and so can run on any thread. `limits` may
 * be NULL. */
dive_result dive_scene_open(const char *location,
                            const dive_scene_limits *limits,
                            size_t limits_size,
                            dive_scene **scene);

/* The loading half of `dive_load`. `added` gets how many entities it made, `skipped` how many it
 * left out as destroyed or moved, and `stale` how many values stay as an earlier load made them,
 * although the scene differs. Any may be NULL. */
dive_result dive_scene_load(const dive_scene *scene,
                            dive_peer *peer,
                            const char *path,
                            size_t *added,
                            size_t *skipped,
                            size_t *stale);

/* Frees a scene. NULL does nothing. */
void dive_scene_free(dive_scene *scene);

/* Writes what is under `top` as glTF, if `file` ends in .glb or .gltf, or else as a world file.
 * The file is replaced at once, or not at all. */
dive_result dive_export(const dive_peer *peer, dive_id top, const char *file);

/* What was missing from the scene that this thread last read or exported: lines that each end in a
 * newline, or "". It is never NULL, and lasts until the thread reads or exports another. */
const char *dive_last_warnings(void);

#endif /* DIVE_NO_HOST */

/* ================================================================================================
 * Dropped datagrams
 *
 * Every dropped datagram is counted under a reason. Reasons are numbered from 0, and keep their
 * numbers; a number past the last gives `DIVE_ERROR_RANGE`, which ends a loop over them.
 * ================================================================================================
 */

/* Another application is using this address. */
#define DIVE_DROP_FOREIGN 0

/* A peer speaks a newer protocol version. */
#define DIVE_DROP_NEWER_VERSION 1

/* Another world shares this address. */
#define DIVE_DROP_OTHER_WORLD 2

/* A peer uses this world's name with a different key. */
#define DIVE_DROP_WRONG_KEY 3

/* A peer has this world sealed, and this one has it open. */
#define DIVE_DROP_SEALED 4

/* A peer has this world open, and this one has it sealed. */
#define DIVE_DROP_UNSEALED 5

/* It was damaged or forged. */
#define DIVE_DROP_UNAUTHENTIC 6

/* It was for a group that this peer has not joined. */
#define DIVE_DROP_NOT_JOINED 7

/* It was of a kind that only newer peers use. */
#define DIVE_DROP_UNKNOWN_CLASS 8

/* It was sent on another clock, as happens while joining. */
#define DIVE_DROP_OUT_OF_TIME 9

/* It had arrived before. */
#define DIVE_DROP_DUPLICATE 10

/* It broke the protocol. */
#define DIVE_DROP_MALFORMED 11

/* It asked for state from an address that has not proved itself. */
#define DIVE_DROP_UNVERIFIED 12

/* It did not fit the memory budget. */
#define DIVE_DROP_OVER_BUDGET 13

/* It was this peer's own, brought back by multicast. */
#define DIVE_DROP_OWN 14

/* It was a repair or a fragment of something that this peer does not lack. */
#define DIVE_DROP_UNWANTED 15

/* Too many large transfers were under way. */
#define DIVE_DROP_BUSY 16

/* Its sender has not shown this proxy a token for its world. */
#define DIVE_DROP_NOT_ADMITTED 17

/* It was for a peer that this proxy has not heard lately. */
#define DIVE_DROP_NO_ROUTE 18

/* A client sends or asks for more than this proxy allows, or more than it can take. */
#define DIVE_DROP_OVER_QUOTA 19

/* It was larger than its receiver takes. */
#define DIVE_DROP_TOO_LARGE 20

/* A reason's short, stable name for logs: "wrong-key". */
dive_result dive_drop_name(uint32_t reason, char *name, size_t capacity, size_t *len);

/* A reason as a sentence that a person can act on. */
dive_result dive_drop_text(uint32_t reason, char *text, size_t capacity, size_t *len);

/* ================================================================================================
 * Counters
 * ================================================================================================
 */

/* Totals since the peer started, without the network's own headers. Growable. */
typedef struct {
  /* Datagrams sent. */
  uint64_t datagrams_sent;
  /* Their bytes. */
  uint64_t bytes_sent;
  /* Datagrams received, dropped or not. */
  uint64_t datagrams_received;
  /* Their bytes. */
  uint64_t bytes_received;
  /* Requests sent for lost datagrams. */
  uint64_t requests_sent;
  /* Repairs sent in answer to others' requests. */
  uint64_t repairs_sent;
  /* Writes from other peers that changed the replica. A whole pose counts once. */
  uint64_t writes_applied;
  /* About how many bytes count against the memory budget now. */
  uint64_t memory;
} dive_counters;

/* What the peer has sent and received. */
dive_result dive_get_counters(const dive_peer *peer, dive_counters *counters, size_t counters_size);

/* How many datagrams were dropped for a `DIVE_DROP_` reason. */
dive_result dive_get_dropped(const dive_peer *peer, uint32_t reason, uint64_t *count);

#ifndef DIVE_NO_HOST

/* ================================================================================================
 * The relay
 *
 * A stand-in for a lossy multicast link, for tests and demonstrations. It carries datagrams between
 * hosts on 127.0.0.1 whose `relay_port` is its port. It runs on a thread of its own, and any number
 * of threads may use it at once.
 * ================================================================================================
 */

/* A running relay. */
typedef struct dive_relay dive_relay;

/* Starts a relay that drops each delivery with probability `loss`, as drawn from `seed`. */
dive_result dive_relay_start(float loss, uint64_t seed, dive_relay **relay);

/* Its port, for `dive_config`. */
dive_result dive_relay_port(const dive_relay *relay, uint32_t *port);

/* Changes the probability of loss: 0 heals the link and 1 cuts it. */
dive_result dive_relay_set_loss(const dive_relay *relay, float loss);

/* The deliveries made and dropped so far. A datagram for a group counts once for each receiver.
 * Either output may be NULL. */
dive_result dive_relay_count(const dive_relay *relay, uint64_t *forwarded, uint64_t *dropped);

/* Stops a relay, waits for its thread and frees it. NULL does nothing. */
void dive_relay_free(dive_relay *relay);

#endif /* DIVE_NO_HOST */

/* ================================================================================================
 * A peer's proxies
 *
 * A proxy carries a world where multicast does not go. A host is given its proxies by `via` in
 * `dive_config`, or by its ticket, and a sans-IO peer by `proxies`. Frames for a proxy come from
 * `dive_transmit` like any datagram. A peer whose ticket has a token also finds the proxies on its
 * own link, and subscribes to one more group to hear them.
 * ================================================================================================
 */

/* The proxy in use, or `DIVE_ERROR_NO_PROXY`. For a host, see `dive_get_proxy_address`. */
dive_result dive_get_proxy(const dive_peer *peer, dive_address *address);

/* How the peer stands with a proxy that it calls, as a `DIVE_PROXY_` constant. It recovers from
 * each by itself. For a host, see `dive_get_named_proxy`. */
dive_result dive_get_proxy_status(const dive_peer *peer,
                                  const dive_address *address,
                                  uint32_t *status);

/* ================================================================================================
 * Running a proxy
 *
 * A proxy holds no world's key. It admits by `tokens`: the text of a token file, with one line from
 * `dive_ticket_token` or `dive_master_line` for each world or user. Of a `dive_config` it reads
 * `proxies` or `via` as those to link to, `max_rate` as the limit of each client (125 MB a second
 * by default), `no_multicast`, `max_clients`, `admit_anyone`, and what chooses the interface.
 *
 * At the sans-IO level it has the loop of a peer, with two sides. The wide one is the socket at
 * the address that clients are given. The island is the socket that sends multicast, with those
 * that hear it. Never give a proxy its own multicast.
 * ================================================================================================
 */

/* Side: the socket at the address that clients and links are given. */
#define DIVE_SIDE_WIDE 1

/* Side: the sockets for multicast. */
#define DIVE_SIDE_ISLAND 2

/* A node of the DIVEBONE. Either level makes one. */
typedef struct dive_proxy dive_proxy;

/* Something that a proxy has to send. */
typedef struct {
  /* How many bytes of the buffer it takes. Zero means that there is nothing to send. */
  uint32_t len;
  /* The `DIVE_SIDE_` that sends it. */
  uint32_t side;
  /* Whether it goes to `channel`, and not to `address`. */
  dive_bool multicast;
  /* An address that you gave. */
  dive_address address;
  /* A channel of the island. */
  dive_channel channel;
} dive_route;

/* Someone that a proxy has admitted. Growable. */
typedef struct {
  /* Where it is. For a host, see `dive_proxy_get_caller_address`. */
  dive_address address;
  /* The `DIVE_SIDE_` that reaches it. */
  uint32_t side;
  /* Whether it is another proxy, and not a member of a world. */
  dive_bool is_link;
  /* False for a link that stands by, because there is another path. */
  dive_bool is_open;
  /* How many groups it wants. */
  uint32_t groups;
} dive_caller;

/* Starts a sans-IO proxy. `entropy` is as for `dive_new`. `tokens` may be NULL only with
 * `admit_anyone`. */
dive_result dive_proxy_new(const char *tokens,
                           const dive_config *config,
                           size_t config_size,
                           const uint8_t *entropy,
                           size_t entropy_len,
                           uint64_t now,
                           dive_proxy **proxy);

/* Takes in whatever has arrived on a side. Give it all that is waiting before you transmit, so
 * that datagrams share frames. */
dive_result dive_proxy_receive(dive_proxy *proxy,
                               uint64_t now,
                               uint32_t side,
                               const dive_address *from,
                               uint8_t *datagram,
                               size_t len);

/* Like `dive_transmit`. */
dive_result dive_proxy_transmit(dive_proxy *proxy,
                                uint64_t now,
                                uint8_t *buffer,
                                size_t capacity,
                                dive_route *route);

/* The next change in what to listen to on the island: `kind` gets a `DIVE_SUBSCRIPTION_`
 * constant, and unless that is `DIVE_SUBSCRIPTION_NONE`, `channel` gets the channel. */
dive_result dive_proxy_next_subscription(dive_proxy *proxy, uint32_t *kind, dive_channel *channel);

/* Like `dive_get_deadline`. */
dive_result dive_proxy_get_deadline(const dive_proxy *proxy, uint64_t *deadline);

/* Sans-IO level: replaces the `proxies` of its `dive_config`, which are those that it links to. */
dive_result dive_proxy_set_links(dive_proxy *proxy, const dive_address *proxies, size_t count);

/* How it stands with a link that it was given, counting from 0, as a `DIVE_PROXY_` constant.
 * `DIVE_ERROR_NO_PROXY` past the last. */
dive_result dive_proxy_get_link_status(const dive_proxy *proxy, size_t index, uint32_t *status);

/* Everyone that it has admitted. `caller_size` is `sizeof(dive_caller)`. */
dive_result dive_proxy_get_callers(const dive_proxy *proxy,
                                   dive_caller *callers,
                                   size_t caller_size,
                                   size_t capacity,
                                   size_t *len);

/* What it has sent and received. A frame counts as one datagram, and the other members are zero. */
dive_result dive_proxy_get_counters(const dive_proxy *proxy,
                                    dive_counters *counters,
                                    size_t counters_size);

/* Like `dive_get_dropped`. */
dive_result dive_proxy_get_dropped(const dive_proxy *proxy, uint32_t reason, uint64_t *count);

/* Stops a proxy of either level and frees it. NULL does nothing. */
void dive_proxy_free(dive_proxy *proxy);

#ifndef DIVE_NO_HOST

/* ================================================================================================
 * A proxy at the host level
 * ================================================================================================
 */

/* Starts a proxy at `address`, a "HOST:PORT". `tokens` may also be "@FILE" for a token file, or
 * NULL for all of this user's worlds. */
dive_result dive_proxy_start(const char *address,
                             const char *tokens,
                             const dive_config *config,
                             size_t config_size,
                             dive_proxy **proxy);

/* Forwards until a link's status or the interface changes, `dive_wake` is called, or `timeout`
 * passes. `why` is as for `dive_poll`. */
dive_result dive_proxy_poll(dive_proxy *proxy, uint64_t timeout, uint32_t *why);

/* Like `dive_waker_new`. */
dive_result dive_proxy_waker_new(const dive_proxy *proxy, dive_waker **waker);

/* Where it listens, as text, with the port that the system chose if it was given 0. */
dive_result dive_proxy_get_local_address(const dive_proxy *proxy,
                                         char *address,
                                         size_t capacity,
                                         size_t *len);

/* The name of its island's interface, or an empty string while it has none. */
dive_result dive_proxy_get_interface(const dive_proxy *proxy,
                                     char *name,
                                     size_t capacity,
                                     size_t *len);

/* The address, as text, of the caller at `index` in what `dive_proxy_get_callers` gives. */
dive_result dive_proxy_get_caller_address(const dive_proxy *proxy,
                                          size_t index,
                                          char *address,
                                          size_t capacity,
                                          size_t *len);

/* Like `dive_check_capture`. */
dive_result dive_proxy_check_capture(const dive_proxy *proxy);

/* Like `dive_get_socket_counters`. */
dive_result dive_proxy_get_socket_counters(const dive_proxy *proxy,
                                           dive_socket_counters *counters,
                                           size_t counters_size);

#endif /* DIVE_NO_HOST */

#ifndef DIVE_NO_HOST

/* ================================================================================================
 * Names
 *
 * A name server says where worlds are, and holds no key. An entry is one line of text, as in the
 * file of `dive names`: NAME [open] [public] [via=HOST:PORT]... [url=URL]. Its channel follows
 * from its name. These functions ask the servers that `names` in `dive_config` gives, or without
 * any, those on the local network. Of the rest they read what chooses the interface.
 * ================================================================================================
 */

/* Announcement: no server has answered yet. */
#define DIVE_NAMES_ASKING 1

/* Announcement: a server holds the entry. */
#define DIVE_NAMES_ANSWERED 2

/* Announcement: no server answers. */
#define DIVE_NAMES_SILENT 3

/* Announcement: the server does not have the world's token. */
#define DIVE_NAMES_REFUSED_TOKEN 4

/* Announcement: the server holds as many as it may. */
#define DIVE_NAMES_REFUSED_FULL 5

/* Announcement: the server was given an entry for the world, which stands. */
#define DIVE_NAMES_REFUSED_CONFIGURED 6

/* Field of an entry: its whole line. */
#define DIVE_ENTRY_LINE 1

/* Field of an entry: the world's name. */
#define DIVE_ENTRY_NAME 2

/* Field of an entry: its proxies with commas between, as `via` in `dive_config` takes them. */
#define DIVE_ENTRY_PROXIES 3

/* Field of an entry: the URL of the world's initial state, which nothing fetches unasked. */
#define DIVE_ENTRY_URL 4

/* Field of an entry: "open" if the world is said to be. */
#define DIVE_ENTRY_IS_OPEN 5

/* Field of an entry: "public" if the world is listed to everyone even though it is sealed. */
#define DIVE_ENTRY_IS_PUBLIC 6

/* Keeps a world known to name servers, on a thread of its own. */
typedef struct dive_announcement dive_announcement;

/* A name server. */
typedef struct dive_names dive_names;

/* Entries that name servers have given. */
typedef struct dive_worlds dive_worlds;

/* Asks where the world called `name` is, which gives one entry or none. With NULL it lists the
 * open and public worlds by name, and the sealed ones of servers that have this user's master
 * token. It waits for a few seconds at most, and fails with `DIVE_ERROR_NOBODY_ANSWERED`. */
dive_result dive_find_worlds(const char *name,
                             const dive_config *config,
                             size_t config_size,
                             dive_worlds **worlds,
                             size_t *count);

/* A `DIVE_ENTRY_` field of an entry, counting from 0. One that it lacks is an empty string. */
dive_result dive_worlds_get(const dive_worlds *worlds,
                            size_t index,
                            uint32_t field,
                            char *text,
                            size_t capacity,
                            size_t *len);

/* Frees entries. NULL does nothing. */
void dive_worlds_free(dive_worlds *worlds);

/* Announces a host's world, by its ticket's token, until `dive_announcement_free`. `entry` is the
 * line to announce, or NULL for the ticket's name and proxies. */
dive_result dive_announce(const dive_peer *peer,
                          const char *entry,
                          const dive_config *config,
                          size_t config_size,
                          dive_announcement **announcement);

/* How an announcement stands, as a `DIVE_NAMES_` constant. It keeps trying, whichever that is. */
dive_result dive_announcement_get_status(const dive_announcement *announcement, uint32_t *status);

/* Takes the entry back, which may take half a second, and frees it. NULL does nothing. */
void dive_announcement_free(dive_announcement *announcement);

/* Starts a name server, which answers by multicast unless `no_multicast` is set, and at `address`,
 * a "HOST:PORT", unless that is NULL. `entries` is lines of entries, "@FILE" for a file of them,
 * or NULL. `tokens` says whose announcements it takes, as for `dive_proxy_start`. */
dive_result dive_names_start(const char *address,
                             const char *entries,
                             const char *tokens,
                             const dive_config *config,
                             size_t config_size,
                             dive_names **server);

/* Answers until the interface changes, `dive_wake` is called, or `timeout` passes. `why` is as for
 * `dive_poll`. */
dive_result dive_names_poll(dive_names *server, uint64_t timeout, uint32_t *why);

/* Like `dive_waker_new`. */
dive_result dive_names_waker_new(const dive_names *server, dive_waker **waker);

/* Where it listens, as text, or an empty string if it answers only by multicast. */
dive_result dive_names_get_local_address(const dive_names *server,
                                         char *address,
                                         size_t capacity,
                                         size_t *len);

/* Stops a name server and frees it. NULL does nothing. */
void dive_names_free(dive_names *server);

#endif /* DIVE_NO_HOST */

#ifndef DIVE_NO_HOST

/* ================================================================================================
 * Gateways
 *
 * A gateway is an entity of the type "a3dl:gateway" that leads to another world. Its property
 * "world" is that world's name. It may also have "via", a list of "HOST:PORT"; "open", a bool; and
 * "at", a path there. Write and read these like any others: a ticket in one is refused.
 * ================================================================================================
 */

/* For `dive_follow`: the gateway may lead into an open world. */
#define DIVE_FOLLOW_ALLOW_OPEN 1

/* For `dive_follow`: start the world if nobody answers there, which may be for a wrong key. */
#define DIVE_FOLLOW_ALLOW_EMPTY 2

/* Enters the world that a gateway leads to, as a second host with the first one's settings, and
 * waits until that has caught up. `peer` keeps running, and is in its world afterwards whatever
 * happens; to go for good, `dive_leave` it. `flags` is a sum of `DIVE_FOLLOW_` constants.
 *
 * `ticket` is as `dive_join` takes it. With NULL, it is one for that world from the file "tickets"
 * in `dive_key_directory`, or else this user's own. */
dive_result dive_follow(dive_peer *peer,
                        dive_id gateway,
                        const char *ticket,
                        uint32_t flags,
                        dive_peer **second);

#endif /* DIVE_NO_HOST */

#ifndef DIVE_NO_HOST

/* ================================================================================================
 * Sites
 *
 * `dive_join`, `dive_start` and `dive_invite` take a "vop://" URL as the world, and call its site
 * with what `dive trust` has kept for it. Such a peer has a thread that keeps a TLS connection. If
 * it is shut out of the world, every call that waits gives `DIVE_ERROR_KEY_CHANGED`.
 * ================================================================================================
 */

/* If `path` is a URL, or leads from the entity `from` through a link to one, this enters the world
 * there as a visitor, which `second` gets, and `there` gets what the path comes to in that world.
 * If the path stays in this world, `second` gets NULL, and `there` the same path.
 *
 * The visitor shows only what the user keeps for that site. `peer` keeps running, and no failure
 * affects it. End the visit with `dive_leave`. */
dive_result dive_visit(dive_peer *peer,
                       dive_id from,
                       const char *path,
                       dive_peer **second,
                       char *there,
                       size_t capacity,
                       size_t *len);

/* Fails with the cause while the peer has no TLS connection to the site that its ticket names. It
 * goes on by its other ways meanwhile, and keeps calling. */
dive_result dive_check_site(const dive_peer *peer);

#endif /* DIVE_NO_HOST */

#ifndef DIVE_NO_HOST

/* ================================================================================================
 * Recordings
 *
 * A player and a recorder do for a host what `dive play` and `dive record` do. `convention` is as
 * their option takes it, such as "ros" or "z-up,mm,wxyz", or NULL to convert nothing.
 * ================================================================================================
 */

/* Feeds a recording into a world. */
typedef struct dive_player dive_player;

/* Writes a subtree's motion to a file. */
typedef struct dive_recorder dive_recorder;

/* Reads a file, and makes the entities that it needs at the path `at`. `speed` is how many times
 * faster than recorded it plays, above zero. */
dive_result dive_player_new(dive_peer *peer,
                            const char *file,
                            const char *at,
                            const char *convention,
                            double speed,
                            dive_player **player);

/* Writes the next frame if it is due. `done` says whether every frame is written. Until then,
 * `dive_poll` for `wait`, which may be NULL, and call this again. */
dive_result dive_player_advance(dive_player *player,
                                dive_peer *peer,
                                uint64_t *wait,
                                dive_bool *done);

/* Frees a player. NULL does nothing. */
void dive_player_free(dive_player *player);

/* Begins a file for what is, or will be, at `path`. One that is there gives `DIVE_ERROR_FILE`,
 * unless `overwrite` is set. */
dive_result dive_recorder_new(const char *file,
                              const char *path,
                              const char *convention,
                              dive_bool overwrite,
                              dive_recorder **recorder);

/* Like `dive_poll`, but writes each change as it arrives. It takes the peer's events, so it gives
 * `DIVE_ERROR_LISTENING` if there are listeners, and it may return early. */
dive_result dive_recorder_poll(dive_recorder *recorder,
                               dive_peer *peer,
                               uint64_t timeout,
                               uint32_t *why);

/* For a program that reads its own events: call this after every `dive_poll`. It looks at the whole
 * subtree, and misses poses that were replaced meanwhile. `wait`, which may be NULL, gets the
 * longest to poll for before the next call. */
dive_result dive_recorder_capture(dive_recorder *recorder, dive_peer *peer, uint64_t *wait);

/* Waits until the file is on disk, and frees the recorder whatever the result. If nothing was
 * recorded, that is `DIVE_ERROR_RECORDING`, and no file is left or changed. */
dive_result dive_recorder_finish(dive_recorder *recorder);

#endif /* DIVE_NO_HOST */

/* ================================================================================================
 * Trackers
 *
 * A tracker is a device's part in a world: it writes a few entities and follows a few properties.
 * It lives in storage of yours, and has no heap, I/O or clock. Some peer must be in the world to
 * answer it. There is nothing to free, and only one thread may use it at a time.
 *
 * `now` is a reading of a 32-bit counter that wraps. After `dive_tracker_init`,
 * `dive_tracker_join` and adding entities, the loop is:
 *
 *   1. hand each datagram that has arrived to `dive_tracker_receive`;
 *   2. write, and read what is followed;
 *   3. call `dive_tracker_transmit` and send what it gives, until it gives nothing;
 *   4. sleep until a datagram or a sample comes, or for `dive_tracker_get_wait`.
 *
 * One UDP socket on any port does it all. A tracker sends multicast, but need not hear any.
 * ================================================================================================
 */

/* No datagram to or from a tracker is larger. */
#define DIVE_TRACKER_DATAGRAM 272

/* How many entities a tracker holds, unless the library was built with another number in the
 * environment variable of this name. */
#define DIVE_TRACKER_ENTITIES 4

/* Likewise, how many properties and types it holds, over all its entities. */
#define DIVE_TRACKER_PROPERTIES 8

/* Enough storage for a tracker that holds no more than those. */
#define DIVE_TRACKER_SIZE 4096

/* The same, in a library for a 32-bit processor with no operating system. */
#define DIVE_TRACKER_SIZE_BARE 2048

/* Tracker status: no peer is answering. Writes wait, or go on being sent to where they last went. */
#define DIVE_TRACKER_SEARCHING 1

/* Tracker status: a peer is looking up its entities. */
#define DIVE_TRACKER_ENLISTING 2

/* Tracker status: its writes are reaching the world. */
#define DIVE_TRACKER_LIVE 3

/* Tracker status: an entity's path leads through an ephemeral entity or /lost+found. */
#define DIVE_TRACKER_REFUSED 4

/* A tracker. */
typedef struct dive_tracker dive_tracker;

/* The bytes of storage that a tracker needs in this build of the library. */
size_t dive_tracker_size(void);

/* Makes a tracker that is in no world yet. `storage` may have any alignment, and is the tracker's
 * for as long as you use that: do not move or copy it. */
dive_result dive_tracker_init(void *storage, size_t capacity, dive_tracker **tracker);

/* Enters the world of `ticket`, and leaves any other. `entropy` is at least `DIVE_ENTROPY_SIZE`
 * fresh random bytes. Secrecy rests on them: never give the same twice. The counter that `now` is
 * read from ticks 100 to 1,000,000,000 times a second. */
dive_result dive_tracker_join(dive_tracker *tracker,
                              const char *ticket,
                              const uint8_t *entropy,
                              size_t entropy_len,
                              uint32_t ticks_per_second);

/* Like `dive_tracker_join`, for a device with no entropy. It needs an id that no other device
 * has, such as a chip's serial number, and a count that you raise and store before every call. */
dive_result dive_tracker_join_on_device(dive_tracker *tracker,
                                        const char *ticket,
                                        const uint8_t *device_id,
                                        size_t device_id_len,
                                        uint64_t boot_count,
                                        uint32_t ticks_per_second);

/* As `dive_set_precision`. Rounding to 0.0001 metres and 0.01 degrees about halves a pose. */
dive_result dive_tracker_set_precision(dive_tracker *tracker, double metres, double degrees);

/* Lets a write wait this many microseconds for others to share its datagram. By default only the
 * writes made before a `dive_tracker_transmit` share one. */
dive_result dive_tracker_set_linger(dive_tracker *tracker, uint32_t linger);

/* Takes in a datagram, and decrypts it in place. `from` may be NULL where there is only one place
 * to send to, as on a serial line. A datagram that is of no use is dropped and counted. */
dive_result dive_tracker_receive(dive_tracker *tracker,
                                 uint32_t now,
                                 const dive_address *from,
                                 uint8_t *datagram,
                                 size_t len);

/* Writes the next datagram to `buffer`, whose capacity must be at least `DIVE_TRACKER_DATAGRAM`.
 * Call it until `datagram->len` is zero. On a slow link, call it only when there is room to send:
 * values that are overwritten meanwhile never go. */
dive_result dive_tracker_transmit(dive_tracker *tracker,
                                  uint32_t now,
                                  uint8_t *buffer,
                                  size_t capacity,
                                  dive_datagram *datagram);

/* Where to send a datagram that is for `group`. It needs a `dive_tracker_join` before it. */
dive_result dive_tracker_get_channel(const dive_tracker *tracker,
                                     uint64_t group,
                                     dive_channel *channel);

/* How many ticks after the latest `now` to call `dive_tracker_transmit`, if nothing arrives and
 * nothing is written before then. It is at most a second's worth. */
dive_result dive_tracker_get_wait(const dive_tracker *tracker, uint32_t *ticks);

/* How the tracker stood with its world at the latest `now`: a tracker status. It recovers from
 * each by itself. */
dive_result dive_tracker_get_status(const dive_tracker *tracker, uint32_t *status);

/* What the world's clock read at the latest `now`, or `DIVE_ERROR_JOINING` until a peer answers. */
dive_result dive_tracker_get_world_time(const dive_tracker *tracker, uint64_t *time);

/* How many datagrams were dropped for a `DIVE_DROP_` reason, modulo 65,536. */
dive_result dive_tracker_get_dropped(const dive_tracker *tracker, uint32_t reason, uint32_t *count);

/* ================================================================================================
 * A tracker's entities
 *
 * The tracker keeps the pointer to each path, key and type, so the string must stay as it is for
 * as long as you use the tracker. A string literal does. A key or a type is at most 32 bytes, and
 * a value that is text or bytes at most 22.
 *
 * A write's `now` dates it, and may be up to 2^30 ticks ago, as when an interrupt noted the moment
 * of a sample.
 * ================================================================================================
 */

/* One of a tracker's entities. They are numbered from 0 in the order of their adding. */
typedef uint32_t dive_entity_handle;

/* One of a tracker's properties. */
typedef uint32_t dive_property_handle;

/* No property. */
#define DIVE_NO_PROPERTY 65535

/* Adds the entity at a path from the root. A peer makes it whenever it is missing, as
 * `dive_ensure_path` does, so it is the same entity after a reboot. */
dive_result dive_tracker_entity(dive_tracker *tracker,
                                const char *path,
                                dive_entity_handle *entity);

/* Adds a property for the tracker to set. */
dive_result dive_tracker_property(dive_tracker *tracker,
                                  dive_entity_handle entity,
                                  const char *key,
                                  dive_property_handle *property);

/* Adds a property whose value the tracker is told. It may set it as well. */
dive_result dive_tracker_follow(dive_tracker *tracker,
                                dive_entity_handle entity,
                                const char *key,
                                dive_property_handle *property);

/* Gives an entity a type, which takes the room of a property. */
dive_result dive_tracker_add_type(dive_tracker *tracker,
                                  dive_entity_handle entity,
                                  const char *name);

/* Sets the position and the rotation. */
dive_result dive_tracker_set_pose(dive_tracker *tracker,
                                  uint32_t now,
                                  dive_entity_handle entity,
                                  const dive_pose *pose);

/* The same from three floats and four, which links no routines for double precision. */
dive_result dive_tracker_set_pose_f32(dive_tracker *tracker,
                                      uint32_t now,
                                      dive_entity_handle entity,
                                      const float *position,
                                      const float *rotation);

/* Sets the position. It is sent with the last rotation, if one was ever set. */
dive_result dive_tracker_set_position(dive_tracker *tracker,
                                      uint32_t now,
                                      dive_entity_handle entity,
                                      double x,
                                      double y,
                                      double z);

/* Sets the rotation, as a quaternion. It is sent with the last position, if one was ever set. */
dive_result dive_tracker_set_rotation(dive_tracker *tracker,
                                      uint32_t now,
                                      dive_entity_handle entity,
                                      float x,
                                      float y,
                                      float z,
                                      float w);

/* Says that the pose cannot be trusted, until the next one. */
dive_result dive_tracker_occlude(dive_tracker *tracker, uint32_t now, dive_entity_handle entity);

/* Sets a property to true or false. */
dive_result dive_tracker_set_bool(dive_tracker *tracker,
                                  uint32_t now,
                                  dive_property_handle property,
                                  dive_bool value);

/* Sets a property to a whole number. */
dive_result dive_tracker_set_int(dive_tracker *tracker,
                                 uint32_t now,
                                 dive_property_handle property,
                                 int64_t value);

/* Sets a property to a finite number. */
dive_result dive_tracker_set_float(dive_tracker *tracker,
                                   uint32_t now,
                                   dive_property_handle property,
                                   double value);

/* Sets a property to a text, which is copied. */
dive_result dive_tracker_set_text(dive_tracker *tracker,
                                  uint32_t now,
                                  dive_property_handle property,
                                  const char *text);

/* Sets a property to any bytes, which are copied. */
dive_result dive_tracker_set_bytes(dive_tracker *tracker,
                                   uint32_t now,
                                   dive_property_handle property,
                                   const uint8_t *bytes,
                                   size_t len);

/* A followed property that the world has changed since this last gave it, or `DIVE_NO_PROPERTY`. */
dive_result dive_tracker_next_change(dive_tracker *tracker, dive_property_handle *property);

/* A followed property that is true or false. Like those below, it gives
 * `DIVE_ERROR_NO_SUCH_PROPERTY` while there is no value, and `DIVE_ERROR_NOT_SCALAR` while the
 * world has one that a tracker cannot hold. */
dive_result dive_tracker_get_bool(const dive_tracker *tracker,
                                  dive_property_handle property,
                                  dive_bool *value);

/* A followed property that is a whole number. */
dive_result dive_tracker_get_int(const dive_tracker *tracker,
                                 dive_property_handle property,
                                 int64_t *value);

/* A followed property that is a floating-point number. */
dive_result dive_tracker_get_float(const dive_tracker *tracker,
                                   dive_property_handle property,
                                   double *value);

/* A followed property that is text. */
dive_result dive_tracker_get_text(const dive_tracker *tracker,
                                  dive_property_handle property,
                                  char *text,
                                  size_t capacity,
                                  size_t *len);

/* A followed property that is bytes. */
dive_result dive_tracker_get_bytes(const dive_tracker *tracker,
                                   dive_property_handle property,
                                   uint8_t *bytes,
                                   size_t capacity,
                                   size_t *len);

/* ================================================================================================
 * A tracker's proxy
 *
 * An uplink carries a tracker's datagrams through one proxy, by unicast alone. Call its receive,
 * transmit and wait in place of the tracker's, and send everything to the proxy's address. Like a
 * tracker it lives in storage of yours, and there is nothing to free.
 * ================================================================================================
 */

/* Enough storage for an uplink. */
#define DIVE_UPLINK_SIZE 128

/* Proxy status: it is not answering. */
#define DIVE_PROXY_SILENT 1

/* Proxy status: it carries this machine's datagrams. */
#define DIVE_PROXY_ADMITTED 2

/* Proxy status: it refuses, since it does not have the token. */
#define DIVE_PROXY_REFUSED_TOKEN 3

/* Proxy status: it refuses, since it has as many callers as it may. */
#define DIVE_PROXY_REFUSED_FULL 4

/* A tracker's way to a proxy. */
typedef struct dive_uplink dive_uplink;

/* Makes an uplink for the world that `tracker` has joined, with the token in `ticket`. Make it
 * again whenever the tracker joins again. `storage` may have any alignment. */
dive_result dive_uplink_init(void *storage,
                             size_t capacity,
                             const dive_tracker *tracker,
                             const char *ticket,
                             dive_uplink **uplink);

/* Takes in whatever has come to the socket. What is of no use is counted by the tracker. */
dive_result dive_uplink_receive(dive_uplink *uplink,
                                dive_tracker *tracker,
                                uint32_t now,
                                uint8_t *frame,
                                size_t len);

/* Writes the next frame for the proxy to `buffer`, whose capacity must be at least
 * `DIVE_TRACKER_DATAGRAM`. Call it until `len` is zero. */
dive_result dive_uplink_transmit(dive_uplink *uplink,
                                 dive_tracker *tracker,
                                 uint32_t now,
                                 uint8_t *buffer,
                                 size_t capacity,
                                 size_t *len);

/* As `dive_tracker_get_wait`, for `dive_uplink_transmit`. */
dive_result dive_uplink_get_wait(const dive_uplink *uplink,
                                 const dive_tracker *tracker,
                                 uint32_t *ticks);

/* How the tracker stood with the proxy at the latest `now`, as a `DIVE_PROXY_` constant. */
dive_result dive_uplink_get_status(const dive_uplink *uplink,
                                   const dive_tracker *tracker,
                                   uint32_t *status);

/* ================================================================================================
 * A tracker's messages
 *
 * A mailbox makes a tracker the owner of its entities, and holds their messages, one at a time.
 * Call its receive, transmit and wait in place of the tracker's or the uplink's. In each, `uplink`
 * is NULL unless the tracker has one. It lives in storage of yours, and there is nothing to free.
 * ================================================================================================
 */

/* Enough storage for a mailbox. */
#define DIVE_MAILBOX_SIZE 256

/* Where a tracker's messages come. */
typedef struct dive_mailbox dive_mailbox;

/* A message to a tracker. Its texts have no NUL, and last until the mailbox next receives. */
typedef struct {
  /* The incarnation of the peer that sent it. */
  uint64_t sender;
  /* Its number among that peer's messages. */
  uint64_t nonce;
  /* What it asks for. */
  const char *method;
  /* Its type. */
  const char *kind;
  /* The length of the method. */
  uint32_t method_len;
  /* The length of the type. */
  uint32_t kind_len;
  /* The handle of the entity that it is for. */
  uint32_t entity;
  /* How many parameters it has. */
  uint32_t param_count;
  /* The entity that it is from, as the members of a `dive_id`. */
  uint32_t from[3];
} dive_tracker_message;

/* A parameter of such a message. Its texts have no NUL either. */
typedef struct {
  /* A `DIVE_BOOL` or a `DIVE_INT`. */
  int64_t integer;
  /* A `DIVE_FLOAT`. */
  double number;
  /* A `DIVE_TEXT` or `DIVE_BYTES`, of `len` bytes. */
  const uint8_t *bytes;
  /* The key. */
  const char *key;
  /* The length of the text or the bytes. */
  uint32_t len;
  /* The length of the key. */
  uint32_t key_len;
  /* Which of those it is, or zero for a list or a map. */
  uint32_t kind;
} dive_tracker_param;

/* Makes an empty mailbox. `storage` may have any alignment. */
dive_result dive_mailbox_init(void *storage, size_t capacity, dive_mailbox **mailbox);

/* As `dive_tracker_receive`, or with an uplink as `dive_uplink_receive`. */
dive_result dive_mailbox_receive(dive_mailbox *mailbox,
                                 dive_uplink *uplink,
                                 dive_tracker *tracker,
                                 uint32_t now,
                                 const dive_address *from,
                                 uint8_t *datagram,
                                 size_t len);

/* As `dive_tracker_transmit`. With an uplink only `datagram->len` is set, and it goes to the proxy. */
dive_result dive_mailbox_transmit(dive_mailbox *mailbox,
                                  dive_uplink *uplink,
                                  dive_tracker *tracker,
                                  uint32_t now,
                                  uint8_t *buffer,
                                  size_t capacity,
                                  dive_datagram *datagram);

/* As `dive_tracker_get_wait`, for `dive_mailbox_transmit`. */
dive_result dive_mailbox_get_wait(const dive_mailbox *mailbox,
                                  const dive_uplink *uplink,
                                  const dive_tracker *tracker,
                                  uint32_t *ticks);

/* Gives the message that has come, once, or else `DIVE_ERROR_NO_MESSAGE`. Only then can the next
 * come. */
dive_result dive_mailbox_take(dive_mailbox *mailbox, dive_tracker_message *message);

/* A parameter of the message that came last, counting from 0. */
dive_result dive_mailbox_get_param(const dive_mailbox *mailbox,
                                   uint32_t index,
                                   dive_tracker_param *param);

/* ================================================================================================
 * Serial lines
 *
 * A tracker that has only a UART frames every datagram, whatever its destination, and gives each
 * byte that arrives to a decoder. At the other end of the line is `dive bridge serial`.
 * ================================================================================================
 */

/* No frame is larger. */
#define DIVE_MAX_FRAME 280

/* Enough storage for a decoder. */
#define DIVE_DECODER_SIZE 320

/* Finds the datagrams in a stream of bytes. Whatever came before, it finds the next whole frame. */
typedef struct dive_decoder dive_decoder;

/* What a decoder has found between delimiters, modulo 2^32. Growable. */
typedef struct {
  /* Frames that gave a datagram. */
  uint32_t intact;
  /* Runs that were cut short or failed their checksum: damage, noise, or text. */
  uint32_t damaged;
  /* Runs that were too long to be a frame. */
  uint32_t overlong;
} dive_frame_counters;

/* Writes the frame of a datagram of 1 to `DIVE_TRACKER_DATAGRAM` bytes, and the frame's length.
 * The capacity must be at least `DIVE_MAX_FRAME`. */
dive_result dive_frame_encode(const uint8_t *datagram,
                              size_t datagram_len,
                              uint8_t *frame,
                              size_t capacity,
                              size_t *len);

/* Makes a decoder. `storage` may have any alignment, and is the decoder's for as long as you use
 * that. There is nothing to free. */
dive_result dive_decoder_init(void *storage, size_t capacity, dive_decoder **decoder);

/* Takes the next byte. If that completes a datagram, `datagram` and `len` are set to it, and
 * otherwise to NULL and zero. It lies in the decoder, and is yours to change until the next call. */
dive_result dive_decoder_push(dive_decoder *decoder, uint8_t byte, uint8_t **datagram, size_t *len);

/* What the decoder has found and dropped so far. */
dive_result dive_decoder_get_counters(const dive_decoder *decoder,
                                      dive_frame_counters *counters,
                                      size_t counters_size);

/* ================================================================================================
 * Bare metal
 *
 * Where there is no operating system, you define these functions and the linker finds them. The
 * library calls them only from within your calls to it. One that was built without the `peer`
 * feature has no heap, and needs only `dive_port_abort`. With a C library they are one line each:
 *
 *   void dive_port_abort(void) { abort(); }
 *   void *dive_port_malloc(size_t size) { return malloc(size); }
 *   void dive_port_free(void *block) { free(block); }
 * ================================================================================================
 */

/* Stops or resets the device, since the library has a bug or the heap is used up. If it
 * returns, the library spins for ever. */
extern void dive_port_abort(void);

/* Gives `size` bytes, which is never zero, at any alignment. NULL leads to `dive_port_abort`. */
extern void *dive_port_malloc(size_t size);

/* Takes back what `dive_port_malloc` gave. It is never given NULL. */
extern void dive_port_free(void *block);

#ifdef __cplusplus
}
#endif

#endif /* DIVE_H */
