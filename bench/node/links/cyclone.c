/* Cyclone DDS: one reliable sample an update, taken on the thread that receives it. */

#include <dds/dds.h>

#include "link.h"
#include "update.h"

enum { DOMAIN = 0, TAKE = 256 };

/* Discovery is repeated often because it suffers loss too. */
static const char COMMON[] =
    "<General><Interfaces><NetworkInterface name='eth0'/></Interfaces></General>"
    "<Discovery><SPDPInterval>100ms</SPDPInterval></Discovery>"
    "<Internal><SocketReceiveBufferSize max='8MiB'/><SocketSendBufferSize max='8MiB'/></Internal>";

static const char LOSSLESS[] = "<General><MaxMessageSize>65500B</MaxMessageSize></General>";

/* A message that IP has to fragment is lost with any of its fragments. By default a reader keeps
 * only 128 samples that follow a gap, which makes a stream several times slower. */
#define LOSSY(nack, heartbeat)                                                                   \
    "<General><MaxMessageSize>1472B</MaxMessageSize>"                                            \
    "<MaxRexmitMessageSize>1472B</MaxRexmitMessageSize></General>"                               \
    "<Internal><NackDelay>" nack "</NackDelay>"                                                  \
    "<HeartbeatInterval min='" heartbeat "' minsched='" heartbeat "'>" heartbeat                 \
    "</HeartbeatInterval>"                                                                       \
    "<Watermarks><WhcHigh>2MB</WhcHigh><WhcHighInit>2MB</WhcHighInit>"                           \
    "<WhcAdaptive>false</WhcAdaptive></Watermarks>"                                              \
    "<PrimaryReorderMaxSamples>32768</PrimaryReorderMaxSamples>"                                 \
    "<SecondaryReorderMaxSamples>32768</SecondaryReorderMaxSamples>"                             \
    "<DeliveryQueueMaxSamples>32768</DeliveryQueueMaxSamples>"                                   \
    "<MaxQueuedRexmitMessages>4000</MaxQueuedRexmitMessages></Internal>"

static const char LOSSY_STREAM[] = LOSSY("1ms", "2ms");
static const char LOSSY_RALLY[] = LOSSY("0ms", "200us");

static struct setup setup;
static dds_entity_t writer, reader;

static dds_entity_t checked(dds_entity_t result)
{
    if (result < 0)
        fprintf(stderr, "Cyclone DDS: %s\n", dds_strretcode(result));
    require(result >= 0, "use Cyclone DDS");
    return result;
}

static void on_data(dds_entity_t source, void *unused)
{
    static struct record records[TAKE];
    static void *samples[TAKE];
    static dds_sample_info_t infos[TAKE];
    (void)unused;
    if (!samples[0])
        for (int i = 0; i < TAKE; i++)
            samples[i] = &records[i];
    int count;
    do {
        count = checked(dds_take(source, samples, infos, TAKE, TAKE));
        for (int i = 0; i < count; i++)
            if (infos[i].valid_data)
                deliver(&setup, &records[i], 1);
    } while (count == TAKE);
}

static dds_entity_t topic(dds_entity_t participant, bool outward)
{
    const char *name = outward ? "out" : "back";
    return checked(dds_create_topic(participant, &Update_desc, name, NULL, NULL));
}

void link_open(const struct setup *given)
{
    setup = *given;
    const char *lossy = setup.rally ? LOSSY_RALLY : LOSSY_STREAM;
    char config[2048];
    snprintf(config, sizeof config, "%s,%s", COMMON, setup.lossy ? lossy : LOSSLESS);
    checked(dds_create_domain(DOMAIN, config));
    dds_write_set_batch(!setup.rally);
    dds_entity_t participant = checked(dds_create_participant(DOMAIN, NULL, NULL));

    dds_qos_t *qos = dds_create_qos();
    dds_qset_reliability(qos, DDS_RELIABILITY_RELIABLE, DDS_SECS(10));
    /* Keeping all can block a write, and so the very thread that takes in acknowledgements. */
    dds_qset_history(qos, setup.rally ? DDS_HISTORY_KEEP_LAST : DDS_HISTORY_KEEP_ALL, 1);
    if (writes(&setup)) {
        dds_entity_t to = topic(participant, setup.host == 0);
        writer = checked(dds_create_writer(participant, to, qos, NULL));
    }
    if (reads(&setup)) {
        dds_listener_t *listener = dds_create_listener(NULL);
        dds_lset_data_available(listener, on_data);
        dds_entity_t from = topic(participant, setup.host != 0);
        reader = checked(dds_create_reader(participant, from, qos, listener));
        dds_delete_listener(listener);
    }
    dds_delete_qos(qos);
}

bool link_is_connected(void)
{
    int others = setup.hosts - 1;
    return (!writer || checked(dds_get_matched_subscriptions(writer, NULL, 0)) == others) &&
           (!reader || checked(dds_get_matched_publications(reader, NULL, 0)) == 1);
}

void link_send(const struct record *records, size_t count)
{
    for (size_t i = 0; i < count; i++)
        checked(dds_write(writer, &records[i]));
    if (!setup.rally)
        dds_write_flush(writer);
}

void link_serve(void)
{
    usleep(setup.serve_microseconds);
}
