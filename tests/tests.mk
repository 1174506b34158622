# make test, unit, chaos, conformance, servers, agents, machine and bench. Included by the Makefile.

.PHONY: test unit chaos conformance servers agents machine bench bench-page ready

PYTHON  = build/venv/bin/python
# Each has a Kafka and a Postgres of its own. They mostly wait.
WORKERS = 3

# What tests of the real programs need.
ready:
	@deploy/setup.sh test
	@$(MAKE) $(AGAIN) all
	@deploy/check-sandbox.sh $(BUILD)/bin/warden

test: ready
	@$(MAKE) $(AGAIN) unit fuzz-quick
	$(PYTHON) -m pytest -n $(WORKERS) --dist loadfile --no-loadscope-reorder $(PYTEST)

chaos: ready
	PYTHONPATH=tests:tests/system $(PYTHON) -u -m chaos $(CHAOS)

conformance: ready
	$(PYTHON) -m pytest -s tests/conformance

servers: ready
	@deploy/npm/fetch.sh servers >/dev/null
	$(PYTHON) -m pytest tests/servers $(PYTEST)

agents: ready
	@deploy/npm/fetch.sh agents >/dev/null
	@tests/agents/fetch-mini.sh >/dev/null
	$(PYTHON) -m pytest tests/agents $(PYTEST)

machine: ready
	@deploy/setup.sh machine
	@$(MAKE) $(AGAIN) deb
	$(PYTHON) -m pytest -o faulthandler_timeout=0 tests/machine $(PYTEST)

# Each unit test is a program, linked with the sources of both servers.
UNIT := $(patsubst tests/unit/%.c,$(BUILD)/unit/%,$(wildcard tests/unit/test_*.c))

unit: $(UNIT)
	@set -e; for test in $(UNIT); do $$test; done

$(BUILD)/sanitize/%.o: %.c
	@mkdir -p $(@D)
	@echo "CC   $< (sanitizers)"
	@$(COMPILE) $(SANITIZE) -c -o $@ $<

$(BUILD)/sanitize/all.a: $(call objects,sanitize,$(filter-out %/main.c,$(COMMON) $(WARDEN) $(EXECUTOR)))
$(BUILD)/unit/%: $(BUILD)/sanitize/tests/unit/%.o $(BUILD)/sanitize/all.a
	@mkdir -p $(@D)
	@$(LINK) $(SANITIZE) -o $@ $^ $(LIBS) -lcmocka

BENCH = PYTHONPATH=tests/system:clients/python $(PYTHON) tests/bench

bench:
	@deploy/setup.sh test bench
	@$(MAKE) $(AGAIN) all $(patsubst tests/%.c,$(BUILD)/%,$(wildcard tests/bench/*.c))
	@$(BENCH)/run.py --only '$(ONLY)' $(if $(QUICK),--quick)

bench-page:
	@$(BENCH)/page.py

$(BUILD)/release/warden.a: $(call objects,release,$(filter-out %/main.c,$(WARDEN)))
$(BUILD)/bench/%: $(BUILD)/release/tests/bench/%.o $(BUILD)/release/warden.a $(BUILD)/release/common.a
	@mkdir -p $(@D)
	@$(LINK) -o $@ $^ $(LIBS)

# For a system test that calls the warden's code itself.
$(BUILD)/system/%: $(BUILD)/release/tests/system/%.o $(BUILD)/release/warden.a $(BUILD)/release/common.a
	@mkdir -p $(@D)
	@$(LINK) -o $@ $^ $(LIBS)
