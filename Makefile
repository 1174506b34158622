# make          the five programs, in build/bin
# make demo     install what is missing, build, and play a short story on a private stack
# make setup    only install what demo, test and lint need
#
# The other goals are in the files that this one includes; CONTRIBUTING.md explains them.
#
#   tests/tests.mk             test, unit, chaos, conformance, servers, agents, machine, bench
#   tests/fuzz/fuzz.mk         fuzz, fuzz-quick
#   deploy/lint.mk             lint
#   deploy/package/install.mk  install, uninstall, deb

.PHONY: all setup demo clean FORCE
.SECONDARY:
.DELETE_ON_ERROR:

# Flags

BUILD    = build
PACKAGES = rdkafka libpcre2-8 libpq libmicrohttpd yaml-0.1 libsodium libcurl libseccomp libarchive \
           libwebsockets nettle zlib json-c gnutls

WARN     = -Wall -Wextra -Wformat=2 -Wconversion -Wimplicit-fallthrough -Wtrampolines \
           -Wbidi-chars=any -Werror=format-security -Werror=implicit \
           -Werror=incompatible-pointer-types -Werror=int-conversion -Wshadow -Wvla \
           -Wstrict-prototypes -Wmissing-prototypes -Wjump-misses-init $(WERROR)
SOURCE  := -std=gnu17 -D_GNU_SOURCE -I. $(shell pkg-config --cflags $(PACKAGES) 2>/dev/null)
BRANCHES_x86_64  = -fcf-protection=full
BRANCHES_aarch64 = -mbranch-protection=standard
HARDEN  := -fPIE -fexceptions -fstack-protector-strong -fstack-clash-protection \
           $(BRANCHES_$(shell uname -m))
RELEASE  = -O2 -U_FORTIFY_SOURCE -D_FORTIFY_SOURCE=3 -ftrivial-auto-var-init=zero \
           -fno-delete-null-pointer-checks -fno-strict-overflow -fno-strict-aliasing
# Not on top of RELEASE, whose -fno-strict-overflow would hide signed overflow from UBSan. Not
# optimised either: that takes longer than the tests run.
SANITIZE = -O0 -fsanitize=address,undefined -fno-sanitize-recover=all
COMPILE  = $(CC) $(SOURCE) -g -pthread $(HARDEN) $(WARN) $(CFLAGS) -MMD -MP
LINK     = $(CC) -pthread -pie -Wl,-z,relro,-z,now,-z,noexecstack,-z,nodlopen \
           -Wl,--as-needed,--no-copy-dt-needed-entries,--gc-sections $(LDFLAGS)
LIBS     = $(shell pkg-config --libs $(PACKAGES)) -lhttp_parser -lpg_query -lcjose

# Sources

sources  = $(sort $(shell find $(1) -name '*.c'))
objects  = $(patsubst %.c,$(BUILD)/$(1)/%.o,$(2))

COMMON   := $(call sources,common)
WARDEN   := $(filter-out warden/hook/main.c,$(call sources,warden)) $(BUILD)/embedded.c
LAUNCHER := $(filter-out executor/launcher/preload/%,$(call sources,executor/launcher))
GUEST    := $(call sources,executor/guest)
EXECUTOR := $(filter-out executor/launcher/% executor/guest/%,$(call sources,executor))
# What the launcher and the guest may take from the executor.
SANDBOX  := executor/schema_check.c executor/job_metrics.c \
            $(call sources,executor/sandbox executor/tools executor/archive executor/system)
EMBEDDED := $(sort $(wildcard migrations/*.sql rules/programs/*.yaml warden/web/assets/* \
                              warden/web/pages/* warden/cli/*/*.yaml deploy/local/*) \
                   $(filter-out %.cases.yaml,$(wildcard rules/packs/*.yaml)))

# Programs

PROGRAMS := $(addprefix $(BUILD)/bin/,warden warden-executor warden-launcher warden-guest warden-hook)
ARCHIVES := $(BUILD)/release/sandbox.a $(BUILD)/release/common.a

all: $(PROGRAMS)

$(BUILD)/bin/warden: $(call objects,release,$(WARDEN)) $(BUILD)/release/common.a
$(BUILD)/bin/warden-executor: $(call objects,release,$(EXECUTOR)) $(BUILD)/release/common.a

# Static, because one is started and forked for every job: that takes a tenth of a sandbox's cost.
$(BUILD)/bin/warden-launcher: LINK := $(patsubst -pie,-static-pie,$(LINK))
$(BUILD)/bin/warden-launcher: LIBS = -lsodium -lnettle -ljson-c # for pins and OCI bundles
$(BUILD)/bin/warden-launcher: $(call objects,release,$(LAUNCHER)) $(ARCHIVES)

$(BUILD)/bin/warden-guest: LINK := $(patsubst -pie,-static-pie -s,$(LINK))
$(BUILD)/bin/warden-guest: LIBS = -lseccomp -lsodium -lnettle -ljson-c
$(BUILD)/bin/warden-guest: $(call objects,release,$(GUEST)) $(ARCHIVES)

# Static, because one is started for every tool call, also in a cell.
$(BUILD)/bin/warden-hook: LINK := $(patsubst -pie,-static-pie,$(LINK))
$(BUILD)/bin/warden-hook: LIBS = -lsodium -lnettle -lhttp_parser
$(BUILD)/bin/warden-hook: $(call objects,release,$(call sources,warden/hook)) $(BUILD)/release/common.a

$(BUILD)/bin/%:
	@mkdir -p $(@D)
	@echo "LINK $@"
	@$(LINK) -o $@ $^ $(LIBS)

$(BUILD)/release/common.a: $(call objects,release,$(COMMON))
$(BUILD)/release/sandbox.a: $(call objects,release,$(SANDBOX))
$(BUILD)/%.a:
	@rm -f $@
	@$(AR) qcs $@ $^

$(BUILD)/release/%.o: %.c
	@mkdir -p $(@D)
	@echo "CC   $<"
	@$(COMPILE) $(RELEASE) -c -o $@ $<

# Files that are built into the programs

# Rewritten only when the list of files changes.
$(BUILD)/embedded.c: FORCE
	@mkdir -p $(@D)
	@deploy/embed.sh $(EMBEDDED) >$@.new
	@if cmp -s $@.new $@; then rm $@.new; else mv $@.new $@; fi
$(foreach kind,release sanitize fuzz,$(call objects,$(kind),$(BUILD)/embedded.c)): $(EMBEDDED)

$(foreach kind,release sanitize,$(BUILD)/$(kind)/executor/tools/inspect.o): \
    executor/tools/inspect_python.py

$(BUILD)/release/executor/launcher/preload_shim.o: $(BUILD)/release/gvisor.so $(BUILD)/release/wasmer.so \
    executor/launcher/preload/node_proxy.js
$(BUILD)/release/executor/launcher/preload_shim.o: RELEASE += -Wa,-I$(BUILD)/release
$(BUILD)/release/%.so: executor/launcher/preload/%.c
	@mkdir -p $(@D)
	@$(CC) $(SOURCE) $(WARN) -O2 -s -fPIC -shared -nostdlib -fno-stack-protector -o $@ $<

# Other goals

# After set-up, make is called again: this run read its flags before the libraries were installed.
AGAIN = --no-print-directory $(if $(filter -j%,$(MAKEFLAGS)),,-j$(shell nproc))

setup:
	@deploy/setup.sh demo test lint

demo:
	@deploy/setup.sh demo
	@echo "Building..."
	@$(MAKE) $(AGAIN) all >/dev/null
	@deploy/check-sandbox.sh $(BUILD)/bin/warden
	@/usr/bin/python3 -u examples/demo/demo.py $(BUILD)/bin/warden

clean:
	rm -rf $(BUILD)

include tests/tests.mk tests/fuzz/fuzz.mk deploy/lint.mk deploy/package/install.mk
-include $(shell find $(BUILD)/release $(BUILD)/sanitize $(BUILD)/fuzz $(BUILD)/lint -name '*.d' 2>/dev/null)
