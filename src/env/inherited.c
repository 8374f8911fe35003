#include "env/inherited.h"

#include <ctype.h>
#include <unistd.h>

#include "base/path.h"
#include "base/strlist.h"
#include "base/text.h"
#include "config/host_env.h"

/* These are how a tool finds its settings, the keyring and the network. */
#define FOR_EVERY_COMMAND                                                                          \
	"XDG_CONFIG_HOME XDG_RUNTIME_DIR DBUS_SESSION_BUS_ADDRESS " HOST_ENV_PROXY                 \
	" " HOST_ENV_NO_PROXY " " HOST_ENV_CERTIFICATES

/* Whether the text has it as a whole word, as in $NAME, ${NAME} or printenv NAME. */
static bool mentions(const char *text, const char *name)
{
	for (const char *word = text; *word != '\0';) {
		size_t length = strspn(word, TEXT_LETTERS_AND_DIGITS "_");

		if (length > 0 && length == strlen(name) && strncmp(word, name, length) == 0)
			return true;
		word += length > 0 ? length : 1;
	}
	return false;
}

/* OP_ for `op read` or `/usr/bin/op read`. */
static char *prefix_of(const char *command)
{
	const char *start = command + strspn(command, " \t\n");
	cleanup_free char *program = xstrndup(start, strcspn(start, " \t\n"));
	char *prefix = xprintf("%s_", path_last(program));

	for (char *at = prefix; *at != '\0'; at++)
		*at = (char)toupper((unsigned char)*at);
	return prefix;
}

json_t *env_inherited_by(const char *command)
{
	cleanup_free char *prefix = prefix_of(command);
	json_t *variables = json_array();

	for (char **item = environ; *item != NULL; item++) {
		cleanup_free char *name = xstrndup(*item, strcspn(*item, "="));

		if (!mentions("PATH HOME PWD", name) &&
		    (mentions(command, name) || mentions(FOR_EVERY_COMMAND, name) ||
		     text_after(name, prefix) != NULL))
			json_array_append_new(variables, json_string(*item));
	}
	return variables;
}

char *env_inherited_names(const json_t *variables)
{
	cleanup_strlist struct strlist names = { 0 };
	const json_t *variable;
	size_t i;

	json_array_foreach(variables, i, variable) {
		const char *item = json_string_value(variable);

		strlist_take(&names, xstrndup(item, strcspn(item, "=")));
	}
	return strlist_join(&names, ", ");
}
