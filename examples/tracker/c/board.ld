INCLUDE ../memory.x

SECTIONS
{
  .text : {
    LONG(ORIGIN(RAM) + LENGTH(RAM))
    KEEP(*(.vectors))
    *(.text* .rodata*)
  } > FLASH
  .data : { *(.data*) } > RAM AT > FLASH
  .bss : { *(.bss*) } > RAM
  /* Nothing unwinds. */
  /DISCARD/ : { *(.ARM.exidx* .ARM.extab*) }
}

data_start = ADDR(.data);
data_image = LOADADDR(.data);
data_size = SIZEOF(.data);
bss_start = ADDR(.bss);
bss_size = SIZEOF(.bss);
