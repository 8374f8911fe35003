#include "launch/network.h"

#include <fcntl.h>
#include <net/if.h>
#include <net/route.h>
#include <sys/ioctl.h>
#include <sys/pidfd.h>
#include <unistd.h>

#include "base/address.h"
#include "base/file.h"
#include "config/dirs.h"
#include "config/invocation.h"
#include "config/mirrors.h"
#include "launch/redirect.h"
#include "launch/userns.h"
#include "sandbox/egress.h"
#include "sandbox/furnish.h"
#include "sandbox/trust.h"

#define FIELD_PROXY_ONLY 1
#define OWN_CERTIFICATE "/run/sbx/ca.crt"

static int update_trust(struct error *err)
{
	cleanup_invocation struct invocation egress = invocation_of("sbx-egress");
	cleanup_free char *path = state_path(TRUST_STAMP);
	cleanup_buffer struct buffer stamped = { 0 };

	if (file_read(path, 64 * KIB, &stamped, err) == 0 && trust_stamp_holds(stamped.data))
		return 0;
	strlist_add(&egress.argv, "trust");
	return invocation_run_detached(&egress, NULL, err);
}

static void set_each(struct plan *plan, const char *names, const char *value)
{
	cleanup_strlist struct strlist each = { 0 };

	strlist_split(&each, names, " ");
	strlist_foreach(name, &each)
		plan_set_variable(plan, "%s=%s", *name, value);
}

static void add_certificates(const struct layout *layout, struct plan *plan)
{
	cleanup_free char *own = state_path(TRUST_OWN), *bundle = state_path(TRUST_BUNDLE),
			  *java = state_path(TRUST_JAVA);

	plan_add(plan, STEP_BIND, bundle, FURNISH_BUNDLE, STEP_READ_ONLY);
	plan_add(plan, STEP_BIND, own, OWN_CERTIFICATE, STEP_READ_ONLY);
	/* A copy, since packages rewrite it. */
	if (layout_has(layout, "/etc/ssl/certs/java"))
		plan_add(plan, STEP_COPY, java, FURNISH_JAVA_STORE, 0);
	else
		plan_add(plan, STEP_BIND, java, FURNISH_JAVA_STORE, STEP_READ_ONLY);
	set_each(plan,
		 "SSL_CERT_FILE CURL_CA_BUNDLE GIT_SSL_CAINFO REQUESTS_CA_BUNDLE PIP_CERT "
		 "NODE_EXTRA_CA_CERTS CARGO_HTTP_CAINFO",
		 FURNISH_BUNDLE);
	/* For a JDK with a store of its own. See also secrets_prepend_variables(). */
	set_each(plan, "MAVEN_OPTS GRADLE_OPTS", FURNISH_JAVA_OPTION);
}

int network_plan(const struct layout *layout, struct plan *plan, struct error *err)
{
	cleanup_strlist struct strlist registries = { 0 };

	plan_add(plan, STEP_FILE, "nameserver " EGRESS_NAME_SERVER "\n", "/etc/resolv.conf",
		 STEP_OPTIONAL);
	add_certificates(layout, plan);
	if (!layout->sandbox->engine.open_network)
		set_each(plan, "http_proxy https_proxy HTTP_PROXY HTTPS_PROXY", EGRESS_PROXY_URL);
	set_each(plan, "no_proxy NO_PROXY", "localhost,127.0.0.1,::1,0.0.0.0");
	mirrors_variables(&registries);
	strlist_foreach(assignment, &registries)
		plan_set_variable(plan, "%s", *assignment);
	return update_trust(err);
}

static void set_address(struct sockaddr *field, const char *text)
{
	struct sockaddr_in address = { .sin_family = AF_INET };

	inet_pton(AF_INET, text, &address.sin_addr);
	memcpy(field, &address, sizeof(address));
}

/* Packets need a route, and a source that is not 127.0.0.1, to get as far as the redirection. */
static bool add_route(int fd)
{
	struct ifreq address = { .ifr_name = "lo:sbx" }, mask = address;
	struct rtentry route = { .rt_flags = RTF_UP, .rt_dev = "lo" };

	set_address(&address.ifr_addr, EGRESS_OWN_ADDRESS);
	set_address(&mask.ifr_netmask, "255.255.255.255");
	set_address(&route.rt_dst, "0.0.0.0");
	set_address(&route.rt_genmask, "0.0.0.0");
	return ioctl(fd, SIOCSIFADDR, &address) == 0 && ioctl(fd, SIOCSIFNETMASK, &mask) == 0 &&
	       ioctl(fd, SIOCADDRT, &route) == 0;
}

bool network_redirect(int socket)
{
	return redirect_install() == 0 && add_route(socket);
}

void network_note_proxy_only(struct message *sockets, const char *why)
{
	message_add_string(sockets, FIELD_PROXY_ONLY, why);
}

int network_set_up(const char *hostname, struct message *sockets, struct error *err)
{
	struct ifreq loopback = { .ifr_name = "lo",
				  .ifr_flags = IFF_UP | IFF_LOOPBACK | IFF_RUNNING };
	cleanup_close int control = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	struct error ignored;

	/* Loopback has no congestion, and a host's BBR would pace each packet with a timer. */
	file_write("/proc/sys/net/ipv4/tcp_congestion_control", "reno", &ignored);
	if (control < 0 || ioctl(control, SIOCSIFFLAGS, &loopback) < 0 ||
	    sethostname(hostname, strlen(hostname)) < 0 || !egress_listen(sockets))
		return userns_explain(error_errno(err, "cannot set up the sandbox's network"), err);
	if (!network_redirect(control))
		network_note_proxy_only(sockets, strerror(errno));
	/* Lets servers inside take any port. Containers often have /proc/sys read-only. */
	file_write("/proc/sys/net/ipv4/ip_unprivileged_port_start", "0", &ignored);
	return 0;
}

int network_serve(const char *name, pid_t init, const struct message *sockets, struct error *err)
{
	cleanup_invocation struct invocation egress = invocation_of("sbx-egress");
	cleanup_invocation struct invocation waiter = { 0 };
	cleanup_free char *note = sandbox_path(name, EGRESS_PROXY_ONLY);
	cleanup_free char *names = sandbox_path(name, EGRESS_NAMES);
	cleanup_close int pidfd = pidfd_open(init, 0);
	cleanup_close int log = invocation_open_log();
	const char *why = message_string(sockets, FIELD_PROXY_ONLY);
	struct process_options options;
	pid_t pid;

	unlink(names);
	unlink(note);
	if (why != NULL)
		file_write(note, why, err);
	strlist_take(&waiter.argv, program_path("sbx-wait"));
	strlist_extend(&waiter.argv, &egress.argv);
	strlist_add(&waiter.argv, "serve");
	strlist_add(&waiter.argv, name);
	strlist_extend(&waiter.env, &egress.env);
	options = invocation_options(&waiter, log);
	options.more_fds = (const int[]){ pidfd, sockets->fds[0], sockets->fds[1] };
	options.more_fd_count = EGRESS_FD_END - EGRESS_FD_INIT;
	return process_spawn(&options, &pid, err);
}
