/* follow WORLD PATH [INTERFACE]
 *
 * Prints each pose that it sees at or under PATH, as "x y z qx qy qz qw path", until it is
 * interrupted. WORLD is a name, a ticket or @FILE. PATH need not exist yet.
 */

#define _POSIX_C_SOURCE 200112L

#include <dive.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>

#define BATCH 64

static volatile sig_atomic_t stopping;

static void stop(int signal_number) {
    (void)signal_number;
    stopping = 1;
}

static void stop_on_signals(void) {
    struct sigaction action;
    memset(&action, 0, sizeof action);
    action.sa_handler = stop;
    sigaction(SIGINT, &action, NULL);
    sigaction(SIGTERM, &action, NULL);
}

static int is_at_or_under(const dive_peer *peer, dive_id id, dive_id top) {
    while (!dive_id_equal(id, top)) {
        if (dive_get_parent(peer, id, &id) != DIVE_OK) return 0;
    }
    return 1;
}

static void print_pose(const dive_peer *peer, dive_id id) {
    char path[4096];
    dive_pose pose;
    if (dive_get_pose(peer, id, &pose) != DIVE_OK) return;
    if (dive_get_path(peer, id, path, sizeof path, NULL) != DIVE_OK) {
        dive_id_format(id, path, sizeof path, NULL);
    }
    /* These many digits read back as the very same numbers. */
    printf("%.17g %.17g %.17g %.9g %.9g %.9g %.9g %s\n", pose.position[0], pose.position[1],
           pose.position[2], pose.rotation[0], pose.rotation[1], pose.rotation[2],
           pose.rotation[3], path);
}

static dive_result print_changes(dive_peer *peer, const char *path) {
    dive_event events[BATCH];
    dive_id top;
    size_t count, i;
    const dive_result found = dive_find(peer, path, &top);
    if (found != DIVE_OK && found != DIVE_ERROR_NO_SUCH_ENTITY) return found;
    do {
        const dive_result result = dive_next_events(peer, events, sizeof *events, BATCH, &count);
        if (result != DIVE_OK) return result;
        for (i = 0; i < count && found == DIVE_OK; i++) {
            const uint32_t kind = events[i].kind;
            if (kind != DIVE_EVENT_ADDED && kind != DIVE_EVENT_POSED) continue;
            if (is_at_or_under(peer, events[i].id, top)) print_pose(peer, events[i].id);
        }
    } while (count == BATCH);
    fflush(stdout);
    return DIVE_OK;
}

static dive_result follow(dive_peer *peer, const char *path) {
    char name[256];
    dive_result result = dive_catch_up(peer, 30 * DIVE_SECOND);
    if (result == DIVE_OK) result = dive_get_interface(peer, name, sizeof name, NULL);
    if (result != DIVE_OK) return result;
    fprintf(stderr, "ready on %s\n", name);
    while ((result = print_changes(peer, path)) == DIVE_OK && !stopping) {
        /* It returns as soon as anything changes. The timeout is for noticing a signal. */
        result = dive_poll(peer, 100 * DIVE_MILLISECOND, NULL);
        if (result != DIVE_OK) break;
    }
    return result;
}

/* Poses that arrive together make one event, so this can be more than were printed. */
static void print_total(const dive_peer *peer) {
    dive_counters counters;
    if (dive_get_counters(peer, &counters, sizeof counters) != DIVE_OK) return;
    fprintf(stderr, "%lu writes arrived\n", (unsigned long)counters.writes_applied);
}

static int fail(void) {
    fprintf(stderr, "follow: %s\n", dive_last_error());
    return 1;
}

int main(int argc, char **argv) {
    dive_config config;
    dive_peer *peer;
    int status;
    if (argc != 3 && argc != 4) {
        fputs("usage: follow WORLD PATH [INTERFACE]\n", stderr);
        return 2;
    }
    stop_on_signals();

    memset(&config, 0, sizeof config);
    config.interface_name = argc == 4 ? argv[3] : NULL;
    if (dive_start(argv[1], &config, sizeof config, &peer) != DIVE_OK) return fail();
    status = follow(peer, argv[2]) == DIVE_OK ? 0 : fail();
    print_total(peer);
    /* It wrote nothing, so it has nothing to lose if it is the last to leave. */
    dive_leave(peer, DIVE_SECOND);
    return status;
}
