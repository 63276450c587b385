/* What main.c needs of a board. */

#ifndef BOARD_H
#define BOARD_H

#include <stddef.h>
#include <stdint.h>

#define BOARD_TICKS_PER_SECOND 25000000u

/* A count that rises and wraps. */
uint32_t board_ticks(void);

/* Each moves one byte through the UART without waiting, and returns whether it could. */
int board_receive(uint8_t *byte);
int board_send(uint8_t byte);

/* Returns when the UART has received or sent a byte, and within a millisecond. */
void board_sleep(void);

void board_set_led(int lit);

/* Reads a setting that a real board has in its flash, or gets from its random number generator.
 * Returns its length, which is zero if it is missing. */
size_t board_read(const char *name, void *buffer, size_t capacity);

/* Tells the debugger why, and does not return. */
void board_stop(const char *why);

#endif
