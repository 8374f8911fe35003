#include "api/order.h"

#include <sys/stat.h>

#include "base/document.h"
#include "base/path.h"
#include "base/text.h"
#include "policy/mount.h"
#include "sandbox/guard.h"
#include "workspace/private.h"

#define SHAPE                                                                                      \
	"{\"workspace\": PATH, \"command\": [WORD, ...], \"sandbox\": {\"strategy\": NAME, "       \
	"\"ref\": REF}}"

static int parse(const struct buffer *body, struct order *order, struct error *err)
{
	const char *marked = text_after(buffer_string(body), TEXT_BYTE_ORDER_MARK);
	size_t skipped = marked != NULL ? strlen(TEXT_BYTE_ORDER_MARK) : 0;
	const char *strategy = strategy_names[STRATEGY_AUTO];
	json_t *command;
	json_error_t fault;

	order->document = json_loadb(buffer_string(body) + skipped, body->size - skipped,
				     JSON_REJECT_DUPLICATES, &fault);
	if (order->document == NULL ||
	    json_unpack_ex(order->document, &fault, JSON_STRICT, "{s:s, s:o, s?{s?s, s?s}}",
			   "workspace", &order->workspace, "command", &command, "sandbox",
			   "strategy", &strategy, "ref", &order->ref) < 0)
		return error_remedy(err, error_set(err, EINVAL, "invalid body: %s", fault.text),
				    "send " SHAPE);
	if (!document_to_strings(command, &order->command) || order->command.count == 0 ||
	    order->command.items[0][0] == '\0' || order->command.items[0][0] == '-')
		return error_set(err, EINVAL,
				 "command takes an array of strings: a program, and its arguments");
	if ((order->strategy = strategy_named(strategy)) == STRATEGY_COUNT)
		return error_set(err, EINVAL, "strategy takes " STRATEGY_CHOICES ", not '%s'",
				 strategy);
	return 0;
}

static int check_workspace(const struct order *order, struct error *err)
{
	struct mount_spec spec = mount_parse(order->workspace);
	cleanup_free char *source = spec.source;
	cleanup_free char *real = path_resolve(order->workspace);
	struct stat status;
	int result;

	free(spec.target);
	if (order->workspace[0] != '/' || !streq(source, order->workspace))
		return error_set(err, EINVAL,
				 "workspace takes an absolute path, with no :TARGET or :ro");
	if (stat(real, &status) < 0 || !S_ISDIR(status.st_mode))
		return error_set(err, EINVAL, "the workspace %s is not a directory",
				 order->workspace);
	result = guard_mounts(&(struct workspace){ real, real }, 1, err);
	return result < 0 ? result : private_check(real, order->strategy, order->ref, err);
}

int order_read(const struct buffer *body, struct order *order, struct error *err)
{
	return parse(body, order, err) < 0 || check_workspace(order, err) < 0 ? -EINVAL : 0;
}

void order_free(struct order *order)
{
	json_decref(order->document);
	strlist_free(&order->command);
}
