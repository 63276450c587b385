/* The firmware uses none of the board's own interrupts. */
