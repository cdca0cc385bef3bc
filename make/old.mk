# A build against libraries that are no newer than those of RHEL 9 and Ubuntu 22.04: conda-forge's glibc 2.34 with the
# headers of Linux 5.14, and all others from Debian 11. Its programs run with them too.

OLD = $(abspath $(BUILD))/old
OLD_BUILD = $(BUILD)/old/build
OLD_GLIBC = $(CONDA)/sysroot_linux-64-2.34/x86_64-conda-linux-gnu/sysroot
OLD_LIBRARIES = $(OLD)/debian/usr/lib/x86_64-linux-gnu
OLD_HEADERS = -idirafter $(OLD)/debian/usr/include -idirafter $(OLD)/debian/usr/include/x86_64-linux-gnu
OLD_LINKING = -B$(OLD_GLIBC)/usr/lib64 -L$(OLD_GLIBC)/usr/lib64 -L$(OLD_LIBRARIES) \
	-Wl,-rpath-link=$(OLD_GLIBC)/lib64:$(OLD_LIBRARIES)
OLD_LOADING = -Wl,--disable-new-dtags,-rpath=$(OLD_GLIBC)/lib64:$(OLD_LIBRARIES) \
	-Wl,--dynamic-linker=$(OLD_GLIBC)/lib64/ld-linux-x86-64.so.2
# Off-CPU time needs BPF, and that libbpf cannot read a newer kernel's BTF.
OLD_TESTS ?= $(patsubst %,tests/system/test_%.py,record sqlite store_export) -k 'not waits_and_cpu_time'

.PHONY: test-old-libraries

$(CONDA)/sysroot_linux-64-2.34: conda_packages = sysroot_linux-64=2.34

$(OLD)/debian:
	make/unpack-debian bullseye amd64 $@ $$($(INSTALL_PACKAGES) --list build | grep -e '-dev$$')

test-old-libraries:
	@$(INSTALL_PACKAGES) build test
	@$(MAKE) --no-print-directory --silent $(CONDA)/sysroot_linux-64-2.34 $(OLD)/debian
	@[ -d $(OLD_GLIBC) ] || { echo "test-old-libraries: needs micromamba" >&2; exit 1; }
	@$(MAKE) $(PARALLEL) all $(OLD_BUILD)/tests/tools/replay BUILD=$(OLD_BUILD) SYSROOT=$(OLD_GLIBC) \
		CC='$(CC) --sysroot=$(OLD_GLIBC)' CPPFLAGS='$(OLD_HEADERS)' LDFLAGS='$(OLD_LINKING)' PROGRAM_LDFLAGS='$(OLD_LOADING)'
	@$(subst =$(BUILD) ,=$(OLD_BUILD) ,$(PYTEST)) $(OLD_TESTS)
