#include "cli/output.h"
#include "cli/publish.h"
#include "sandbox/bridge.h"
#include "sandbox/lifecycle.h"

static void print_ports(json_t *rows, enum format format)
{
	if (format == FORMAT_JSON)
		output_json(json_incref(rows));
	else
		output_rows(rows, "host_ip host_port sandbox_port protocol");
}

static int list(const char *name, json_t *rows, struct error *err)
{
	cleanup_sandbox struct sandbox sandbox = { 0 };
	int result = sandbox_load(name, &sandbox, err);

	for (size_t i = 0; i < sandbox.port_count && result == 0; i++) {
		const struct port *port = &sandbox.ports[i];

		json_array_append_new(rows, sandbox_port_to_json(port));
		if (sandbox_init_pid(name) != 0 && !bridge_is_running(name, port))
			output_note(
				"warning: host port %d was taken when the sandbox started, or its "
				"bridge was killed; once it is free, publish %d:%d again",
				port->host_port, port->host_port, port->sandbox_port);
	}
	return result;
}

static int change(const struct args *args, const struct strlist *added,
		  const struct strlist *removed, struct error *err)
{
	const char *name = args->operands.items[0];
	json_auto_t *rows = json_array();
	enum format format;
	int result;

	if ((result = output_format(args, &format, err)) < 0 ||
	    (removed->count > 0 && (result = publish_remove(name, removed, rows, err)) < 0) ||
	    (added->count > 0 && (result = publish_ports(name, added, rows, err)) < 0) ||
	    (added->count + removed->count == 0 && (result = list(name, rows, err)) < 0))
		return result;
	print_ports(rows, format);
	return 0;
}

/* Serves both `port ls`, which has no such flags, and `ports`. */
static int run_flags(const struct args *args, struct error *err)
{
	cleanup_strlist struct strlist added = { 0 };
	cleanup_strlist struct strlist removed = { 0 };

	args_values(args, "publish", &added);
	args_values(args, "unpublish", &removed);
	return change(args, &added, &removed, err);
}

static int run_publish(const struct args *args, struct error *err)
{
	return change(args, &(struct strlist){ args->operands.items + 1, args->operands.count - 1 },
		      &(struct strlist){ 0 }, err);
}

static int run_unpublish(const struct args *args, struct error *err)
{
	return change(args, &(struct strlist){ 0 },
		      &(struct strlist){ args->operands.items + 1, args->operands.count - 1 }, err);
}

const struct command cmd_port_ls = {
	.name = "port ls",
	.aliases = "list",
	.usage = "[--json] NAME",
	.summary = "List a sandbox's published ports",
	.example = "sbx port ls demo",
	.flags = (const struct flag[]){ FLAGS_FORMAT, { 0 } },
	.min_operands = 1,
	.max_operands = 1,
	.takes_sandbox = true,
	.run = run_flags,
};

const struct command cmd_port_publish = {
	.name = "port publish",
	.usage = "NAME [[HOST_IP:]HOST_PORT:]SANDBOX_PORT[/tcp4|tcp6|tcp]...",
	.summary = "Let the host reach a port in a sandbox",
	.details = "The defaults are 127.0.0.1 and any free port. It listens whenever the sandbox "
		   "runs.",
	.example = "sbx port publish demo 8080:3000",
	.flags = (const struct flag[]){ FLAGS_FORMAT, { 0 } },
	.min_operands = 2,
	.max_operands = ANY_NUMBER,
	.takes_sandbox = true,
	.run = run_publish,
};

const struct command cmd_port_unpublish = {
	.name = "port unpublish",
	.usage = "NAME [[HOST_IP:]HOST_PORT:]SANDBOX_PORT...",
	.summary = "Close published ports, and their connections",
	.example = "sbx port unpublish demo 3000",
	.flags = (const struct flag[]){ FLAGS_FORMAT, { 0 } },
	.min_operands = 2,
	.max_operands = ANY_NUMBER,
	.takes_sandbox = true,
	.run = run_unpublish,
};

const struct command cmd_ports = {
	.name = "ports",
	.usage = "[-p SPEC] [--unpublish SPEC] NAME",
	.summary = "The same as sbx port, as older scripts for Docker's sbx spell it",
	.example = "sbx ports demo -p 8080:3000",
	.flags = (const struct flag[]){ { "publish", 'p', "SPEC", .help = "Publish a port" },
					{ "unpublish", .value = "SPEC", .help = "Close one" },
					FLAGS_FORMAT,
					{ 0 } },
	.min_operands = 1,
	.max_operands = 1,
	.takes_sandbox = true,
	.run = run_flags,
};
