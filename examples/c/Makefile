# Run `cargo build --release -p libdive` first. In a copy, set DIVE_INCLUDE and DIVE_LIB.
DIVE_INCLUDE ?= ../../include
DIVE_LIB ?= ../../target/release
OUT ?= build
CFLAGS ?= -O2 -std=c89 -pedantic-errors -Wall -Wextra

all: $(OUT)/hello $(OUT)/follow $(OUT)/sans_io

$(OUT)/%: %.c $(DIVE_INCLUDE)/dive.h
	@mkdir -p $(OUT)
	$(CC) $(CFLAGS) -I$(DIVE_INCLUDE) $< -o $@ \
		$(LDFLAGS) -L$(DIVE_LIB) -Wl,-rpath,$(abspath $(DIVE_LIB)) -ldive

clean:
	rm -f $(OUT)/hello $(OUT)/follow $(OUT)/sans_io

.PHONY: all clean
