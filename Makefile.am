WARNINGS = -Wall -Wextra -Wshadow -Wconversion -Wformat=2 -Wno-format-nonliteral -Wundef -Wvla \
	-Wstrict-prototypes -Wmissing-prototypes -Wpointer-arith -Wno-missing-field-initializers \
	$(WERROR)
COMMON_CFLAGS = -std=c11 -pthread -fstack-protector-strong -fstack-clash-protection $(WARNINGS)
AM_CPPFLAGS = -D_GNU_SOURCE -I$(srcdir)/src $(LIBSSH_CFLAGS) $(LIBUV_CFLAGS) $(SODIUM_CFLAGS) \
	$(INIH_CFLAGS) $(JANSSON_CFLAGS) $(SECCOMP_CFLAGS) $(ARCHIVE_CFLAGS) $(OPENSSL_CFLAGS) \
	$(NFTNL_CFLAGS) $(YAML_CFLAGS) $(CMOCKA_CFLAGS)
AM_CFLAGS = $(COMMON_CFLAGS) $(CHECKS)
AM_LDFLAGS = -Wl,-z,relro,-z,now -Wl,--as-needed
LDADD = libsbx.a $(JANSSON_LIBS) $(INIH_LIBS)

# Programs find each other from their own place, so the helpers' is fixed beside bindir.
helperdir = $(bindir)/../libexec/sbx
bin_PROGRAMS = sbx sbxd
helper_PROGRAMS = sbx-launch sbx-init sbx-bridge sbx-image sbx-egress sbx-wait
dist_helper_SCRIPTS = src/launch/sbx-dpkg
nobase_dist_helper_DATA = kits/claude/spec.yaml kits/codex/spec.yaml kits/copilot/spec.yaml \
	kits/opencode/spec.yaml kits/shell/spec.yaml

# A program takes from this archive only what it calls, and links only the libraries for that.
ARFLAGS = cr
noinst_LIBRARIES = libsbx.a
libsbx_a_SOURCES = \
	src/base/address.c src/base/address.h \
	src/base/buffer.c src/base/buffer.h \
	src/base/document.c src/base/document.h \
	src/base/error.c src/base/error.h \
	src/base/file.c src/base/file.h \
	src/base/helper.c src/base/helper.h \
	src/base/lines.c src/base/lines.h \
	src/base/lock.c src/base/lock.h \
	src/base/logfile.c src/base/logfile.h \
	src/base/message.c src/base/message.h \
	src/base/pack.c src/base/pack.h \
	src/base/path.c src/base/path.h \
	src/base/process.c src/base/process.h \
	src/base/progress.c src/base/progress.h \
	src/base/relay.c src/base/relay.h \
	src/base/socket.c src/base/socket.h \
	src/base/strlist.c src/base/strlist.h \
	src/base/text.c src/base/text.h \
	src/base/tree.c src/base/tree.h \
	src/base/unpack.c \
	src/base/url.c src/base/url.h \
	src/base/util.c src/base/util.h \
	src/base/walk.c src/base/walk.h \
	src/base/watch.c src/base/watch.h \
	src/base/wire.c src/base/wire.h \
	src/policy/authorized_key.c src/policy/authorized_key.h \
	src/policy/env.c src/policy/env.h \
	src/policy/forward.c src/policy/forward.h \
	src/policy/ip.c src/policy/ip.h \
	src/policy/mount.c src/policy/mount.h \
	src/policy/name.c src/policy/name.h \
	src/policy/network.c src/policy/network.h \
	src/policy/port.c src/policy/port.h \
	src/policy/preset.c src/policy/preset.h \
	src/policy/resource.c src/policy/resource.h \
	src/policy/service.c src/policy/service.h \
	src/config/authorized_keys.c src/config/authorized_keys.h \
	src/config/dirs.c src/config/dirs.h \
	src/config/host_env.c src/config/host_env.h \
	src/config/ini_file.c src/config/ini_file.h \
	src/config/invocation.c src/config/invocation.h \
	src/config/known_hosts.c src/config/known_hosts.h \
	src/config/log.c src/config/log.h \
	src/config/login.c src/config/login.h \
	src/config/mirrors.c src/config/mirrors.h \
	src/config/settings.c src/config/settings.h \
	src/config/settings_table.c \
	src/config/ssh_block.c src/config/ssh_block.h \
	src/config/ssh_render.c src/config/ssh_render.h \
	src/config/ssh_setup.c src/config/ssh_setup.h \
	src/config/ssh_user_config.c src/config/ssh_user_config.h \
	src/sandbox/bridge.c src/sandbox/bridge.h \
	src/sandbox/cgroup.c src/sandbox/cgroup.h \
	src/sandbox/egress.h \
	src/sandbox/events.c src/sandbox/events.h \
	src/sandbox/furnish.c src/sandbox/furnish.h \
	src/sandbox/guard.c src/sandbox/guard.h \
	src/sandbox/layer.c src/sandbox/layer.h \
	src/sandbox/lease.c src/sandbox/lease.h \
	src/sandbox/lifecycle.c src/sandbox/lifecycle.h \
	src/sandbox/link.c src/sandbox/link.h \
	src/sandbox/owner.c src/sandbox/owner.h \
	src/sandbox/protocol.h \
	src/sandbox/record.c src/sandbox/record.h \
	src/sandbox/request.c src/sandbox/request.h \
	src/sandbox/rules.c src/sandbox/rules.h \
	src/sandbox/scoped.c src/sandbox/scoped.h \
	src/sandbox/scratch.c src/sandbox/scratch.h \
	src/sandbox/secrets.c src/sandbox/secrets.h \
	src/sandbox/template.c src/sandbox/template.h \
	src/sandbox/trust.c src/sandbox/trust.h \
	src/control/client.c src/control/client.h \
	src/control/daemon.c src/control/daemon.h \
	src/control/protocol.h

sbx_LDADD = $(LDADD) $(YAML_LIBS)
sbx_SOURCES = \
	src/cli/args.c \
	src/cli/attach.c src/cli/attach.h \
	src/cli/checks.c src/cli/checks.h \
	src/cli/command.h \
	src/cli/commands.def \
	src/cli/completion.c \
	src/cli/cp.c \
	src/cli/create.c \
	src/cli/daemon.c \
	src/cli/describe.c src/cli/describe.h \
	src/cli/df.c \
	src/cli/diagnose.c \
	src/cli/events.c \
	src/cli/exec.c \
	src/cli/git_identity.c src/cli/git_identity.h \
	src/cli/help.c src/cli/help.h \
	src/cli/host_path.c src/cli/host_path.h \
	src/cli/inspect.c \
	src/cli/kit_setup.c src/cli/kit_setup.h \
	src/cli/kits.c src/cli/kits.h \
	src/cli/login.c \
	src/cli/ls.c \
	src/cli/main.c \
	src/cli/manage.c src/cli/manage.h \
	src/cli/mount.c \
	src/cli/open.c \
	src/cli/output.c src/cli/output.h \
	src/cli/policy.c \
	src/cli/policy_log.c \
	src/cli/port.c \
	src/cli/prune.c \
	src/cli/publish.c src/cli/publish.h \
	src/cli/recipe.c src/cli/recipe.h \
	src/cli/reset.c \
	src/cli/rm.c \
	src/cli/run.c \
	src/cli/secret.c \
	src/cli/secret_input.c src/cli/secret_input.h \
	src/cli/settings.c \
	src/cli/setup.c src/cli/setup.h \
	src/cli/ssh.c \
	src/cli/stop.c \
	src/cli/template.c \
	src/cli/template_source.c src/cli/template_source.h \
	src/cli/variables.c src/cli/variables.h \
	src/cli/version.c \
	src/proxy/handover.c src/proxy/handover.h \
	src/proxy/proxy.c src/proxy/proxy.h \
	src/proxy/via.c src/proxy/via.h \
	src/kit/arguments.c src/kit/arguments.h \
	src/kit/kit.c src/kit/kit.h \
	src/kit/spec.c src/kit/spec.h

sbxd_LDADD = $(LDADD) $(LIBSSH_LIBS) $(LIBUV_LIBS) $(SODIUM_LIBS)
sbxd_SOURCES = \
	src/daemon/main.c \
	src/daemon/reload.c src/daemon/reload.h \
	src/daemon/requests.c src/daemon/requests.h \
	src/daemon/tcp.c src/daemon/tcp.h \
	src/server/auth.c src/server/auth.h \
	src/server/channel.c src/server/channel.h \
	src/server/connection.c src/server/connection.h \
	src/server/flow.c src/server/flow.h \
	src/server/forward.c src/server/forward.h \
	src/server/host_key.c src/server/host_key.h \
	src/server/listener.c src/server/listener.h \
	src/server/server.c src/server/server.h \
	src/server/session.c src/server/session.h \
	src/server/unseen.c src/server/unseen.h \
	src/server/worker.h

sbx_launch_LDADD = $(LDADD) $(SECCOMP_LIBS) $(NFTNL_LIBS)
sbx_launch_SOURCES = \
	src/launch/base.c src/launch/base.h \
	src/launch/confine.c src/launch/confine.h \
	src/launch/enter.c src/launch/enter.h \
	src/launch/hide.c src/launch/hide.h \
	src/launch/home.c src/launch/home.h \
	src/launch/landlock.c src/launch/landlock.h \
	src/launch/layout.c src/launch/layout.h \
	src/launch/live.c src/launch/live.h \
	src/launch/main.c \
	src/launch/mounts.c src/launch/mounts.h \
	src/launch/network.c src/launch/network.h \
	src/launch/plan.c src/launch/plan.h \
	src/launch/redirect.c src/launch/redirect.h \
	src/launch/runtime.c src/launch/runtime.h \
	src/launch/startup.c src/launch/startup.h \
	src/launch/toolchains.c src/launch/toolchains.h \
	src/launch/userns.c src/launch/userns.h

sbx_bridge_SOURCES = \
	src/bridge/main.c

sbx_image_LDADD = $(LDADD) $(ARCHIVE_LIBS)
sbx_image_SOURCES = \
	src/image/export.c src/image/export.h \
	src/image/extract.c src/image/extract.h \
	src/image/main.c \
	src/image/oci.c src/image/oci.h

sbx_egress_LDADD = $(LDADD) $(OPENSSL_LIBS) $(SODIUM_LIBS) -lhttp_parser
sbx_egress_SOURCES = \
	src/egress/authority.c src/egress/authority.h \
	src/egress/bundle.c src/egress/bundle.h \
	src/egress/client.c src/egress/client.h \
	src/egress/dns.c src/egress/dns.h \
	src/egress/gate.c src/egress/gate.h \
	src/egress/http.c src/egress/http.h \
	src/egress/inject.c src/egress/inject.h \
	src/egress/knowledge.c src/egress/knowledge.h \
	src/egress/main.c \
	src/egress/names.c src/egress/names.h \
	src/egress/pump.c src/egress/pump.h \
	src/egress/seal.c src/egress/seal.h \
	src/egress/serve.c src/egress/serve.h \
	src/egress/tls.c src/egress/tls.h \
	src/egress/upstream.c src/egress/upstream.h

sbx_wait_CFLAGS = $(sbx_init_CFLAGS)
sbx_wait_LDFLAGS = $(sbx_init_LDFLAGS)
sbx_wait_LDADD =
sbx_wait_SOURCES = src/wait/main.c

# Static, so that it runs in any root file system.
sbx_init_CFLAGS = $(COMMON_CFLAGS) $(STATIC_CHECKS) -fPIE -ffunction-sections
sbx_init_LDFLAGS = -static-pie -Wl,--gc-sections
sbx_init_LDADD =
sbx_init_SOURCES = $(init_sources) src/base/address.c src/base/buffer.c src/base/error.c \
	src/base/file.c src/base/message.c src/base/path.c src/base/process.c src/base/socket.c \
	src/base/pack.c src/base/unpack.c src/base/walk.c \
	src/base/strlist.c src/base/text.c src/base/util.c src/base/wire.c
init_sources = \
	src/init/client.c src/init/client.h \
	src/init/copy.c src/init/copy.h \
	src/init/dial.c src/init/dial.h \
	src/init/listener.c src/init/listener.h \
	src/init/loop.c src/init/loop.h \
	src/init/main.c \
	src/init/openat2.c src/init/openat2.h \
	src/init/program.c src/init/program.h \
	src/init/spawn.c src/init/spawn.h \
	src/init/sudo.c src/init/sudo.h

check_PROGRAMS = tests/unit/base_test tests/unit/policy_test
TESTS = $(check_PROGRAMS)
tests_unit_base_test_SOURCES = tests/unit/base_test.c tests/unit/unit.h
tests_unit_base_test_LDADD = $(LDADD) $(CMOCKA_LIBS)
tests_unit_policy_test_SOURCES = tests/unit/policy_test.c tests/unit/unit.h
tests_unit_policy_test_LDADD = $(LDADD) $(CMOCKA_LIBS)

EXTRA_DIST = LICENSE README.md CHANGELOG.md bench docs setup tests

# These run the programs as installed, from a staging folder.
STAGE = $(abs_builddir)/stage
stage: all
	$(AM_V_at)$(MAKE) -s install prefix='$(STAGE)'

bench: stage
	$(srcdir)/bench/run '$(STAGE)' $(BENCH_FLAGS)

check-clients: stage
	$(srcdir)/setup/check-clients '$(STAGE)'

clean-local:
	rm -rf stage

.PHONY: stage bench check-clients
