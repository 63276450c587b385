/* Joins this user's world "lobby", lifts a ball for a second, and leaves. */

#include <dive.h>
#include <stdio.h>

int main(void) {
    dive_peer *peer = NULL;
    dive_id ball;
    int step;
    dive_result failed = dive_join("lobby", &peer);
    if (!failed) failed = dive_ensure_path(peer, "/room/ball", &ball);
    for (step = 1; step <= 100 && !failed; step++) {
        failed = dive_set_position(peer, ball, 0, step / 100.0, 0);
        if (!failed) failed = dive_run(peer, 10 * DIVE_MILLISECOND);
    }
    if (peer && dive_leave(peer, 2 * DIVE_SECOND)) failed = 1;
    if (failed) fprintf(stderr, "hello: %s\n", dive_last_error());
    return failed != 0;
}
