/* monitor WORLD
 *
 * Prints what happens in a world until it is interrupted. WORLD is a name, a ticket or @FILE.
 *
 * It uses callbacks. One hears of every entity that arrives anywhere in the world, and gives it a
 * listener of its own, with a record as its user data. That one prints the entity's changes, and
 * answers a whole number written to its property "ping" by writing it to "pong".
 */

#define _POSIX_C_SOURCE 200112L

#include <dive.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* What is known of an entity, which outlasts it by a moment: a removed one has no name to ask. */
typedef struct record {
    char name[DIVE_MAX_NAME + 1];
    unsigned long poses;
    uint64_t listener;
    struct record *next, **link; /* so that all can be freed at the end */
} record;

static volatile sig_atomic_t stopping;

static void stop(int signal_number) {
    (void)signal_number;
    stopping = 1;
}

static void check(dive_result result) {
    if (result == DIVE_OK) return;
    fprintf(stderr, "monitor: %s\n", dive_last_error());
    exit(1);
}

static record *remember(record **all) {
    record *made = (record *)calloc(1, sizeof *made);
    if (!made) abort();
    made->next = *all;
    made->link = all;
    if (made->next) made->next->link = &made->next;
    *all = made;
    return made;
}

static void forget(dive_peer *peer, record *entity) {
    check(dive_unlisten(peer, entity->listener));
    *entity->link = entity->next;
    if (entity->next) entity->next->link = entity->link;
    free(entity);
}

static void print_place(const dive_peer *peer, dive_id id, const char *verb) {
    char path[4096];
    if (dive_get_path(peer, id, path, sizeof path, NULL) != DIVE_OK) strcpy(path, "(far down)");
    printf("%s %s\n", verb, path);
}

static void on_change(dive_peer *peer, const dive_event *event, void *user_data) {
    record *entity = (record *)user_data;
    dive_pose pose;
    int64_t ping;
    switch (event->kind) {
    case DIVE_EVENT_POSED:
        check(dive_get_pose(peer, event->id, &pose));
        printf("%s is at %g %g %g\n", entity->name, pose.position[0], pose.position[1],
               pose.position[2]);
        entity->poses++;
        break;
    case DIVE_EVENT_PROPERTY:
        printf("%s changed its %s\n", entity->name, event->key);
        if (strcmp(event->key, "ping") == 0 &&
            dive_get_int(peer, event->id, "ping", &ping) == DIVE_OK &&
            dive_set_int(peer, event->id, "pong", ping) != DIVE_OK) {
            printf("%s gets no answer: %s\n", entity->name, dive_last_error());
        }
        break;
    case DIVE_EVENT_MOVED:
        check(dive_get_name(peer, event->id, entity->name, sizeof entity->name, NULL));
        print_place(peer, event->id, "moved to");
        break;
    case DIVE_EVENT_REMOVED:
    case DIVE_EVENT_HIDDEN:
        printf("%s went after %lu poses\n", entity->name, entity->poses);
        forget(peer, entity);
        break;
    }
}

static void on_arrival(dive_peer *peer, const dive_event *event, void *all) {
    record *entity = remember((record **)all);
    check(dive_get_name(peer, event->id, entity->name, sizeof entity->name, NULL));
    check(dive_listen(peer, event->id, DIVE_SCOPE_ENTITY, DIVE_ON_ANY, on_change, entity,
                      &entity->listener));
    print_place(peer, event->id, "added");
}

int main(int argc, char **argv) {
    struct sigaction action;
    record *all = NULL;
    dive_peer *peer;
    dive_bool more;
    if (argc != 2) {
        fputs("usage: monitor WORLD\n", stderr);
        return 2;
    }
    memset(&action, 0, sizeof action);
    action.sa_handler = stop;
    sigaction(SIGINT, &action, NULL);
    sigaction(SIGTERM, &action, NULL);

    check(dive_join(argv[1], &peer));
    /* What was there already is still waiting to be told, as added. */
    check(dive_listen(peer, dive_root(), DIVE_SCOPE_SUBTREE, DIVE_ON_ADDED, on_arrival, &all, NULL));
    fputs("ready\n", stderr);
    while (!stopping) {
        check(dive_dispatch(peer, &more));
        fflush(stdout);
        /* It returns as soon as anything changes. The timeout is for noticing a signal. */
        check(dive_poll(peer, more ? 0 : 100 * DIVE_MILLISECOND, NULL));
    }

    while (all) forget(peer, all);
    /* An answer that nobody is left to hear is no loss. */
    dive_leave(peer, DIVE_SECOND);
    return 0;
}
