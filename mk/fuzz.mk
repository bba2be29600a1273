# Fuzzing. Each tests/fuzz/NAME.c is a libFuzzer harness, with its inputs in corpus/NAME/.
# "make check" replays those inputs; "make fuzz" looks for new ones, FUZZ_SECONDS for each.

.PHONY: fuzz fuzzers check-corpus

FUZZ ?= $(filter-out replay,$(basename $(notdir $(wildcard tests/fuzz/*.c))))
FUZZ_SECONDS ?= 600
FUZZ_CODE := $(BUILD)/obj/programs.a $(COMMON)

$(BUILD)/tests/replay/%: $(BUILD)/obj/tests/fuzz/%.o $(BUILD)/obj/tests/fuzz/replay.o $(FUZZ_CODE)
	$(call link_program,$(LIBS))

$(BUILD)/fuzzers/%: $(BUILD)/obj/tests/fuzz/%.o $(FUZZ_CODE)
	$(call link_program,-fsanitize=fuzzer $(LIBS))

check test: check-corpus
check-corpus: $(FUZZ:%=$(BUILD)/tests/replay/%)
	$(Q)for name in $(FUZZ); do $(BUILD)/tests/replay/$$name tests/fuzz/corpus/$$name/* || exit; done

fuzzers: $(FUZZ:%=$(BUILD)/fuzzers/%)

fuzz:
	@scripts/need-packages build fuzz
	+$(Q)$(SUBMAKE) BUILD=$(BUILD)/fuzz CC=clang CFLAGS='-O1 -g' \
		SANITIZE='-fsanitize=fuzzer-no-link,address,undefined -fno-sanitize-recover=all' fuzzers
	$(Q)for name in $(FUZZ); do \
		mkdir -p $(BUILD)/fuzz/found/$$name && echo "== $$name" && \
		$(BUILD)/fuzz/fuzzers/$$name -max_total_time=$(FUZZ_SECONDS) -timeout=10 -verbosity=0 \
			-print_final_stats=1 -artifact_prefix=tests/fuzz/corpus/$$name/ \
			$(BUILD)/fuzz/found/$$name tests/fuzz/corpus/$$name || exit; \
	done
