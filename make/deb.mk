# The Debian package. dpkg's tools write in and beside the source, so they get a copy of it. Its objects are
# its own, because Debian's hardening flags make other code; they are kept from one build to the next.

DEB_SOURCE = $(BUILD)/deb/perfconv

.PHONY: deb test-packaging

deb:
	@$(INSTALL_PACKAGES) build deb
	@mkdir -p $(DEB_SOURCE)
	@rm -f $(BUILD)/deb/perfconv[-_]*
	@find $(DEB_SOURCE) -mindepth 1 -maxdepth 1 ! -name build -exec rm -rf {} +
	@cp -a LICENSE Makefile bpf client common daemon debian docs make schema systemd $(DEB_SOURCE)
	@cd $(DEB_SOURCE) && env -u MAKEFLAGS -u MAKELEVEL -u BUILD -u CFLAGS \
		DEB_BUILD_OPTIONS="terse $$DEB_BUILD_OPTIONS" dpkg-buildpackage --build=binary --no-pre-clean --no-sign
	@ls $(BUILD)/deb/perfconv_*.deb

# The package is installed only in the guest of test-vm.
test-packaging: deb
	@$(INSTALL_PACKAGES) test packaging
	@lintian --allow-root --display-info --fail-on error,warning,info $(BUILD)/deb/perfconv_*.deb
	@$(PYTEST) tests/packaging
