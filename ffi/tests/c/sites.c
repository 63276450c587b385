/* Paths and URLs that lead to a site which is down. c/system/site.c has one that is up. */

#include "check.h"

#ifndef DIVE_NO_HOST
#define REFUSED(error, call) expect_at(__LINE__, #call, DIVE_ERROR_##error, call)

#include <netinet/in.h>
#include <sys/socket.h>

/* A port that is this program's own, and on which nothing listens. */
static int closed_port(void) {
    static struct sockaddr_in address;
    socklen_t size = sizeof address;
    int held = socket(AF_INET, SOCK_STREAM, 0);
    address.sin_family = AF_INET;
    address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
    CHECK(bind(held, (struct sockaddr *)&address, size) == 0);
    CHECK(getsockname(held, (struct sockaddr *)&address, &size) == 0);
    return ntohs(address.sin_port);
}

int main(void) {
    static dive_config config;
    const dive_id never = {7, 7, 7};
    char url[64], there[64];
    dive_relay *relay;
    dive_peer *peer, *second, *machine = new_peer(TICKET, NULL, 1);
    dive_id shelf;
    sprintf(url, "vop://127.0.0.1:%d/attic", closed_port());
    REFUSED(SITE_UNREACHABLE, dive_join(url, &peer));
    CHECK(strstr(dive_last_error(), "127.0.0.1") != NULL);
    REFUSED(URL, dive_join("vop://no world", &peer));

    OK(dive_relay_start(0, 1, &relay));
    OK(dive_relay_port(relay, &config.relay_port));
    OK(dive_start(TICKET, &config, sizeof config, &peer));
    OK(dive_check_site(peer));
    OK(dive_ensure_path(peer, "/shelf", &shelf));
    second = peer;
    OK(dive_visit(peer, shelf, "../shelf", &second, there, sizeof there, NULL));
    CHECK(second == NULL && strcmp(there, "../shelf") == 0);
    REFUSED(SITE_UNREACHABLE, dive_visit(peer, shelf, url, &second, there, sizeof there, NULL));

    REFUSED(SHORT_BUFFER, dive_visit(peer, shelf, "/shelf", &second, there, 2, NULL));
    REFUSED(UTF8, dive_visit(peer, shelf, "\xff", &second, there, sizeof there, NULL));
    REFUSED(NO_SUCH_ENTITY, dive_visit(peer, never, "/", &second, there, sizeof there, NULL));
    REFUSED(NULL, dive_visit(peer, shelf, "/", NULL, there, sizeof there, NULL));
    REFUSED(WRONG_LEVEL, dive_visit(machine, shelf, "/", &second, there, sizeof there, NULL));
    REFUSED(NULL, dive_check_site(NULL));
    dive_free(peer);
    dive_free(machine);
    dive_relay_free(relay);
    return 0;
}
#endif
