/* Arm's MPS2 board with the AN386 image, as QEMU models it. Settings are files in the debugger's
 * folder, read by semihosting. */

#include "board.h"

#include <string.h>

#define REGISTER(address) (*(volatile uint32_t *)(address))
#define TIMER_CONTROL REGISTER(0x40000000)
#define TIMER_VALUE REGISTER(0x40000004)
#define TIMER_RELOAD REGISTER(0x40000008)
#define UART_DATA REGISTER(0x40004000)
#define UART_STATE REGISTER(0x40004004)
#define UART_CONTROL REGISTER(0x40004008)
#define UART_CLEAR REGISTER(0x4000400c)
#define UART_DIVIDER REGISTER(0x40004010)
#define LEDS REGISTER(0x40028000)
#define SYSTICK_CONTROL REGISTER(0xe000e010)
#define SYSTICK_RELOAD REGISTER(0xe000e014)
#define INTERRUPT_ENABLE REGISTER(0xe000e100)
#define COPROCESSOR_ACCESS REGISTER(0xe000ed88)

enum { SEND_FULL = 1, RECEIVE_FULL = 2, BAUD = 115200 };
enum { SYS_OPEN = 1, SYS_CLOSE = 2, SYS_WRITE0 = 4, SYS_READ = 6, SYS_EXIT = 0x18 };
enum { READ_BINARY = 1, RUN_TIME_ERROR = 0x20023 };

/* From board.ld. Each size is the symbol's address. */
extern char data_start[], data_image[], data_size[], bss_start[], bss_size[];

int main(void);

/* What the UART's interrupt has received. The indices wrap with their type. */
static volatile uint8_t queue[256], queued, taken;

static uintptr_t semihost(uintptr_t operation, uintptr_t argument) {
    register uintptr_t r0 __asm__("r0") = operation, r1 __asm__("r1") = argument;
    __asm__ volatile("bkpt 0xab" : "+r"(r0) : "r"(r1) : "memory");
    return r0;
}

uint32_t board_ticks(void) {
    return ~TIMER_VALUE;
}

int board_receive(uint8_t *byte) {
    if (taken == queued) return 0;
    *byte = queue[taken];
    taken++;
    return 1;
}

int board_send(uint8_t byte) {
    if (UART_STATE & SEND_FULL) return 0;
    UART_DATA = byte;
    return 1;
}

void board_sleep(void) {
    __asm__ volatile("wfi");
}

void board_set_led(int lit) {
    LEDS = lit != 0;
}

size_t board_read(const char *name, void *buffer, size_t capacity) {
    const uintptr_t open[] = {(uintptr_t)name, READ_BINARY, strlen(name)};
    const uintptr_t read[] = {semihost(SYS_OPEN, (uintptr_t)open), (uintptr_t)buffer, capacity};
    if (read[0] == (uintptr_t)-1) return 0;
    const size_t unread = semihost(SYS_READ, (uintptr_t)read);
    semihost(SYS_CLOSE, (uintptr_t)read);
    return unread < capacity ? capacity - unread : 0;
}

void board_stop(const char *why) {
    semihost(SYS_WRITE0, (uintptr_t)why);
    semihost(SYS_WRITE0, (uintptr_t) "\n");
    for (;;) semihost(SYS_EXIT, RUN_TIME_ERROR);
}

static void on_reset(void) {
    COPROCESSOR_ACCESS |= 0xfu << 20; /* the floating-point unit */
    __asm__ volatile("dsb; isb");
    memcpy(data_start, data_image, (size_t)data_size);
    memset(bss_start, 0, (size_t)bss_size);

    TIMER_RELOAD = UINT32_MAX;
    TIMER_CONTROL = 1;
    UART_DIVIDER = BOARD_TICKS_PER_SECOND / BAUD;
    UART_CONTROL = 0xf; /* sending, receiving, and an interrupt for each */
    (void)UART_DATA;    /* QEMU looks for input only once there has been a read */
    INTERRUPT_ENABLE = 3;
    SYSTICK_RELOAD = BOARD_TICKS_PER_SECOND / 1000 - 1;
    SYSTICK_CONTROL = 7; /* on, with an interrupt, on the processor's clock */
    main();
}

static void on_fault(void) {
    board_stop("the processor faulted");
}

/* It has only to wake the processor. */
static void on_tick(void) {}

/* A byte that finds the queue full is lost, and the decoder drops its frame. */
static void on_uart(void) {
    UART_CLEAR = 3;
    while (UART_STATE & RECEIVE_FULL) {
        queue[queued] = (uint8_t)UART_DATA;
        if ((uint8_t)(queued + 1) != taken) queued++;
    }
}

/* By exception number less one, since board.ld puts the stack's address first. */
__attribute__((section(".vectors"), used)) static void (*const vectors[])(void) = {
    on_reset, on_fault, on_fault, [14] = on_tick, on_uart, on_uart};
