# The qemu guests. ARCH, RELEASE, CGROUPS, KERNEL and CHECKS choose one; see docs/development.md.

.PHONY: test-vm test-vm-amd64 test-vm-arm64 arm64-guest-programs

test-vm: test-vm-$(or $(ARCH),amd64)

GUEST_SETTINGS = PERFCONV_BUILD=$(BUILD) RELEASE=$(RELEASE) CGROUPS=$(CGROUPS) KERNEL=$(KERNEL)

test-vm-amd64:
	@[ "$$(id -u)" = 0 ] || { echo "test-vm: needs root, because debootstrap builds the guest's tree" \
		"with chroot and device nodes; run: sudo make test-vm" >&2; exit 1; }
	@$(INSTALL_PACKAGES) build vm
	@$(MAKE) $(PARALLEL) all
	@$(if $(filter 90-package,$(or $(CHECKS),90-package)),$(MAKE) --no-print-directory deb)
	@$(GUEST_SETTINGS) tests/vm/run $(CHECKS)

test-vm-arm64:
	@$(INSTALL_PACKAGES) build vm-arm64
	+@$(GUEST_SETTINGS) MAKE='$(MAKE) $(PARALLEL)' tests/vm/arm64/run $(CHECKS)

# What tests/vm/arm64/run builds, with its cross compiler.
GUEST := $(BUILD)/guest
GUEST_LINK = $(CC) -O2 -g -D_GNU_SOURCE -fno-builtin -fno-optimize-sibling-calls -pthread $(LDFLAGS) -o $@ $<
MUSL = $(SYSROOT)/usr/lib/aarch64-linux-musl

arm64-guest-programs: $(addprefix $(BUILD)/,perfconvd perfconvctl libperfconv-heap.so) \
	$(addprefix $(GUEST)/,go_program protected on_musl system_calls waits puppet arm64_rules)

$(GUEST):
	@mkdir -p $@

$(GUEST)/%: tests/programs/%.c | $(GUEST)
	$(GUEST_LINK) -mbranch-protection=standard

$(GUEST)/arm64_rules: $(BUILD)/tests/tools/arm64_rules.o $(BUILD)/libdaemon.a | $(GUEST)
	$(LINK) $(DAEMON_LIBRARIES)

$(GUEST)/puppet: tests/programs/heap/puppet.c | $(GUEST)
	$(GUEST_LINK) -mbranch-protection=standard

$(GUEST)/protected: tests/programs/odd_frames.c | $(GUEST)
	$(GUEST_LINK) -mbranch-protection=bti+pac-ret+leaf+b-key

$(GUEST)/on_musl: tests/programs/odd_frames.c | $(GUEST)
	$(GUEST_LINK) -mbranch-protection=standard -static -B$(MUSL) -L$(MUSL) -nostdlibinc \
		-isystem $(SYSROOT)/usr/include/aarch64-linux-musl

$(GUEST)/go_program: tests/programs/runtimes/stacks.go | $(GUEST)
	GOARCH=arm64 CGO_ENABLED=1 CC='$(CC)' CGO_LDFLAGS='$(LDFLAGS)' go build -o $@ $<
