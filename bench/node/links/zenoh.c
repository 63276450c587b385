/* zenoh over TCP: one message an update, applied on the thread that receives it. */

#include <zenoh.h>

#include "link.h"

/* The hosts share their memory, which real ones would not. */
static const char CONFIG[] =
    "{mode: '%s', %s: {endpoints: ['tcp/%u.%u.%u.%u:7447']},"
    " scouting: {multicast: {enabled: false}, gossip: {enabled: false}, delay: 0},"
    " transport: {shared_memory: {enabled: false},"
    "  unicast: {lowlatency: %s, qos: {enabled: false}},"
    "  link: {tx: {queue: {size: {data: 16}}}}}}";

static struct setup setup;
static z_owned_session_t session;
static z_owned_publisher_t publisher;

static void on_sample(z_loaned_sample_t *sample, void *unused)
{
    struct record record;
    z_bytes_reader_t reader = z_bytes_get_reader(z_sample_payload(sample));
    (void)unused;
    require(z_bytes_reader_read(&reader, (uint8_t *)&record, sizeof record) == sizeof record,
            "read a whole update");
    deliver(&setup, &record, 1);
}

static z_view_keyexpr_t key(bool outward)
{
    z_view_keyexpr_t view;
    require(z_view_keyexpr_from_str(&view, outward ? "o" : "b") == Z_OK, "make a key");
    return view;
}

static void open_session(void)
{
    const uint8_t *first = setup.first;
    char text[1024];
    snprintf(text, sizeof text, CONFIG, setup.host ? "client" : "peer",
             setup.host ? "connect" : "listen", first[0], first[1], first[2], first[3],
             setup.rally ? "true" : "false");
    z_owned_config_t config;
    require(zc_config_from_str(&config, text) == Z_OK, "configure zenoh");
    require(z_open(&session, z_move(config), NULL) == Z_OK, "open a zenoh session");
}

void link_open(const struct setup *given)
{
    setup = *given;
    open_session();
    if (writes(&setup)) {
        z_view_keyexpr_t to = key(setup.host == 0);
        z_publisher_options_t options;
        z_publisher_options_default(&options);
        options.congestion_control = Z_CONGESTION_CONTROL_BLOCK;
        options.allowed_destination = Z_LOCALITY_REMOTE;
        options.is_express = setup.rally;
        require(z_declare_publisher(z_loan(session), &publisher, z_loan(to), &options) == Z_OK,
                "declare a publisher");
    }
    if (reads(&setup)) {
        z_view_keyexpr_t from = key(setup.host != 0);
        z_owned_closure_sample_t closure;
        z_closure_sample(&closure, on_sample, NULL, NULL);
        z_result_t result =
            z_declare_background_subscriber(z_loan(session), z_loan(from), z_move(closure), NULL);
        require(result == Z_OK, "declare a subscriber");
    }
}

bool link_is_connected(void)
{
    z_matching_status_t status = {.matching = true};
    if (writes(&setup))
        require(z_publisher_get_matching_status(z_loan(publisher), &status) == Z_OK,
                "look for readers");
    return status.matching;
}

void link_send(const struct record *records, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        z_owned_bytes_t payload;
        const uint8_t *bytes = (const uint8_t *)&records[i];
        require(z_bytes_copy_from_buf(&payload, bytes, sizeof *records) == Z_OK, "copy an update");
        require(z_publisher_put(z_loan(publisher), z_move(payload), NULL) == Z_OK, "publish");
    }
}

void link_serve(void)
{
    usleep(setup.serve_microseconds);
}
