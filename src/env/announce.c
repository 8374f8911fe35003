#include "env/announce.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <unistd.h>

#include "base/file.h"
#include "cli/attach.h"
#include "control/client.h"
#include "sandbox/mcp.h"
#include "sandbox/record.h"
#include "sandbox/scoped.h"
#include "spec/spec.h"

#define MAX_SETTINGS_SIZE (16 * MIB)
#define TIMEOUT_MS 20000

#define USUAL_COMMAND "{\"type\": \"stdio\", \"command\": \"" MCP_PROGRAM "\", \"args\": [\"%s\"]}"
#define USUAL_URL "{\"type\": \"http\", \"url\": \"%s\"}"

/* A server's name or URL needs no escaping. The last row is for any other agent. */
static const struct format {
	const char *agent, *file;
	const char *key; /* The member of a JSON file. NULL for TOML, in a file that is all ours. */
	const char *command, *url;
} formats[] = {
	{ "claude", SANDBOX_HOME "/.claude.json", "mcpServers", USUAL_COMMAND, USUAL_URL },
	{ "codex", "/etc/codex/config.toml", NULL,
	  "command = \"" MCP_PROGRAM "\"\nargs = [\"%s\"]\n", "url = \"%s\"\n" },
	{ "copilot", SANDBOX_HOME "/.copilot/mcp-config.json", "mcpServers",
	  "{\"type\": \"local\", \"command\": \"" MCP_PROGRAM
	  "\", \"args\": [\"%s\"], \"tools\": [\"*\"]}",
	  "{\"type\": \"http\", \"url\": \"%s\", \"tools\": [\"*\"]}" },
	{ "opencode", SANDBOX_HOME "/.config/opencode/opencode.json", "mcp",
	  "{\"type\": \"local\", \"command\": [\"" MCP_PROGRAM "\", \"%s\"]}",
	  "{\"type\": \"remote\", \"url\": \"%s\"}" },
	{ NULL, SANDBOX_HOME "/.mcp.json", "mcpServers", USUAL_COMMAND, USUAL_URL },
};

static const char read_script[] = "[ ! -e \"$0\" ] || cat \"$0\"";
static const char write_script[] =
	"set -e; umask 077; mkdir -p \"${0%/*}\"; cat >\"$0.sbx\"\n"
	"[ \"$(wc -c <\"$0.sbx\")\" -eq \"$1\" ]; mv -f \"$0.sbx\" \"$0\"";

/* The sandbox may never read, or never stop writing. */
static bool exchange(struct streams *streams, const char *input, struct buffer *output)
{
	int64_t deadline = clock_ms() + TIMEOUT_MS;
	size_t left = strlen(input);
	ssize_t count = 1;

	fcntl(streams->input, F_SETFL, O_NONBLOCK);
	fcntl(streams->output, F_SETFL, O_NONBLOCK);
	for (; left > 0; input += count, left -= (size_t)count)
		if (clock_left(deadline) == 0 ||
		    fd_wait(streams->input, POLLOUT, clock_left(deadline)) == 0 ||
		    (count = write(streams->input, input, left)) < 0)
			return false;
	close_fd(&streams->input);
	while (output->size <= MAX_SETTINGS_SIZE && clock_left(deadline) > 0 &&
	       fd_wait(streams->output, POLLIN, clock_left(deadline)) != 0 &&
	       (count = read(streams->output, buffer_reserve(output, 64 * KIB), 64 * KIB)) > 0)
		buffer_commit(output, (size_t)count);
	return count == 0;
}

static int run(const char *sandbox, const char *script, const char *file, const char *input,
	       struct buffer *output, struct error *err)
{
	struct spawn_request spawn = { .program = INIT_RUN_ARGV };
	cleanup_wire struct wire init = WIRE_CLOSED;
	cleanup_close int lease = -1;
	struct streams streams = { -1, -1, -1 };
	int result = control_attach(sandbox, &init, &lease, err);

	strlist_split(&spawn.arguments, "/bin/sh -c", " ");
	strlist_add(&spawn.arguments, script);
	strlist_add(&spawn.arguments, file);
	strlist_take(&spawn.arguments, xprintf("%zu", strlen(input)));
	if (result == 0)
		result = attach_start(&init, &spawn, &streams, err);
	spawn_request_free(&spawn);
	if (result < 0)
		return result;
	signal(SIGPIPE, SIG_IGN);
	if (!exchange(&streams, input, output) || attach_wait(&init, TIMEOUT_MS, err) != 0)
		result = error_set(err, EIO, "cannot %s %s",
				   script == read_script ? "read" : "write", file);
	close_fd(&streams.input);
	close_fd(&streams.output);
	close_fd(&streams.error);
	return result;
}

static char *entry_of(const struct format *format, const char *name, const json_t *server)
{
	const char *url = spec_text(server, "url");

	return xprintf(url != NULL ? format->url : format->command, url != NULL ? url : name);
}

static char *render_toml(const struct format *format, json_t *servers)
{
	struct buffer text = { 0 };
	const char *name;
	json_t *server;

	json_object_foreach(servers, name, server) {
		cleanup_free char *entry = entry_of(format, name, server);

		buffer_printf(&text, "[mcp_servers.\"%s\"]\n%s", name, entry);
	}
	return buffer_take(&text);
}

/* NULL unless the old text is empty, or a JSON object. */
static char *render_json(const struct format *format, const struct buffer *old, json_t *before,
			 json_t *servers)
{
	json_auto_t *settings = old->size > 0
					? json_loadb(old->data, old->size, JSON_ALLOW_NUL, NULL)
					: json_object();
	const char *name;
	json_t *server;

	if (!json_is_object(settings))
		return NULL;
	json_object_foreach(before, name, server)
		json_object_del(json_object_get(settings, format->key), name);
	json_object_foreach(servers, name, server) {
		cleanup_free char *entry = entry_of(format, name, server);

		json_object_set_new(scoped_member(settings, format->key), name,
				    json_loads(entry, 0, NULL));
	}
	return json_dumps(settings, JSON_INDENT(2));
}

int env_announce(const char *sandbox, const char *agent, json_t *before, json_t *servers,
		 struct error *err)
{
	const struct format *format = formats;
	cleanup_buffer struct buffer old = { 0 };
	cleanup_free char *text = NULL;
	int result;

	while (format->agent != NULL && !streq(format->agent, agent))
		format++;
	if (format->key != NULL &&
	    (result = run(sandbox, read_script, format->file, "", &old, err)) < 0)
		return result;
	text = format->key != NULL ? render_json(format, &old, before, servers)
				   : render_toml(format, servers);
	return text != NULL ? run(sandbox, write_script, format->file, text, &old, err)
			    : error_set(err, EINVAL, "%s is not plain JSON", format->file);
}
