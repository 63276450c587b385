# Builds libdive with no heap for a Cortex-M4, and links it into tracker.elf. See docs/tracker.md.
TARGET = thumbv7em-none-eabihf
ROOT = ../../..
BUILT = $(ROOT)/target/$(TARGET)/release
CARGO_RUSTC = cargo rustc --locked --target $(TARGET) --target-dir $(ROOT)/target

CC = arm-none-eabi-gcc
CFLAGS = -mcpu=cortex-m4 -mfloat-abi=hard -Os -Wall -Wextra -Werror -I$(ROOT)/include
LDFLAGS = -nostartfiles --specs=nano.specs -Tboard.ld -Wl,--gc-sections,-z,noexecstack

$(BUILT)/tracker.elf: main.c board.c board.h board.ld library
	$(CC) $(CFLAGS) $(LDFLAGS) main.c board.c $(BUILT)/libdive.a -o $@

# Optimised for size, with the smaller of the two forms of AES in software.
library:
	CARGO_PROFILE_RELEASE_OPT_LEVEL=z $(CARGO_RUSTC) --manifest-path $(ROOT)/ffi/Cargo.toml \
		--release --crate-type staticlib --no-default-features --features tracker \
		--config "target.$(TARGET).rustflags=['--cfg=aes_backend_soft=\"compact\"']"

.PHONY: library
