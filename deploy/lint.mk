# make lint. Included by the Makefile.

.PHONY: lint analyse

lint:
	@deploy/setup.sh lint
	@deploy/lint.sh
	@$(MAKE) $(AGAIN) --keep-going analyse

# Huge pages spare the analyser most of its page faults.
CLANG_TIDY := GLIBC_TUNABLES=glibc.malloc.hugetlb=1 $(shell command -v clang-tidy-14 || echo clang-tidy)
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
