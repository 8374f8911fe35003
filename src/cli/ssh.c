#include <signal.h>
#include <stdio.h>
#include <unistd.h>

#include "base/progress.h"
#include "base/text.h"
#include "cli/command.h"
#include "config/known_hosts.h"
#include "config/ssh_setup.h"
#include "control/client.h"
#include "policy/name.h"
#include "proxy/proxy.h"
#include "sandbox/record.h"

static int run_proxy(const struct args *args, struct error *err)
{
	const char *alias =
		args_has(args, "alias") ? args_value(args, "alias") : NAME_DEFAULT_ALIAS;
	cleanup_free char *name = NULL;
	cleanup_free char *in_engine = NULL;
	struct proxy_target target = {
		.via = args_value(args, "via"),
		.remote_sbx = args_value(args, "remote-sbx"),
		.announce = args_has(args, "announce"),
		.keys_hex = args_value(args, "terminal-keys"),
	};

	if (name_check_alias(alias, err) < 0 ||
	    name_from_host(alias, args->operands.items[0], &name, err) < 0 ||
	    (target.via != NULL && ssh_setup_check_via(target.via, err) < 0))
		return -EINVAL;
	target.name = name;
	/* Our own sandboxes start in a moment. A pod can take minutes. */
	in_engine = sandbox_path(name, ENGINE_HOLDS);
	if (target.via != NULL || access(in_engine, F_OK) < 0)
		progress_set_sink(PROGRESS_NOWHERE);
	signal(SIGPIPE, SIG_IGN);
	return proxy_run(&target, err);
}

static int run_known_hosts(const struct args *args, struct error *err)
{
	cleanup_control struct control control = CONTROL_CLOSED;
	cleanup_buffer struct buffer lines = { 0 };
	const char *host = args->operands.items[0];
	int result;

	if (host[0] == '\0' || !text_only(host, TEXT_LETTERS_AND_DIGITS ".-:[]"))
		return error_set(err, EINVAL, "invalid host name '%.80s'", host);
	result = control_call(&control, (struct message){ .type = CONTROL_STATUS }, err);
	if (result == 0)
		result = known_hosts_format(
			host, message_string(&control.reply, CONTROL_FIELD_HOST_KEY), &lines, err);
	fputs(buffer_string(&lines), stdout);
	return result;
}

const struct command cmd_ssh_proxy = {
	.name = "ssh proxy",
	.usage = "HOST",
	.summary = "Connect an SSH client to a sandbox, as its ProxyCommand",
	.details = "OpenSSH is handed the daemon's socket. For other clients, stdin and stdout are "
		   "relayed.",
	.example = "ssh -o ProxyCommand='sbx ssh proxy %h' demo.sbx",
	.flags =
		(const struct flag[]){
			{ "alias", .value = "PATTERN",
			  .help = "The pattern that HOST follows (default: *.sbx)" },
			{ "via", .value = "HOST",
			  .help = "Reach the sandbox on another machine, through its sshd" },
			{ "remote-sbx", .value = "PATH", .help = "That machine's sbx" },
			FLAGS_INSTANCE,
			{ .name = "announce" },
			{ "terminal-keys", .value = "HEX" },
			{ 0 },
		},
	.min_operands = 1,
	.max_operands = 1,
	.skips_recovery = true,
	.run = run_proxy,
};

const struct command cmd_ssh_known_hosts = {
	.name = "ssh known-hosts",
	.usage = "HOST",
	.summary = "Print the daemon's host keys as known_hosts lines",
	.example = "sbx ssh known-hosts demo.sbx",
	.flags = (const struct flag[]){ FLAGS_INSTANCE, { 0 } },
	.min_operands = 1,
	.max_operands = 1,
	.skips_recovery = true,
	.run = run_known_hosts,
};
