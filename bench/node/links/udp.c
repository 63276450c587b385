/* The floor: multicast datagrams like libdive's, with no header, cipher, pacing or repair. */

#define _GNU_SOURCE

#include <arpa/inet.h>
#include <errno.h>
#include <netinet/udp.h>
#include <sched.h>
#include <string.h>
#include <sys/socket.h>

#include "link.h"

enum {
    /* libdive's largest datagram, and its datagram for a lone pose. */
    DATAGRAM = 1200,
    LONE_DATAGRAM = 80,
    /* A 16-bit id and a pose, so that a datagram holds no fewer updates than libdive's. */
    PACKED = 30,
    PER_DATAGRAM = DATAGRAM / PACKED,
    /* As many as fit one UDP send. */
    RUN = 54,
    SLOTS = 32,
    SLOT = 1 << 16,
};

static struct setup setup;
static int sender, receiver;

static void set(int socket, int level, int name, int value)
{
    require(setsockopt(socket, level, name, &value, sizeof value) == 0, "set a socket option");
}

/* Where `host` sends. */
static struct sockaddr_in group(uint32_t host)
{
    return (struct sockaddr_in){
        .sin_family = AF_INET,
        .sin_port = htons(7400),
        .sin_addr.s_addr = htonl(0xefff0001 + host),
    };
}

void link_open(const struct setup *given)
{
    setup = *given;
    struct sockaddr_in to = group(setup.host), from = group(setup.host == 0);
    struct ip_mreq membership = {.imr_multiaddr = from.sin_addr};
    struct timeval patience = {.tv_usec = setup.serve_microseconds};

    sender = socket(AF_INET, SOCK_DGRAM, 0);
    set(sender, SOL_SOCKET, SO_SNDBUF, SOCKET_BUFFER);
    set(sender, IPPROTO_IP, IP_MULTICAST_LOOP, 0);
    set(sender, SOL_UDP, UDP_SEGMENT, setup.offload ? DATAGRAM : 0);
    require(connect(sender, (struct sockaddr *)&to, sizeof to) == 0, "reach the group");

    receiver = socket(AF_INET, SOCK_DGRAM, 0);
    set(receiver, SOL_SOCKET, SO_RCVBUF, SOCKET_BUFFER);
    set(receiver, SOL_UDP, UDP_GRO, setup.offload);
    require(!setsockopt(receiver, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience),
            "set a timeout");
    require(!bind(receiver, (struct sockaddr *)&from, sizeof from), "bind a socket");
    require(!setsockopt(receiver, IPPROTO_IP, IP_ADD_MEMBERSHIP, &membership, sizeof membership),
            "join the group");
}

bool link_is_connected(void)
{
    return true;
}

static void send_singly(uint8_t *bytes, size_t length)
{
    struct iovec parts[RUN];
    struct mmsghdr messages[RUN];
    int count = 0;
    for (size_t at = 0; at < length; at += DATAGRAM, count++) {
        parts[count] = (struct iovec){bytes + at, length - at < DATAGRAM ? length - at : DATAGRAM};
        messages[count] = (struct mmsghdr){.msg_hdr = {.msg_iov = &parts[count], .msg_iovlen = 1}};
    }
    require(sendmmsg(sender, messages, count, 0) == count, "send");
}

static void send_run(const struct record *records, size_t count)
{
    static uint8_t bytes[RUN * DATAGRAM];
    for (size_t i = 0; i < count; i++) {
        uint16_t entity = records[i].entity;
        memcpy(bytes + i * PACKED, &entity, sizeof entity);
        memcpy(bytes + i * PACKED + sizeof entity, records[i].pose, sizeof records[i].pose);
    }
    size_t length = setup.rally ? LONE_DATAGRAM : count * PACKED;
    if (setup.offload || setup.rally)
        require(send(sender, bytes, length, 0) >= 0, "send");
    else
        send_singly(bytes, length);
}

void link_send(const struct record *records, size_t count)
{
    const size_t most = RUN * PER_DATAGRAM;
    for (size_t at = 0; at < count; at += most)
        send_run(records + at, count - at < most ? count - at : most);
    /* Receivers that wait for this core would otherwise overflow, and the work be wasted. */
    if (!setup.rally)
        sched_yield();
}

static void unpack(const uint8_t *bytes, size_t length)
{
    static struct record records[SLOT / PACKED];
    size_t count = setup.rally ? 1 : length / PACKED;
    for (size_t i = 0; i < count; i++) {
        uint16_t entity;
        memcpy(&entity, bytes + i * PACKED, sizeof entity);
        memcpy(records[i].pose, bytes + i * PACKED + sizeof entity, sizeof records[i].pose);
        records[i].entity = entity;
    }
    deliver(&setup, records, count);
}

/* The socket's own timeout ends the wait, which saves a system call. */
void link_serve(void)
{
    static uint8_t slots[SLOTS][SLOT];
    struct iovec parts[SLOTS];
    struct mmsghdr messages[SLOTS];
    int wanted = setup.rally ? 1 : SLOTS;
    for (int i = 0; i < wanted; i++) {
        parts[i] = (struct iovec){slots[i], SLOT};
        messages[i] = (struct mmsghdr){.msg_hdr = {.msg_iov = &parts[i], .msg_iovlen = 1}};
    }
    int count = recvmmsg(receiver, messages, wanted, MSG_WAITFORONE, NULL);
    require(count >= 0 || errno == EAGAIN || errno == EINTR, "receive");
    for (int i = 0; i < count; i++)
        unpack(slots[i], messages[i].msg_len);
}
