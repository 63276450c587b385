@ Copying, clearing and comparing memory. The compiler's own routines take 2.6 kB, since they are unrolled for speed.
@ A Cortex-M4 can load and store a word at any address.

.macro routine name
    .section .text.__aeabi_\name, "ax"
    .irp alignment, , 4, 8
        .global __aeabi_\name\alignment
        .thumb_func
        __aeabi_\name\alignment:
    .endr
.endm

@ r0 is the destination, r1 the source and r2 the length. It copies upwards.
routine memcpy
1:  subs r2, #4
    blo 2f
    ldr r3, [r1], #4
    str r3, [r0], #4
    b 1b
2:  adds r2, #4
3:  cbz r2, 4f
    ldrb r3, [r1], #1
    strb r3, [r0], #1
    subs r2, #1
    b 3b
4:  bx lr

routine memmove
    cmp r0, r1
    bls.w __aeabi_memcpy
1:  cbz r2, 2f
    subs r2, #1
    ldrb r3, [r1, r2]
    strb r3, [r0, r2]
    b 1b
2:  bx lr

@ r0 is the destination and r1 the length.
routine memclr
    movs r2, #0
1:  cbz r1, 2f
    subs r1, #1
    strb r2, [r0, r1]
    b 1b
2:  bx lr

@ r0 and r1 are what to compare, and r2 the length.
.section .text.memcmp, "ax"
.global memcmp
.thumb_func
memcmp:
    movs r3, #0
1:  cbz r2, 2f
    subs r2, #1
    ldrb r3, [r0], #1
    ldrb r12, [r1], #1
    subs r3, r12
    beq 1b
2:  mov r0, r3
    bx lr
