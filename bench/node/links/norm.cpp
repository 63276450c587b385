// NORM: updates end to end in one reliable byte stream, at a fixed rate. Its header is not C.

#include <normApi.h>
#include <poll.h>
#include <string.h>

#include "link.h"

namespace {

// A whole number of updates.
const UINT16 SEGMENT = 1408;
const UINT16 BLOCK = 64;
// Computing parity costs more than it saves here.
const UINT16 PARITY = 0;
const UINT32 BUFFER = 16 << 20;
// What NORM's timers are scaled by, in seconds.
const double ROUND_TRIP = 0.001;
const uint32_t GREETING = UINT32_MAX;
const int GREETINGS = 8;

struct setup given;
NormInstanceHandle instance;
NormSessionHandle session;
NormObjectHandle outgoing;

// NORM's own flow control goes by timers, and overwrites what a slow receiver still lacks. So the
// writer asks for acknowledgements, and stays within a window of them. These count bytes.
const uint64_t WINDOW = BUFFER / 2;
uint64_t written, asked, acknowledged;

void ask_if_ahead_by(uint64_t bytes)
{
    if (!given.rally && asked == acknowledged && written - acknowledged >= bytes) {
        require(NormSetWatermark(session, outgoing), "ask for acknowledgements");
        asked = written;
    }
}

void on_answers()
{
    if (NormGetAckingStatus(session) == NORM_ACK_SUCCESS)
        acknowledged = asked;
    else
        NormResetWatermark(session);
}

void read_stream(NormObjectHandle stream)
{
    static record records[2048];
    // Bytes of an update whose end has yet to come.
    static size_t held;
    char *bytes = reinterpret_cast<char *>(records);
    for (bool more = true; more;) {
        unsigned room = sizeof records - held, length = room;
        require(NormStreamRead(stream, bytes + held, &length), "repair NORM's stream");
        more = length == room;
        size_t count = (held + length) / sizeof(record);
        held = (held + length) % sizeof(record);
        size_t first = 0;
        while (first < count && records[first].entity == GREETING)
            first++;
        if (first < count)
            deliver(&given, records + first, count - first);
        memmove(bytes, records + count, held);
    }
}

void take_event()
{
    pollfd events = {NormGetDescriptor(instance), POLLIN, 0};
    NormEvent event;
    if (poll(&events, 1, given.serve_microseconds / 1000) <= 0 ||
        !NormGetNextEvent(instance, &event, false))
        return;
    require(event.type != NORM_RX_OBJECT_ABORTED, "keep up with NORM's stream");
    if (event.type == NORM_RX_OBJECT_UPDATED)
        read_stream(event.object);
    if (event.type == NORM_TX_WATERMARK_COMPLETED)
        on_answers();
}

} // namespace

void link_open(const struct setup *setup)
{
    given = *setup;
    instance = NormCreateInstance();
    require(instance != NORM_INSTANCE_INVALID, "start NORM");
    session = NormCreateSession(instance, "239.255.0.1", 7400, given.host + 1);
    require(session != NORM_SESSION_INVALID, "make a NORM session");
    if (reads(&given)) {
        NormSetDefaultSyncPolicy(session, NORM_SYNC_STREAM);
        NormSetDefaultUnicastNack(session, true);
        require(NormStartReceiver(session, 2 * BUFFER), "start a NORM receiver");
    }
    if (writes(&given)) {
        NormSetTxRate(session, given.megabits * 1e6);
        NormSetGrttEstimate(session, ROUND_TRIP);
        NormSetGrttMax(session, ROUND_TRIP);
        NormSetBackoffFactor(session, 0);
        NormSetGroupSize(session, given.hosts);
        NormSetFlowControl(session, 0);
        for (uint32_t host = 1; host < given.hosts && !given.rally; host++)
            require(NormAddAckingNode(session, host + 1), "name a receiver");
        require(NormStartSender(session, 1, BUFFER, SEGMENT, BLOCK, PARITY), "start a NORM sender");
        NormSetTxSocketBuffer(session, SOCKET_BUFFER);
        outgoing = NormStreamOpen(session, BUFFER);
        require(outgoing != NORM_OBJECT_INVALID, "open a NORM stream");
    }
    NormSetRxSocketBuffer(session, SOCKET_BUFFER);
}

// A receiver asks for a stream from its start, but only once it has heard some of it. In a rally
// nothing would follow the loss of the first pose, so greetings go before it.
bool link_is_connected(void)
{
    const record greeting = {GREETING, {}};
    for (int i = 0; given.rally && i < GREETINGS; i++)
        link_send(&greeting, 1);
    return true;
}

void link_send(const record *records, size_t count)
{
    const char *bytes = reinterpret_cast<const char *>(records);
    for (size_t left = count * sizeof(record); left > 0;) {
        unsigned taken = NormStreamWrite(outgoing, bytes, left);
        bytes += taken;
        left -= taken;
        written += taken;
        if (left > 0)
            take_event();
    }
    NormStreamFlush(outgoing, false, given.rally ? NORM_FLUSH_ACTIVE : NORM_FLUSH_PASSIVE);
    ask_if_ahead_by(WINDOW / 2);
    while (!given.rally && written - acknowledged >= WINDOW) {
        take_event();
        ask_if_ahead_by(WINDOW / 2);
    }
}

void link_serve(void)
{
    ask_if_ahead_by(1);
    take_event();
}
