# Tests and benchmarks. docs/testing.md describes the suites.

.PHONY: check test unit-tests check-sanitized share-sanitized tools test-packages verify demo lab bench soak

UNIT := $(patsubst tests/unit/%.c,$(BUILD)/tests/unit/%,$(wildcard tests/unit/test_*.c))
UNIT_SUPPORT := $(patsubst %.c,$(BUILD)/obj/%.o,$(filter-out tests/unit/test_%,$(wildcard tests/unit/*.c)))
TOOLS := $(patsubst %.c,$(BUILD)/%,$(wildcard tests/tools/*.c tests/bench/*.c))
JOBS = $(if $(filter -j%,$(MAKEFLAGS)),,-j$(shell nproc))
SUBMAKE = $(MAKE) --no-print-directory $(JOBS)
export RDMAMAP_TEST_BUILD = $(abspath $(BUILD))

# The programs' own code, less main(), for the tests that call it.
$(BUILD)/obj/programs.a: $(filter-out %/main.o,$(call objects,mapd listend ctl $(ENGINES) ulp))
	$(call say,AR)
	$(Q)rm -f $@ && $(AR) qcs $@ $^

$(BUILD)/tests/unit/%: $(BUILD)/obj/tests/unit/%.o $(UNIT_SUPPORT) $(BUILD)/obj/programs.a $(COMMON)
	$(call link_program,$(LIBS) $(shell $(PKG_CONFIG) --libs check))

$(TOOLS): $(BUILD)/%: $(BUILD)/obj/%.o $(BUILD)/librdmamap-ulp.so $(BUILD)/librdmamap.so $(COMMON)
	$(call link_program,-Xlinker -rpath='$$ORIGIN/../..' $(LIBS))

tools: all $(TOOLS)
unit-tests: $(UNIT)

# What the suite "systemd" installs: today's packages, and those of 0.1.0 to upgrade from.
test-packages:
	+$(Q)$(SUBMAKE) -s deb
	$(Q)PYTHONPATH=tests python3 -B -c 'import support.releases as r; r.prepare_upgrade()'

check test: $(UNIT)
	@failed=0; for program in $(UNIT); do $$program || failed=1; done; exit $$failed

check-sanitized:
	+$(Q)$(SUBMAKE) BUILD=$(BUILD)/sanitized CFLAGS='-O1 -g' \
		SANITIZE='-fsanitize=address,undefined -fno-sanitize-recover=all' check

# The library of share and its test's server, for RDMAMAP_TEST_SANITIZER. rdma-mapctl looks for the
# library beside itself.
share-sanitized: share-address share-thread
share-%: $(BUILD)/rdma-mapctl
	+$(Q)$(SUBMAKE) BUILD=$(BUILD)/$@ CFLAGS='-O1 -g' \
		SANITIZE='-fsanitize=$*,undefined -fno-sanitize-recover=all' \
		$(BUILD)/$@/librdmamap-preload.so $(BUILD)/$@/tests/tools/cm_script
	$(Q)cp $< $(BUILD)/$@/

verify:
	@scripts/need-packages build test lab
	+$(Q)$(SUBMAKE) tools static check
	+$(Q)$(SUBMAKE) check-sanitized share-sanitized
	tests/lab/run-all

demo:
	@scripts/need-packages build
	+$(Q)$(SUBMAKE) -s all
	@scripts/demo $(BUILD)

lab:
	@scripts/need-packages build lab
	+$(Q)$(SUBMAKE) -s all
	@tests/lab/labvm shell tests/lab/playground $(abspath $(BUILD))

bench:
	@scripts/need-packages build test lab bench
	+$(Q)$(SUBMAKE) -s tools
	tests/bench/run $(BENCH)

soak:
	@scripts/need-packages build test lab
	+$(Q)$(SUBMAKE) -s tools
	tests/lab/soak $(SEED)
