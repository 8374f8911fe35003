#include "cli/setup.h"

#include <stdio.h>
#include <unistd.h>

#include "base/path.h"
#include "base/process.h"
#include "base/text.h"
#include "cli/output.h"
#include "config/dirs.h"
#include "config/known_hosts.h"
#include "config/ssh_user_config.h"
#include "control/client.h"
#include "policy/name.h"

/* Links are resolved, so that one file has one name in the record. */
static int chosen_config(const struct args *args, char **path, struct error *err)
{
	const char *given = args_value(args, "config");
	cleanup_free char *named = given != NULL ? xstrdup(given) : ssh_user_config_default();

	if (named == NULL || named[0] == '\0')
		return error_remedy(err,
				    error_set(err, ENOENT, "cannot tell where your ssh config is"),
				    "name it with --config FILE");
	*path = path_resolve(named);
	return 0;
}

static void include_once(struct strlist *list, const char *path)
{
	if (!strlist_contains(list, path))
		strlist_add(list, path);
}

static void warn_of_rivals(const struct ssh_user_config *config, const char *path,
			   const char *alias)
{
	const char *rest = buffer_string(&config->rest);
	cleanup_free char *ssh = process_find_program("ssh");

	if (ssh == NULL)
		output_note("warning: ssh is not on PATH; install OpenSSH's client (openssh-client "
			    "on Debian and Ubuntu)");
	if (streq(alias, NAME_DEFAULT_ALIAS) && strcasestr(rest, ">>> docker sandboxes") != NULL)
		output_note(
			"warning: Docker's sbx also claims *.sbx in %s, and ours now comes "
			"first. To keep both, run: "
			"sbx setup ssh --alias '*.sandbox' && sbx setup ssh remove --alias '*.sbx'",
			path);
}

/* Our own file is saved first, so that a line which the user has to add by hand works too. */
static int install(struct ssh_setup *setup, const char *path, const char *alias, struct error *err)
{
	struct ssh_user_config config = { 0 };
	int result = ssh_user_config_read(setup, path, &config, err);

	if (result == 0 && !config.exists)
		include_once(&setup->created, path);
	if (result == 0 && (result = ssh_setup_save(setup, err)) == 0 &&
	    (result = ssh_user_config_write(path, &config, err)) < 0) {
		fputs(config.lines.data, stdout);
		fflush(stdout);
		error_remedy(err, result,
			     "setup is unfinished: put the text above at the very top of %s", path);
	}
	if (result == 0)
		warn_of_rivals(&config, path, alias);
	ssh_user_config_free(&config);
	return result;
}

static int pin_host_key(struct error *err)
{
	cleanup_control struct control control = CONTROL_CLOSED;
	int result = control_call(&control, (struct message){ .type = CONTROL_STATUS }, err);

	return result < 0 ? result
			  : known_hosts_pin(NULL,
					    message_string(&control.reply, CONTROL_FIELD_HOST_KEY),
					    err);
}

static int run_setup(const struct args *args, struct error *err)
{
	const char *alias =
		args_has(args, "alias") ? args_value(args, "alias") : NAME_DEFAULT_ALIAS;
	const char *via = args_value(args, "via");
	cleanup_ssh_setup struct ssh_setup setup = SSH_SETUP_CLOSED;
	cleanup_free char *path = NULL;
	cleanup_free char *host = NULL;
	cleanup_free char *printable = NULL;
	cleanup_free char *word = NULL;
	int result;

	if ((via != NULL && !args_has(args, "alias")) ||
	    (via == NULL && args_has(args, "remote-sbx"))) {
		error_set(err, EINVAL,
			  via != NULL ? "--via needs an --alias, such as '*.lab'"
				      : "--remote-sbx needs --via");
		return args_misuse(args->command, err);
	}
	if ((result = name_check_new_alias(alias, err)) < 0 ||
	    (result = chosen_config(args, &path, err)) < 0 ||
	    (result = dirs_prepare_state(err)) < 0 || (result = ssh_setup_open(&setup, err)) < 0 ||
	    (result = ssh_setup_add_alias(&setup, alias, via, args_value(args, "remote-sbx"),
					  err)) < 0)
		return result;
	include_once(&setup.configs, path);
	if (args_has(args, "inline"))
		include_once(&setup.inlined, path);
	if ((result = install(&setup, path, alias, err)) < 0)
		return result;
	ssh_setup_close(&setup);
	if (via == NULL && (result = pin_host_key(err)) < 0)
		return result;
	host = name_to_host(alias, "NAME");
	printable = text_printable(path);
	word = text_shell_word(printable);
	if (args_has(args, "config"))
		printf("Set up %s. Connect with: ssh -F %s %s\n", printable, word, host);
	else
		printf("Set up %s. Connect with: ssh %s\n", printable, host);
	return 0;
}

/* Makes one file agree with the record, which may no longer list it. */
static int update(struct ssh_setup *setup, const char *path, struct error *err)
{
	struct ssh_user_config config = { 0 };
	bool is_ours = strlist_contains(&setup->created, path);
	int result = ssh_user_config_read(setup, path, &config, err);

	if (result == 0 && is_ours && config.wanted.size == 0)
		unlink(path);
	else if (result == 0 && config.exists)
		result = ssh_user_config_write(path, &config, err);
	if (!strlist_contains(&setup->configs, path)) {
		strlist_remove(&setup->created, path);
		strlist_remove(&setup->inlined, path);
	}
	ssh_user_config_free(&config);
	return result;
}

int setup_remove(const struct args *args, struct error *err)
{
	cleanup_ssh_setup struct ssh_setup setup = SSH_SETUP_CLOSED;
	cleanup_strlist struct strlist files = { 0 };
	const char *alias = args_value(args, "alias");
	cleanup_free char *path = NULL;
	int result;

	if ((result = dirs_prepare_state(err)) < 0 || (result = ssh_setup_open(&setup, err)) < 0)
		return result;
	if (!args_has(args, "config") || alias != NULL)
		strlist_extend(&files, &setup.configs);
	/* With no record, as after a reinstall, a block may still be in the usual file. */
	if (args_has(args, "config") || (files.count == 0 && getenv("SBX_HOME") == NULL)) {
		/* An account without a home has no usual file. */
		if ((result = chosen_config(args, &path, err)) == 0)
			include_once(&files, path);
		else if (args_has(args, "config"))
			return result;
	}
	if (alias != NULL && !ssh_setup_remove_alias(&setup, alias))
		return error_set(err, ENOENT, "the alias '%s' is not set up", alias);
	if (alias == NULL || setup.aliases == NULL)
		strlist_foreach(file, &files)
			strlist_remove(&setup.configs, *file);
	if (setup.configs.count == 0)
		ssh_setup_remove_alias(&setup, NULL);
	strlist_foreach(file, &files)
		if ((result = update(&setup, *file, err)) < 0)
			return result == -EACCES ? error_remedy(err, result,
								"delete sbx's lines from it by "
								"hand, then run this again")
						 : result;
	return ssh_setup_save(&setup, err);
}

static int run_remove(const struct args *args, struct error *err)
{
	int result = setup_remove(args, err);

	if (result == 0)
		puts("Removed the SSH setup. Sandboxes are kept.");
	return result;
}

const struct command cmd_setup_ssh = {
	.name = "setup ssh",
	.usage = "[--config FILE] [--inline] [--alias PATTERN] [--via HOST]",
	.summary = "Make NAME.sbx a host that ssh, sftp and editors know",
	.details =
		"It puts one marked Include at the top of your ssh config, and can be run again.",
	.example = "sbx setup ssh",
	.flags =
		(const struct flag[]){
			{ "config", .value = "FILE",
			  .help = "The ssh config to edit (default: ~/.ssh/config)" },
			{ "inline",
			  .help = "Also write the hosts out, for clients that miss an Include" },
			{ "alias", .value = "PATTERN",
			  .help = "The host names to add (default: *.sbx)" },
			{ "via", .value = "HOST",
			  .help = "Let the alias reach that machine's sandboxes, through its "
				  "sshd" },
			{ "remote-sbx", .value = "PATH",
			  .help = "That machine's sbx (default: in ~/.local/bin or on PATH)" },
			{ "auto-create",
			  .refusal = "connecting never creates a sandbox; use sbx create" },
			{ 0 },
		},
	.run = run_setup,
};

const struct command cmd_setup_ssh_remove = {
	.name = "setup ssh remove",
	.aliases = "rm",
	.usage = "[--config FILE] [--alias PATTERN]",
	.summary = "Undo sbx setup ssh, keeping the sandboxes",
	.example = "sbx setup ssh remove",
	.flags =
		(const struct flag[]){
			{ "config", .value = "FILE", .help = "Restore only this ssh config" },
			{ "alias", .value = "PATTERN", .help = "Remove only these host names" },
			{ 0 },
		},
	.run = run_remove,
};
