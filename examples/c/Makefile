# Builds every example into build/, against an installed libdive. For a prefix of your own, set
# PKG_CONFIG_PATH to its lib/pkgconfig. `make STATIC=1` links the static library.
OUT ?= build
CFLAGS ?= -O2 -std=c89 -pedantic-errors -Wall -Wextra
PKG_CONFIG ?= pkg-config

dive = $(shell $(PKG_CONFIG) $1 dive)
ifeq ($(STATIC),1)
# Given -ldive, a linker prefers the shared library.
DIVE_LIBS = $(patsubst -ldive,$(call dive,--variable=libdir)/libdive.a,$(call dive,--static --libs))
else
DIVE_LIBS = $(call dive,--libs) -Wl,-rpath,$(call dive,--variable=libdir)
endif

PROGRAMS = $(patsubst %.c,$(OUT)/%,$(wildcard *.c))

all: $(PROGRAMS)

$(OUT)/%: %.c
	@$(PKG_CONFIG) --print-errors --exists dive
	@mkdir -p $(OUT)
	$(CC) $(CPPFLAGS) $(CFLAGS) $(call dive,--cflags) $< -o $@ $(LDFLAGS) $(DIVE_LIBS) $(LDLIBS)

clean:
	rm -f $(PROGRAMS)

.PHONY: all clean
