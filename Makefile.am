WARNINGS = -Wall -Wextra -Wshadow -Wconversion -Wformat=2 -Wno-format-nonliteral -Wundef -Wvla \
	-Wstrict-prototypes -Wmissing-prototypes -Wpointer-arith -Wno-missing-field-initializers \
	-Wframe-larger-than=131072 $(WERROR)
HARDENING = -fPIE -fstack-protector-strong -fstack-clash-protection $(CONTROL_FLOW)
COMMON_CFLAGS = -std=c11 -pthread $(HARDENING) $(WARNINGS)
AM_CPPFLAGS = -D_GNU_SOURCE -I$(srcdir)/src $(LIBSSH_CFLAGS) $(LIBUV_CFLAGS) $(SODIUM_CFLAGS) \
	$(INIH_CFLAGS) $(JANSSON_CFLAGS) $(SECCOMP_CFLAGS) $(ARCHIVE_CFLAGS) $(OPENSSL_CFLAGS) \
	$(NFTNL_CFLAGS) $(YAML_CFLAGS) $(CMOCKA_CFLAGS)
AM_CFLAGS = $(COMMON_CFLAGS) $(CHECKS)
LINK_HARDENING = -Wl,-z,relro,-z,now,-z,noexecstack
AM_LDFLAGS = $(LINK_HARDENING) -pie -Wl,--as-needed
LDADD = libsbx.a $(JANSSON_LIBS) $(INIH_LIBS)

# Programs find each other from their own place, so the helpers' is fixed beside bindir.
helperdir = $(bindir)/../libexec/sbx
bin_PROGRAMS = sbx sbxd
helper_PROGRAMS = sbx-launch sbx-init sbx-bridge sbx-image sbx-egress sbx-wait sbx-trunk
dist_helper_SCRIPTS = src/launch/sbx-dpkg
nobase_dist_helper_DATA = kits/claude/spec.yaml kits/codex/spec.yaml kits/copilot/spec.yaml \
	kits/opencode/spec.yaml kits/shell/spec.yaml

# Naming the folder bench would run the target of that name.
EXTRA_DIST = LICENSE README.md CHANGELOG.md CONTRIBUTING.md docs examples setup tests \
	$(wildcard $(srcdir)/bench/*) .ci .clang-format .clang-tidy .flake8 .gitignore

# A program takes from this archive only what it calls, and links only the libraries for that.
ARFLAGS = cr
noinst_LIBRARIES = libsbx.a

include src/base/local.am
include src/policy/local.am
include src/config/local.am
include src/sandbox/local.am
include src/workspace/local.am
include src/engine/local.am
include src/control/local.am
include src/cli/local.am
include src/proxy/local.am
include src/kit/local.am
include src/env/local.am
include src/man/local.am
include src/daemon/local.am
include src/api/local.am
include src/server/local.am
include src/launch/local.am
include src/init/local.am
include src/bridge/local.am
include src/image/local.am
include src/egress/local.am
include src/wait/local.am
include src/trunk/local.am
include tests/unit/local.am
include tests/fuzz/local.am

# These run the programs as installed, from a staging folder.
STAGE = $(abs_builddir)/stage
stage: all
	$(AM_V_at)$(MAKE) -s install prefix='$(STAGE)'

bench: stage
	$(srcdir)/bench/run '$(STAGE)' $(BENCH_FLAGS)

check-clients: stage
	$(srcdir)/setup/check-clients '$(STAGE)'

check-faults: stage
	$(srcdir)/setup/check-faults '$(STAGE)' $(FAULT_FLAGS)

check-kernel: stage
	$(srcdir)/setup/check-kernel '$(STAGE)'

check-engines: stage
	$(srcdir)/setup/check-engines '$(STAGE)'

coverage:
	$(srcdir)/setup/coverage

check-libssh:
	$(srcdir)/setup/check-libssh

# Debian 12's AppArmor cannot read the profile, so the package also goes into Debian 13.
check-bare: deb
	$(srcdir)/setup/check-bare package $(PACKAGE)_$(VERSION)_*.deb
	SBX_BARE_RELEASE=trixie $(srcdir)/setup/check-bare package $(PACKAGE)_$(VERSION)_*.deb
	$(srcdir)/setup/check-bare tarball $(distdir).tar.xz
	$(srcdir)/setup/check-bare clone

soak: stage
	$(srcdir)/setup/soak '$(STAGE)'

check-threads:
	$(srcdir)/setup/check-threads

deb: dist
	$(srcdir)/setup/make-deb $(distdir).tar.xz .

check-release: distcheck
	$(srcdir)/setup/make-deb $(distdir).tar.xz .
	$(srcdir)/setup/check-release $(distdir).tar.xz $(PACKAGE)_$(VERSION)_*.deb

AM_DISTCHECK_CONFIGURE_FLAGS = --enable-werror

# Whole folders are distributed, so drop what building and testing in the source has left there.
dist-hook:
	find '$(distdir)' \( -name __pycache__ -o -name .pytest_cache -o -name node_modules -o -name .deps \
		-o -name .dirstamp -o -name '*.[ao]' -o -name '*_test' -o -name '*.log' -o -name '*.trs' \) \
		-prune -exec rm -rf {} +

clean-local:
	rm -rf stage

.PHONY: stage bench soak check-threads check-clients check-kernel check-engines check-libssh check-bare deb \
	check-faults check-release coverage
