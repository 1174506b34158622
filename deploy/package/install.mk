# make install, uninstall and deb. Included by the Makefile.

PREFIX = /usr/local
STRIP  = strip

# The programs find each other beside their own real file, so bin/ holds only links.
PUBLIC   := warden warden-executor
SCRIPTS  := deploy/local/microvm-image.sh deploy/conda/fetch.sh deploy/kata.sh \
            $(addprefix deploy/local/,kafka.sh kafka-secured.sh kafka-fetch.sh postgres.sh)
SCRIPTS_NEED := deploy/local/cache.sh deploy/conda/fetch.py deploy/conda/wasmer.sha256 \
            deploy/local/kafka-pom.xml deploy/local/kafka.sha256
UNITS    := $(notdir $(wildcard deploy/systemd/*.service deploy/systemd/*.timer))

TOP      = $(DESTDIR)$(PREFIX)
# $(call place,FILE,PATH): copies a file that is written for /usr.
place    = sed 's|/usr/lib/warden|$(PREFIX)/lib/warden|' $(1) | install -D -m 644 /dev/stdin "$(TOP)/$(2)"

.PHONY: install uninstall deb

install: $(PROGRAMS)
	@case "$(PREFIX)" in /*[!A-Za-z0-9_./+-]* | [!/]* | '') \
	    echo "PREFIX has to be an absolute path of letters, digits and _./+-" >&2; exit 1 ;; esac
	@echo "INSTALL $(TOP)"
	@install -D -s --strip-program=$(STRIP) -t "$(TOP)/lib/warden" $(PROGRAMS)
	@set -e; for file in $(SCRIPTS); do install -D $$file "$(TOP)/lib/warden/$$file"; done
	@set -e; for file in $(SCRIPTS_NEED); do install -D -m 644 $$file "$(TOP)/lib/warden/$$file"; done
	@grep '^py-rattler==' tests/requirements.txt | \
	    install -m 644 /dev/stdin "$(TOP)/lib/warden/deploy/conda/requirements.txt"
	@set -e; umask 022; \
	mkdir -p "$(TOP)/bin" "$(TOP)/share/man/man1" "$(TOP)/share/man/man8" \
	    "$(TOP)/share/bash-completion/completions"; \
	for name in $(PUBLIC); do \
	    ln -sf ../lib/warden/$$name "$(TOP)/bin/$$name"; \
	    deploy/package/manual.sh $(BUILD)/bin/$$name "$(TOP)/share/man"; \
	    install -m 644 deploy/package/completion.bash "$(TOP)/share/bash-completion/completions/$$name"; \
	done
	@set -e; for unit in $(UNITS); do $(call place,deploy/systemd/$$unit,lib/systemd/system/$$unit); done
	@$(call place,deploy/apparmor/warden-launcher,share/warden/apparmor/warden-launcher)
	@install -D -m 644 deploy/systemd/sysusers.conf "$(TOP)/lib/sysusers.d/warden.conf"
	@install -D -m 644 -t "$(TOP)/share/warden" $(filter-out %.test.yaml,$(wildcard deploy/*.yaml))
	@install -D -m 644 -t "$(TOP)/share/warden/schema" schema/*
	@install -D -m 644 -t "$(TOP)/share/doc/warden" README.md CHANGELOG.md SECURITY.md CONTRIBUTING.md
	@install -D -m 644 -t "$(TOP)/share/doc/warden/docs" docs/*.md
	@install -D -m 644 -t "$(TOP)/share/doc/warden/docs/images" docs/images/*

uninstall:
	cd "$(TOP)" && rm -rf lib/warden share/warden share/doc/warden lib/sysusers.d/warden.conf \
	    $(addprefix bin/,$(PUBLIC)) $(addprefix share/bash-completion/completions/,$(PUBLIC)) \
	    $(addprefix lib/systemd/system/,$(UNITS))
	grep -ls '^\.\\" Generated from warden' "$(TOP)"/share/man/man[18]/warden* | xargs -rd '\n' rm

deb: $(PROGRAMS)
	@rm -rf $(BUILD)/deb
	@$(MAKE) --no-print-directory $(addprefix --assume-old=,$(PROGRAMS)) install PREFIX=/usr \
	    DESTDIR=$(BUILD)/deb/debian/warden
	@deploy/package/deb.sh $(BUILD)/deb $(BUILD)
