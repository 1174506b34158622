# make          the programs, in build/bin
# make demo     install what is missing, build, and play a short story on a private stack
# make test     install what is missing, build, and run all tests. PYTEST='-k word' narrows them
# make unit     the C unit tests alone, under ASan and UBSan
# make lint     formatters, linters, and a build in which warnings are errors
# make fuzz     each target in tests/fuzz, or TARGETS, for FUZZ_SECONDS; fuzz-quick is test's short run
# make chaos    200 faults over 100,000 requests, and a check of what came of them. CHAOS=--help
# make conformance  MCP's conformance suite, with Node 22
# make bench    warden beside its peers, or ONLY=some,measures; bench-page writes docs/benchmarks.md
# make setup    only install what all of these need
# make install  into PREFIX, beneath DESTDIR; make deb builds a package. See docs/install.md

BUILD    = build
PACKAGES = rdkafka libpcre2-8 libpq libmicrohttpd yaml-0.1 libsodium libcurl libseccomp libarchive \
           libwebsockets nettle

WARN     = -Wall -Wextra -Wformat=2 -Wconversion -Wimplicit-fallthrough -Wtrampolines \
           -Wbidi-chars=any -Werror=format-security -Werror=implicit \
           -Werror=incompatible-pointer-types -Werror=int-conversion -Wshadow -Wvla \
           -Wstrict-prototypes -Wmissing-prototypes -Wjump-misses-init $(WERROR)
SOURCE   = -std=gnu17 -D_GNU_SOURCE -I. $(shell pkg-config --silence-errors --cflags $(PACKAGES))
BRANCHES_x86_64  = -fcf-protection=full
BRANCHES_aarch64 = -mbranch-protection=standard
HARDEN  := -fPIE -fexceptions -fstack-protector-strong -fstack-clash-protection \
           $(BRANCHES_$(shell uname -m))
RELEASE  = -O2 -U_FORTIFY_SOURCE -D_FORTIFY_SOURCE=3 -ftrivial-auto-var-init=zero \
           -fno-delete-null-pointer-checks -fno-strict-overflow -fno-strict-aliasing
# Not on top of RELEASE, whose -fno-strict-overflow would hide signed overflow from UBSan.
SANITIZE = -O1 -fsanitize=address,undefined -fno-sanitize-recover=all
COMPILE  = $(CC) $(SOURCE) -g -pthread $(HARDEN) $(WARN) $(CFLAGS) -MMD -MP
LINK     = $(CC) -pthread -pie -Wl,-z,relro,-z,now,-z,noexecstack,-z,nodlopen \
           -Wl,--as-needed,--no-copy-dt-needed-entries,--gc-sections $(LDFLAGS)
LIBS     = $(shell pkg-config --libs $(PACKAGES)) -lhttp_parser

sources  = $(sort $(shell find $(1) -name '*.c'))
objects  = $(patsubst %.c,$(BUILD)/$(1)/%.o,$(2))

COMMON   := $(call sources,common)
WARDEN   := $(call sources,warden) $(BUILD)/embedded.c
LAUNCHER := $(call sources,executor/launcher)
GUEST    := $(call sources,executor/guest)
EXECUTOR := $(filter-out $(LAUNCHER) $(GUEST),$(call sources,executor))
EMBEDDED := $(sort $(wildcard migrations/*.sql rules/programs/*.yaml warden/web/assets/* \
                              warden/web/pages/* warden/dev/*.yaml warden/init/* deploy/local/*) \
                   $(filter-out %.cases.yaml,$(wildcard rules/packs/*.yaml)))
UNIT     := $(patsubst tests/unit/%.c,$(BUILD)/unit/%,$(wildcard tests/unit/test_*.c))

.PHONY: chaos bench bench-page conformance all setup demo test unit fuzz fuzz-quick lint analyse clean FORCE
.SECONDARY:
.DELETE_ON_ERROR:

all: $(BUILD)/bin/warden $(BUILD)/bin/warden-executor $(BUILD)/bin/warden-launcher
all: $(BUILD)/bin/warden-guest

$(BUILD)/bin/warden: $(call objects,release,$(WARDEN)) $(BUILD)/release/common.a
$(BUILD)/bin/warden-executor: $(call objects,release,$(EXECUTOR)) $(BUILD)/release/common.a
$(BUILD)/bin/warden-launcher: $(call objects,release,$(filter-out executor/launcher/preload/%,$(LAUNCHER))) $(BUILD)/release/sandbox.a \
                              $(BUILD)/release/common.a
# Static, because one is started and forked for every job: that takes a tenth of a sandbox's cost.
$(BUILD)/bin/warden-launcher: LINK := $(patsubst -pie,-static-pie,$(LINK))
$(BUILD)/bin/warden-launcher: LIBS = -lsodium -lnettle # for pins; nothing else but libc
$(BUILD)/bin/warden-guest: $(call objects,release,$(GUEST)) $(BUILD)/release/sandbox.a \
                           $(BUILD)/release/common.a
$(BUILD)/bin/warden-guest: LINK := $(patsubst -pie,-static-pie -s,$(LINK))
$(BUILD)/bin/warden-guest: LIBS = -lseccomp -lsodium -lnettle
$(BUILD)/bin/%:
	@mkdir -p $(@D)
	@echo "LINK $@"
	@$(LINK) -o $@ $^ $(LIBS)

$(BUILD)/release/%.o: %.c
	@mkdir -p $(@D)
	@echo "CC   $<"
	@$(COMPILE) $(RELEASE) -c -o $@ $<

$(BUILD)/sanitize/%.o: %.c
	@mkdir -p $(@D)
	@echo "CC   $< (sanitizers)"
	@$(COMPILE) $(SANITIZE) -c -o $@ $<

$(BUILD)/release/common.a: $(call objects,release,$(COMMON))
$(BUILD)/release/sandbox.a: $(call objects,release,executor/form.c executor/meters.c \
    $(call sources,executor/sandbox executor/tools executor/files executor/system))
$(BUILD)/sanitize/all.a: $(call objects,sanitize,$(filter-out %/main.c,$(COMMON) $(WARDEN) $(EXECUTOR)))
$(BUILD)/%.a:
	@rm -f $@
	@$(AR) qcs $@ $^

# Rewritten only when the list of files changes.
$(BUILD)/embedded.c: FORCE
	@mkdir -p $(@D)
	@deploy/embed.sh $(EMBEDDED) >$@.new
	@if cmp -s $@.new $@; then rm $@.new; else mv $@.new $@; fi
$(foreach kind,release sanitize fuzz,$(call objects,$(kind),$(BUILD)/embedded.c)): $(EMBEDDED)

$(foreach kind,release sanitize,$(BUILD)/$(kind)/executor/tools/inspect.o): \
    executor/tools/inspect_python.py

$(BUILD)/release/%.so: executor/launcher/preload/%.c
	@mkdir -p $(@D)
	@$(CC) $(SOURCE) $(WARN) -O2 -s -fPIC -shared -nostdlib -fno-stack-protector -o $@ $<
$(BUILD)/release/executor/launcher/mend.o: $(BUILD)/release/gvisor.so $(BUILD)/release/wasmer.so
$(BUILD)/release/executor/launcher/mend.o: RELEASE += -Wa,-I$(BUILD)/release

$(BUILD)/unit/%: $(BUILD)/sanitize/tests/unit/%.o $(BUILD)/sanitize/all.a
	@mkdir -p $(@D)
	@$(LINK) $(SANITIZE) -o $@ $^ $(LIBS) -lcmocka

$(BUILD)/release/warden.a: $(call objects,release,$(filter-out %/main.c,$(WARDEN)))
$(BUILD)/bench/%: $(BUILD)/release/tests/bench/%.o $(BUILD)/release/warden.a $(BUILD)/release/common.a
	@mkdir -p $(@D)
	@$(LINK) -o $@ $^ $(LIBS)

unit: $(UNIT)
	@set -e; for test in $(UNIT); do $$test; done

# All targets are one program. It is not optimised, since building it costs more than its short run.
FUZZ_SECONDS = 60
FUZZ_CC      = $(shell command -v clang-14 || echo clang)
FUZZ_FLAGS   = $(SANITIZE) -O0 -gline-tables-only -ffunction-sections
FUZZER       = $(BUILD)/fuzz/fuzzer
FUZZED      := $(BUILD)/embedded.c $(filter-out common/kafka% common/http.c common/easy.c,$(COMMON)) \
               $(call sources,warden/policy executor/filter) warden/mcp/rpc.c \
               $(patsubst %,warden/history/%.c,draft shape shape_schema shape_write yaml) \
               $(patsubst %,warden/web/%.c,peer template url) warden/slack/press.c \
               $(patsubst %,executor/%.c,mcp/events mcp/link mcp/reply report/report report/capture \
                   egress/connections egress/refusals sandbox/sandbox) \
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

# These call make again because this run read its flags before set-up had installed the libraries.
AGAIN = --no-print-directory $(if $(filter -j%,$(MAKEFLAGS)),,-j$(shell nproc))

setup:
	@deploy/setup.sh demo test lint

demo:
	@deploy/setup.sh demo
	@echo "Building..."
	@$(MAKE) $(AGAIN) all >/dev/null
	@deploy/check-sandbox.sh $(BUILD)/bin/warden
	@/usr/bin/python3 -u examples/demo/demo.py $(BUILD)/bin/warden

WORKERS = 3 # each has a Kafka and a Postgres of its own; they mostly wait

test:
	@deploy/setup.sh test
	@$(MAKE) $(AGAIN) all unit fuzz-quick
	@deploy/check-sandbox.sh $(BUILD)/bin/warden
	build/venv/bin/python -m pytest -n $(WORKERS) --dist loadfile --no-loadscope-reorder $(PYTEST)

chaos:
	@deploy/setup.sh test
	@$(MAKE) $(AGAIN) all
	@deploy/check-sandbox.sh $(BUILD)/bin/warden
	PYTHONPATH=tests:tests/system build/venv/bin/python -u -m chaos $(CHAOS)

conformance:
	@deploy/setup.sh test
	@$(MAKE) $(AGAIN) all
	build/venv/bin/python -m pytest -s tests/conformance

BENCH = PYTHONPATH=tests/system build/venv/bin/python tests/bench

bench:
	@deploy/setup.sh test bench
	@$(MAKE) $(AGAIN) all $(patsubst tests/%.c,$(BUILD)/%,$(wildcard tests/bench/*.c))
	@$(BENCH)/run.py --only '$(ONLY)' $(if $(QUICK),--quick)

bench-page:
	@$(BENCH)/page.py

lint:
	@deploy/setup.sh lint
	@deploy/lint.sh
	@$(MAKE) $(AGAIN) --keep-going analyse

CLANG_TIDY = $(shell command -v clang-tidy-14 || echo clang-tidy)
# How far the analyser follows the paths of one function. Its own default, 225000, takes three times
# as long, which CI cannot spare.
NODES    = 40000
ANALYSER = -Xclang -analyzer-config -Xclang max-nodes=$(NODES)
analyse: $(patsubst %.c,$(BUILD)/lint/%.ok,$(call sources,common warden executor tests))

# A file is looked at again when it or one of its headers has changed. clang-tidy takes one file at
# a time, because batches raise false reports about va_list. The warnings of gcc's optimiser come
# with the build itself, which .ci/run makes with WERROR=-Werror.
$(BUILD)/lint/%.ok: %.c .clang-tidy
	@mkdir -p $(@D)
	@echo "LINT $<"
	@$(COMPILE) $(RELEASE) $(if $(filter tests/%,$<),-w,-Werror) -MT $@ -MF $(@:.ok=.d) \
	    -fsyntax-only $<
	@$(CLANG_TIDY) --quiet $< -- $(SOURCE) $(ANALYSER) >$@ 2>&1 || { cat $@; exit 1; }

include deploy/package/install.mk

clean:
	rm -rf $(BUILD)

-include $(shell find $(BUILD)/release $(BUILD)/sanitize $(BUILD)/fuzz $(BUILD)/lint -name '*.d' 2>/dev/null)
