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

#define DIVE_VERSION "@VERSION@"

#define DIVE_MILLISECOND ((uint64_t)1000)
#define DIVE_SECOND ((uint64_t)1000000)
/* A timeout that never passes. */
#define DIVE_FOREVER (~(uint64_t)0)

#ifdef __cplusplus
extern "C" {
#endif
