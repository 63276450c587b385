/* Starts a test program on QEMU's mps2-an386, and gives libdive the least helpful heap that the
 * header allows: every block is at an odd address. */

#include <dive.h>
#include <stdio.h>
#include <stdlib.h>

#define ABORTED 70

/* newlib's start-up code, which asks QEMU where the stack and the heap go. */
void _start(void);

static unsigned blocks, allocations;

static void reset(void) {
    *(volatile uint32_t *)0xe000ed88 |= 0xfu << 20; /* turns the floating-point unit on */
    _start();
}

static void fault(void) {
    _Exit(2);
}

__attribute__((section(".vectors"), used)) void (*const vectors[])(void) = {
    (void (*)(void))0x20010000, reset, fault, fault};

__attribute__((destructor)) static void check_the_heap(void) {
    if (allocations > 0 && blocks == 0) return;
    fprintf(stderr, "%u of %u blocks were not freed\n", blocks, allocations);
    _Exit(3);
}

void dive_port_abort(void) {
    _Exit(ABORTED);
}

void *dive_port_malloc(size_t size) {
    char *block = allocations++ < ALLOCATIONS ? malloc(size + 1) : NULL;
    blocks++;
    return block ? block + 1 : NULL;
}

void dive_port_free(void *block) {
    blocks--;
    free((char *)block - 1);
}
