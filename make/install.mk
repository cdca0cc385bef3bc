# Installing. Under /usr or /usr/local this is the system's service, configured in /etc. Any other PREFIX
# holds every file itself, and like DESTDIR leaves the running system alone.

PREFIX ?= /usr/local
SYSTEM_PREFIX = $(filter /usr /usr/local,$(PREFIX:/=))
BINDIR ?= $(PREFIX)/bin
# perfconvctl looks for the heap library in ../lib.
LIBDIR ?= $(PREFIX)/lib
SYSCONFDIR ?= $(if $(SYSTEM_PREFIX),/etc,$(PREFIX)/etc)
UNITDIR ?= $(PREFIX)/lib/systemd/system
SYSUSERSDIR ?= $(PREFIX)/lib/sysusers.d
DATADIR ?= $(PREFIX)/share
MANDIR ?= $(DATADIR)/man

INSTALLED_CONFIG = $(DESTDIR)$(SYSCONFDIR)/perfconv/perfconvd.conf
INSTALLED_UNIT = $(DESTDIR)$(UNITDIR)/perfconvd.service
INSTALLED_SYSUSERS = $(DESTDIR)$(SYSUSERSDIR)/perfconv.conf
INSTALLED_BASH = $(DESTDIR)$(DATADIR)/bash-completion/completions
INSTALLED_FISH = $(DESTDIR)$(DATADIR)/fish/vendor_completions.d
# Not empty when the files go to the systemd that is running.
LIVE = $(if $(DESTDIR),,$(and $(SYSTEM_PREFIX),$(wildcard /run/systemd/system)))

.PHONY: install uninstall

install: all
	install -D -m 755 -t "$(DESTDIR)$(BINDIR)" $(BUILD)/perfconvd $(BUILD)/perfconvctl
	install -D -m 644 -t "$(DESTDIR)$(LIBDIR)" $(BUILD)/libperfconv-heap.so
	for page in $(notdir $(MAN_PAGES)); do \
		install -D -m 644 -t "$(DESTDIR)$(MANDIR)/man$${page##*.}" $(BUILD)/man/$$page || exit; done
	for program in perfconvd perfconvctl; do \
		install -D -m 644 client/completion/perfconv.bash "$(INSTALLED_BASH)/$$program" && \
		install -D -m 644 client/completion/perfconv.fish "$(INSTALLED_FISH)/$$program.fish" || exit; done
	install -D -m 644 systemd/perfconv.sysusers "$(INSTALLED_SYSUSERS)"
	install -D -m 644 systemd/perfconvd.service.in "$(INSTALLED_UNIT)"
	sed -i 's|@BINDIR@|$(BINDIR)|g; s|@SYSCONFDIR@|$(SYSCONFDIR)|g' "$(INSTALLED_UNIT)"
	test -e "$(INSTALLED_CONFIG)" || install -D -m 644 systemd/perfconvd.conf "$(INSTALLED_CONFIG)"
	$(if $(LIVE),systemd-sysusers "$(INSTALLED_SYSUSERS)")
	$(if $(LIVE),systemctl daemon-reload)

# Keeps the store, the group, and a config that was edited.
uninstall:
	$(if $(LIVE),-systemctl disable --now perfconvd.service)
	rm -f "$(DESTDIR)$(BINDIR)/perfconvd" "$(DESTDIR)$(BINDIR)/perfconvctl"
	rm -f "$(DESTDIR)$(LIBDIR)/libperfconv-heap.so"
	for page in $(notdir $(MAN_PAGES)); do rm -f "$(DESTDIR)$(MANDIR)/man$${page##*.}/$$page"; done
	for program in perfconvd perfconvctl; do rm -f "$(INSTALLED_BASH)/$$program" "$(INSTALLED_FISH)/$$program.fish"; done
	rm -f "$(INSTALLED_UNIT)" "$(INSTALLED_SYSUSERS)"
	if cmp -s systemd/perfconvd.conf "$(INSTALLED_CONFIG)"; then \
		rm "$(INSTALLED_CONFIG)" && rmdir --ignore-fail-on-non-empty "$(DESTDIR)$(SYSCONFDIR)/perfconv"; fi
	$(if $(LIVE),systemctl daemon-reload)
