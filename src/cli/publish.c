#include "cli/publish.h"

#include "cli/manage.h"
#include "sandbox/bridge.h"
#include "sandbox/lifecycle.h"

#define MAX_PORTS 256

static void report(json_t *changed, const struct port *port, const char *action)
{
	json_t *row = sandbox_port_to_json(port);

	json_object_set_new(row, "action", json_string(action));
	json_array_append_new(changed, row);
}

/* Asking again for what is published is no error, and revives it if its port was taken at start. */
static int publish_one(struct sandbox *sandbox, struct port *port, struct error *err)
{
	int result;

	for (size_t i = 0; i < sandbox->port_count && port->host_port != 0; i++)
		if (port_matches(&sandbox->ports[i], port))
			return bridge_is_running(sandbox->name, port)
				       ? 0
				       : bridge_start_port(sandbox->name, port, err);
	if (sandbox->port_count == MAX_PORTS)
		return error_set(err, E2BIG, "a sandbox has at most %d published ports", MAX_PORTS);
	if ((result = bridge_start_port(sandbox->name, port, err)) == 0)
		sandbox_add_port(sandbox, port);
	return result;
}

static int publish_spec(struct sandbox *sandbox, const char *text, json_t *changed,
			struct error *err)
{
	struct port spec, ports[2];
	int result = port_parse(text, &spec, err);
	size_t count = result == 0 ? port_expand(&spec, ports) : 0;

	for (size_t i = 0; i < count && result == 0; i++) {
		ports[i].host_port = ports[0].host_port;
		result = publish_one(sandbox, &ports[i], err);
		report(changed, &ports[i], "published");
	}
	return result;
}

static int note_change(struct pending *note, const char *name, struct error *err)
{
	int result = pending_begin(note, PENDING_PORTS, err);

	return result < 0 ? result : pending_add(note, err, name, NULL);
}

/* A bridge that the record lacks cannot be told from the others, so all start anew. */
int publish_recover(const struct strlist *texts, struct error *err)
{
	cleanup_sandbox struct sandbox sandbox = { 0 };
	cleanup_close int lock = -1;

	if (texts->count == 0 || sandbox_init_pid(texts->items[0]) == 0)
		return 0;
	if ((lock = manage_edit(texts->items[0], &sandbox, err)) < 0)
		return lock;
	bridge_stop_all(sandbox.name);
	bridge_start_all(&sandbox);
	return 0;
}

int publish_ports(const char *name, const struct strlist *specs, json_t *changed, struct error *err)
{
	cleanup_sandbox struct sandbox sandbox = { 0 };
	cleanup_pending struct pending note = { 0 };
	cleanup_close int lock = -1;
	size_t before;
	int result;

	if ((result = manage_check_exists(name, err)) < 0 || (result = manage_start(name, err)) < 0)
		return result;
	if ((lock = manage_edit(name, &sandbox, err)) < 0)
		return lock;
	before = sandbox.port_count;
	result = note_change(&note, name, err);
	strlist_foreach(spec, specs)
		if (result == 0)
			result = publish_spec(&sandbox, *spec, changed, err);
	if (result == 0)
		result = sandbox_save(&sandbox, NULL, err);
	for (size_t i = before; i < sandbox.port_count && result < 0; i++)
		bridge_stop_port(name, &sandbox.ports[i]);
	return result;
}

int publish_remove(const char *name, const struct strlist *specs, json_t *changed,
		   struct error *err)
{
	cleanup_sandbox struct sandbox sandbox = { 0 };
	cleanup_sandbox struct sandbox removed = { 0 };
	cleanup_pending struct pending note = { 0 };
	cleanup_close int lock = manage_edit(name, &sandbox, err);
	int result;

	if (lock < 0)
		return lock;
	strlist_foreach(text, specs) {
		size_t before = sandbox.port_count;
		struct port spec;

		if ((result = port_parse(*text, &spec, err)) < 0)
			return result;
		for (size_t i = before; i > 0; i--) {
			if (port_matches(&sandbox.ports[i - 1], &spec)) {
				sandbox_add_port(&removed, &sandbox.ports[i - 1]);
				sandbox_remove_port(&sandbox, i - 1);
			}
		}
		if (sandbox.port_count == before)
			return error_remedy(err,
					    error_set(err, ENOENT, "%s is not published", *text),
					    "see: sbx port ls %s", name);
	}
	if ((result = note_change(&note, name, err)) == 0)
		result = sandbox_save(&sandbox, NULL, err);
	for (size_t i = 0; i < removed.port_count && result == 0; i++) {
		bridge_stop_port(name, &removed.ports[i]);
		report(changed, &removed.ports[i], "unpublished");
	}
	return result;
}
