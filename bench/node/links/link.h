/* What a node needs of a library that carries messages. ../src/shim.rs is the other side. */

#ifndef LINK_H
#define LINK_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <unistd.h>

#ifdef __cplusplus
extern "C" {
#endif

/* What libdive asks for. Linux trims it to net.core.rmem_max for all alike. */
#define SOCKET_BUFFER (8 << 20)

/* One update. */
struct record {
    uint32_t entity;
    float pose[7];
};

struct setup {
    /* Host 0 writes. In a rally, host 1 writes back. */
    uint32_t host;
    uint32_t hosts;
    bool rally;
    bool lossy;
    /* For plain UDP: whether the kernel cuts and joins runs of datagrams. */
    bool offload;
    /* For NORM: the fixed rate. */
    double megabits;
    /* For zenoh: the address of host 0. */
    uint8_t first[4];
    /* The longest wait in `link_serve`. */
    uint32_t serve_microseconds;
    /* Applies what has arrived, on any thread. True means that `answer` is to be sent at once. */
    bool (*hear)(const void *inbox, const struct record *records, size_t count,
                 struct record *answer);
    const void *inbox;
};

/* A process has one link, which lasts as long as it does. Any failure ends the process. */
void link_open(const struct setup *setup);

/* Whether what is sent from now on will be heard. */
bool link_is_connected(void);

/* Returns when the library has taken them all, and holds none back for company. */
void link_send(const struct record *records, size_t count);

/* Receives for a short while, or sleeps if the library has threads for that. */
void link_serve(void);

static inline void require(bool done, const char *job)
{
    if (!done) {
        fprintf(stderr, "cannot %s\n", job);
        _exit(1);
    }
}

static inline bool writes(const struct setup *setup)
{
    return setup->rally || setup->host == 0;
}

static inline bool reads(const struct setup *setup)
{
    return setup->rally || setup->host != 0;
}

/* Hands over what has arrived, and answers from the same thread. */
static inline void deliver(const struct setup *setup, const struct record *records, size_t count)
{
    struct record answer;
    if (setup->hear(setup->inbox, records, count, &answer))
        link_send(&answer, 1);
}

#ifdef __cplusplus
}
#endif

#endif
