#include "env/announce.h"

#include "cli/attach.h"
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

static int run(const char *sandbox, const char *script, const char *file, const char *text,
	       struct buffer *output, struct error *err)
{
	struct buffer input = { (char *)text, strlen(text) };
	cleanup_free char *size = xprintf("%zu", input.size);
	struct git exchange = { .input = &input,
				.output = output,
				.max_output = MAX_SETTINGS_SIZE,
				.timeout_ms = TIMEOUT_MS };

	if (attach_script(sandbox, &exchange, (const char *[]){ script, file, size, NULL }, err) ==
	    0)
		return 0;
	return error_set(err, EIO, "cannot %s %s", script == read_script ? "read" : "write", file);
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
