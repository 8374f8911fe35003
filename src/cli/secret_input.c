#include "cli/secret_input.h"

#include <unistd.h>

#include "base/duration.h"
#include "base/file.h"
#include "base/helper.h"
#include "config/invocation.h"
#include "sandbox/secrets.h"

static int read_value(const struct args *args, char **value, struct error *err)
{
	struct buffer text = { 0 };
	const char *typed;
	int result = 0;

	if (!isatty(STDIN_FILENO))
		result =
			file_read_fd(STDIN_FILENO, "the secret", SECRETS_MAX_VALUE + 2, &text, err);
	else if (args_has(args, "no-input") || (typed = getpass("Secret: ")) == NULL)
		result = error_set(err, EPERM,
				   "cannot ask for the secret; pipe it, or use --command");
	else
		buffer_add_string(&text, typed);
	if (result == 0 && strlen(buffer_string(&text)) != text.size)
		result = error_set(err, EILSEQ, "the secret is not UTF-8 text");
	*value = buffer_take(&text);
	return result < 0 ? result : secrets_check_value(*value, err);
}

static int seal(const char *plain, json_t *secret, const char *member, struct error *err)
{
	cleanup_invocation struct invocation egress = invocation_of("sbx-egress");
	cleanup_close int input = fd_holding(plain, strlen(plain));
	cleanup_message struct message done = { 0 };
	struct process_options options;
	int result;

	if (input < 0)
		return error_errno(err, "cannot pass the secret on");
	strlist_add(&egress.argv, "seal");
	options = invocation_options(&egress, STDERR_FILENO);
	options.stdio[0] = input;
	if ((result = helper_run(options, -1, &done, err)) == 0)
		json_object_set_new(secret, member,
				    json_string(message_string(&done, SECRETS_FIELD_SEALED)));
	return result;
}

int secret_input_seal(const char *plain, const char *refresh, json_t *secret, struct error *err)
{
	int64_t milliseconds = 0;

	if (refresh != NULL && !streq(refresh, SECRET_INPUT_ON_DEMAND) &&
	    !duration_parse(refresh, &milliseconds))
		return error_set(
			err, EINVAL,
			"--refresh takes a time such as 30s, 55m or 2h, or on-demand, not '%s'",
			refresh);
	if (refresh != NULL)
		json_object_set_new(secret, "refresh", json_integer(milliseconds / 1000));
	return seal(plain, secret, "sealed", err);
}

int secret_input_inherit(const json_t *variables, json_t *secret, struct error *err)
{
	cleanup_free char *text = json_dumps(variables, JSON_COMPACT);

	if (strlen(text) > SECRETS_MAX_VALUE)
		return error_set(err, E2BIG,
				 "the variables of a secret's command have at most %zu KiB",
				 SECRETS_MAX_VALUE / KIB);
	return json_array_size(variables) > 0 ? seal(text, secret, "inherited", err) : 0;
}

int secret_input_read(const struct args *args, json_t *secret, struct error *err)
{
	const char *command = args_value(args, "command"), *refresh = args_value(args, "refresh");
	cleanup_free char *value = NULL;
	int result;

	if (command == NULL && refresh != NULL)
		return error_set(err, EINVAL, "--refresh goes with --command");
	if (command == NULL)
		return (result = read_value(args, &value, err)) < 0
			       ? result
			       : seal(value, secret, "sealed", err);
	/* It is run once now, so that a mistake shows here and not in an agent. */
	if ((result = secrets_run_command(command, NULL, &value, err)) < 0)
		return result;
	return secret_input_seal(command, refresh != NULL ? refresh : SECRET_INPUT_REFRESH, secret,
				 err);
}
