# make fuzz and fuzz-quick. Included by the Makefile.

.PHONY: fuzz fuzz-quick

# All targets are one program.
FUZZ_SECONDS = 60
FUZZ_CC     := $(shell command -v clang-14 || echo clang)
FUZZ_FLAGS   = $(SANITIZE) -gline-tables-only -ffunction-sections
FUZZER       = $(BUILD)/fuzz/fuzzer
# What the targets reach. The link names any file that is missing here.
FUZZED      := $(BUILD)/embedded.c $(filter-out common/kafka% common/http_client.c common/curl_util.c,$(COMMON)) \
               $(call sources,warden/policy executor/filter) warden/mcp/rpc.c \
               $(patsubst %,warden/authoring/%.c,draft shape shape_schema shape_write yaml) \
               $(patsubst %,warden/web/%.c,peer template url) warden/notify/slack/button_press.c \
               $(patsubst %,executor/%.c,mcp/events mcp/link mcp/reply report/report report/capture \
                   egress/connections egress/door egress/refusals sandbox/sandbox site/secrets) \
               $(patsubst %,executor/%.c,report/excerpt report/streams content/write_back) \
               $(patsubst %,executor/%.c,egress/hello egress/message files/archive_read form \
                   image/unpack sandbox/grant sandbox/pinned system/beneath system/handle) \
               $(patsubst %,executor/sandbox/microvm/%.c,fileop link nodes protocol share)

$(BUILD)/fuzz/%.o: %.c
	@mkdir -p $(@D)
	@echo "CC   $< (fuzzer)"
	@$(FUZZ_CC) $(SOURCE) -MMD -MP $(FUZZ_FLAGS) -fsanitize=fuzzer-no-link -c -o $@ $<

$(BUILD)/fuzz/all.a: $(call objects,fuzz,$(FUZZED))
$(FUZZER): $(call objects,fuzz,$(wildcard tests/fuzz/*.c)) $(BUILD)/fuzz/all.a
	@$(FUZZ_CC) $(FUZZ_FLAGS) -fsanitize=fuzzer -Wl,--as-needed,--gc-sections -o $@ $^ $(LIBS)

fuzz: $(FUZZER)
	@tests/fuzz/run.sh $< $(FUZZ_SECONDS) $(TARGETS)

fuzz-quick: $(FUZZER)
	@tests/fuzz/run.sh $< quick $(TARGETS)
