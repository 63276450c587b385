/* Prints the value that a path names: `site WORLD PATH`. It needs a site that is up. */

#include "../check.h"

int main(int count, char **words) {
    dive_peer *peer, *visitor;
    dive_value values[4];
    char there[256];
    CHECK(count == 3);
    OK(dive_join(words[1], &peer));
    OK(dive_check_site(peer));
    OK(dive_visit(peer, dive_root(), words[2], &visitor, there, sizeof there, NULL));
    OK(dive_get_value_at(visitor ? visitor : peer, dive_root(), there, values, 4, NULL));
    printf("%s %g\n", visitor ? "there" : "here", values[0].data.items[1].data.number);
    if (visitor) {
        OK(dive_leave(visitor, DIVE_SECOND));
    }
    OK(dive_leave(peer, DIVE_SECOND));
    return 0;
}
