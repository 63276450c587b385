/* What only a host on a real interface can say. It needs a network namespace with an eth0. */

#include "../check.h"

int main(void) {
    dive_peer *host, *machine = new_peer(TICKET, NULL, 1);
    char name[16], address[64], local[64];
    uint32_t index = 0;
    OK(dive_start(TICKET, NULL, 0, &host));
    OK(dive_get_interface(host, name, sizeof name, NULL));
    OK(dive_get_interface_index(host, &index));
    OK(dive_get_interface_address(host, address, sizeof address, NULL));
    OK(dive_get_local_address(host, local, sizeof local, NULL));
    CHECK(strcmp(name, "eth0") == 0 && index > 1);
    CHECK(strncmp(address, "10.77.", 6) == 0 && strncmp(local, address, strlen(address)) == 0);
    EXPECT(DIVE_ERROR_SHORT_BUFFER, dive_get_interface(host, name, 4, NULL));
    EXPECT(DIVE_ERROR_SHORT_BUFFER, dive_get_interface_address(host, address, 4, NULL));
    EXPECT(DIVE_ERROR_WRONG_LEVEL, dive_get_interface(machine, name, sizeof name, NULL));
    dive_free(host);
    dive_free(machine);
    return 0;
}
