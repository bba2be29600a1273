# make           the programs, libraries and examples, in build/; installs nothing
# make check     the unit tests; no root (make test is the same)
# make verify    every test, the lab included; installs the Debian packages that it lacks
# make static    rdma-mapctl as one file, in build/static/
# make image     a container image, in build/image/; installs what it lacks
# make interop   real NCCL, UCX, Open MPI, Slurm, podman and Kubernetes in the lab; fetches them
# make demo      a daemon in a temporary directory, and some lookups; installs what it lacks
# make lab       a shell in a guest with live RDMA devices and the daemon running
# make portable  build with old, new and arm64 toolchains, and as RPMs; fetches 700 MB at first
# make bench, soak, fuzz, lint, format, interface, baseline, version, install, uninstall, deb, rpm, clean
# Settings: PREFIX, DESTDIR, LIBDIR, PYTHON, PYTHONDIR, BUILD, V=1, WERROR=1, CC, CFLAGS, LDFLAGS

version = $(shell sed -n 's/^.define RDMAMAP_VERSION_$(1) //p' include/rdmamap.h)
VERSION := $(call version,MAJOR).$(call version,MINOR).$(call version,PATCH)
PREFIX ?= /usr/local
LIBDIR ?= $(PREFIX)/lib
BUILD ?= build
PKG_CONFIG ?= pkg-config
CFLAGS ?= -O2 -g -fstack-protector-strong -U_FORTIFY_SOURCE -D_FORTIFY_SOURCE=2
LDFLAGS ?= -Wl,-z,relro,-z,now

WARNINGS := -Wall -Wextra -Wshadow -Wformat=2 -Wstrict-prototypes -Wmissing-prototypes \
	-Wwrite-strings -Wundef -Wvla -Wpointer-arith -Wold-style-definition $(if $(WERROR),-Werror)
PACKAGES := libnl-3.0 libnl-route-3.0 libibverbs librdmacm libevent_core libsystemd json-c inih
INCLUDES := -D_GNU_SOURCE -Iinclude -Isrc \
	$(patsubst -I%,-isystem %,$(shell $(PKG_CONFIG) --cflags-only-I $(PACKAGES) 2>/dev/null))
COMPILE = $(CC) -std=gnu11 $(INCLUDES) $(CPPFLAGS) $(WARNINGS) -fPIC -ffunction-sections \
	-fdata-sections -fno-semantic-interposition -fno-plt $(CFLAGS) $(SANITIZE)
LINK = $(CC) $(CFLAGS) $(SANITIZE) $(LDFLAGS) -Wl,--as-needed,--gc-sections
# Parts of libc itself from glibc 2.34 on.
LIBC := -ldl -lrt -pthread
LIBS := $(shell $(PKG_CONFIG) --libs $(PACKAGES) 2>/dev/null) -lm $(LIBC)
Q := $(if $(V),,@)
say = $(if $(V)$(findstring s,$(firstword -$(MAKEFLAGS))),,@printf '  %-5s %s\n' $(1) $@)

# The objects of these directories under src/, and of those below them.
objects = $(patsubst %.c,$(BUILD)/obj/%.o,$(sort $(shell find $(1:%=src/%) -name '*.c')))

# Everything that programs share. Each takes from this archive only what it calls.
COMMON := $(BUILD)/obj/common.a
# The engines behind check, compare, ping and doctor, which only rdma-mapctl and the tests link.
ENGINES := check cluster probe doctor

.PHONY: all clean packages-present version
.DELETE_ON_ERROR:
.SECONDARY:
all:

packages-present:
	@PKG_CONFIG='$(PKG_CONFIG)' scripts/check-versions $(PACKAGES) -- $(CC) $(INCLUDES) $(CPPFLAGS) $(CFLAGS)

$(BUILD)/obj/%.o: %.c Makefile | packages-present
	$(call say,CC)
	@mkdir -p $(@D)
	$(Q)$(COMPILE) -MMD -MP -c -o $@ $<

$(COMMON): $(call objects,util kernel host config snapshot scan map route query rails lib listen service \
		diag consumer)
	$(call say,AR)
	$(Q)rm -f $@ && $(AR) qcs $@ $^

# Recipes for the files under mk/. A library needs a version script among its prerequisites.
define link_program
	$(call say,LD)
	@mkdir -p $(@D)
	$(Q)$(LINK) -o $@ $(filter %.o %.a %.so,$^) $(1)
endef

define link_library
	$(call link_program,-shared -Xlinker -soname=$(@F) $(if $(SANITIZE),,-z defs) \
		-Xlinker --version-script=$(filter %.map,$^) $(1))
endef

version:
	scripts/copy-version $(VERSION)

clean:
	rm -rf $(BUILD)

include $(sort $(wildcard mk/*.mk))
-include $(shell find $(BUILD)/obj -name '*.d' 2>/dev/null)
