#include "config/ssh_render.h"

#include <sys/un.h>
#include <utlist.h>

#include "base/text.h"
#include "config/dirs.h"
#include "config/known_hosts.h"
#include "config/settings.h"
#include "policy/name.h"

/* ssh keeps the first value that it reads, so each of these also shuts out the user's `Host *`. */
static const char fixed_options[] = "  ProxyUseFdpass yes\n"

				    "  User agent\n"
				    "  Port 22\n"
				    "  CanonicalizeHostname no\n"
				    "  GlobalKnownHostsFile /dev/null\n"
				    "  StrictHostKeyChecking yes\n"
				    "  CheckHostIP no\n"
				    "  UpdateHostKeys no\n"
				    "  VerifyHostKeyDNS no\n"
				    "  VisualHostKey no\n"
				    "  ForwardAgent no\n"
				    "  ForwardX11 no\n"
				    "  ControlMaster no\n"
				    "  ControlPath none\n"
				    "  Compression no\n";

/*
 * Not inline, where JSch would take %h literally and offer ciphers that it lacks; ssh still gets
 * these through the Include. paramiko needs HostName to come before the ProxyCommand.
 * The algorithms are the fastest with the stock client; naming a key exchange also silences
 * OpenSSH 10's warning that it is not post-quantum.
 */
static const char included_options[] = "  HostName %h\n"
				       "  HostKeyAlgorithms ecdsa-sha2-nistp256,ssh-ed25519\n"
				       "  KexAlgorithms ecdh-sha2-nistp256,curve25519-sha256\n"
				       "  Ciphers aes128-gcm@openssh.com,aes128-ctr\n";

static int check_path(const char *path, struct error *err)
{
	if (text_is_printable(path) && strpbrk(path, "\"\\") == NULL && strstr(path, "${") == NULL)
		return 0;
	return error_remedy(
		err, error_set(err, EINVAL, "an ssh config cannot name the path %s", path),
		"install sbx, and set SBX_HOME, at a path without \", \\, ${ or control "
		"characters");
}

/* For options in which ssh expands % tokens. */
static void add_without_tokens(struct buffer *text, const char *value)
{
	for (const char *percent; (percent = strchr(value, '%')) != NULL; value = percent + 1)
		buffer_printf(text, "%.*s%%%%", (int)(percent - value), value);
	buffer_add_string(text, value);
}

static int add_argument(struct buffer *text, const char *option, const char *value,
			struct error *err)
{
	cleanup_free char *word = value != NULL ? text_shell_word(value) : NULL;

	if (value == NULL)
		return 0;
	buffer_add_string(text, option);
	add_without_tokens(text, word);
	return check_path(value, err);
}

/* The directories are spelled out because editors and cron run ssh without the user's variables. */
static int add_proxy_command(const struct ssh_alias *alias, struct buffer *text, struct error *err)
{
	cleanup_free char *program = program_path("sbx");
	const char *pattern = streq(alias->pattern, NAME_DEFAULT_ALIAS) ? NULL : alias->pattern;

	if (add_argument(text, "  ProxyCommand ", program, err) < 0 ||
	    add_argument(text, " ssh proxy --config-dir ", dirs_config(), err) < 0 ||
	    add_argument(text, " --state-dir ", dirs_state(), err) < 0 ||
	    add_argument(text, " --alias ", pattern, err) < 0 ||
	    add_argument(text, " --via ", alias->via, err) < 0 ||
	    add_argument(text, " --remote-sbx ", alias->remote_sbx, err) < 0)
		return -EINVAL;
	/* Not %n, which paramiko does not expand. */
	buffer_add_string(text, " -- '%h'\n");
	return 0;
}

/*
 * ssh dies of a ControlPath that is too long, so there the name is just another for the sandbox.
 * This is a Match, so that editors do not list every sandbox twice.
 */
static void add_lane(const struct ssh_alias *alias, const char *sandbox, struct buffer *text)
{
	cleanup_free char *name = xprintf("%s" NAME_FAST, sandbox);
	cleanup_free char *host = name_to_host(alias->pattern, name);
	cleanup_free char *path = state_path("sandboxes/%s/" SSH_LANE_SOCKET, sandbox);

	if (strlen(path) >= sizeof(((struct sockaddr_un *)NULL)->sun_path))
		return;
	buffer_printf(text, "Match originalhost %s\n  ControlPath \"", host);
	add_without_tokens(text, path);
	buffer_add_string(text, "\"\n  ControlPersist no\n  GatewayPorts no\n");
}

static int add_alias(const struct ssh_alias *alias, const struct strlist *sandboxes,
		     const struct strlist *sent, bool is_inline, struct buffer *text,
		     struct error *err)
{
	cleanup_free char *known_hosts = known_hosts_path(alias->via);

	if (alias->via == NULL && !is_inline)
		strlist_foreach(name, sandboxes)
			add_lane(alias, *name, text);
	/* Only a quote could lead a host name out of the ProxyCommand's '%h', so none matches. */
	buffer_printf(text, "Host %s \"!*'*\"\n", alias->pattern);
	if (!is_inline)
		buffer_add_string(text, included_options);
	if (add_proxy_command(alias, text, err) < 0)
		return -EINVAL;
	buffer_add_string(text, "  UserKnownHostsFile \"");
	add_without_tokens(text, known_hosts);
	buffer_printf(text, "\"\n%s", fixed_options);
	strlist_foreach(name, sent)
		buffer_printf(text, "  SendEnv %s\n", *name);
	if (alias->via != NULL)
		return 0;
	/* Editors list only hosts that are named outright. */
	strlist_foreach(name, sandboxes) {
		cleanup_free char *host = name_to_host(alias->pattern, *name);

		buffer_printf(text, "Host %s\n  User agent\n", host);
	}
	return 0;
}

static int add_aliases(const struct ssh_setup *setup, const struct strlist *sent, bool is_inline,
		       struct buffer *text, struct error *err)
{
	cleanup_strlist struct strlist sandboxes = { 0 };
	const struct ssh_alias *alias;
	int result = dirs_list_sandboxes(&sandboxes, err);

	DL_FOREACH(setup->aliases, alias)
		if (result == 0)
			result = add_alias(alias, &sandboxes, sent, is_inline, text, err);
	return result;
}

int ssh_render_config(const struct ssh_setup *setup, struct buffer *text, struct error *err)
{
	cleanup_settings struct settings settings = { 0 };
	struct error reported_elsewhere;

	settings_load(&settings, &reported_elsewhere);
	buffer_add_string(text, "# Written by sbx, which replaces any edit.\n");
	return add_aliases(setup, &settings.values[SETTING_ACCEPT_ENV], false, text, err);
}

int ssh_render_block(const struct ssh_setup *setup, bool inline_hosts, struct buffer *text,
		     struct error *err)
{
	static const struct strlist nothing_sent;
	cleanup_free char *path = ssh_setup_config_path();
	int result = check_path(path, err);

	/*
	 * Include takes a glob, and only recent versions expand % and $ in it. No escape means the
	 * same to all of them, but a ? matches these characters everywhere.
	 */
	for (char *at = path; (at = strpbrk(at, "%$*[]")) != NULL;)
		*at = '?';
	buffer_printf(text, strpbrk(path, " '#=") != NULL ? "Include \"%s\"\n" : "Include %s\n",
		      path);
	if (result < 0 || !inline_hosts)
		return result;
	result = add_aliases(setup, &nothing_sent, true, text, err);
	/* Gives the user's leading lines, which have no Host of their own, back to every host. */
	buffer_add_string(text, "Host *\n");
	return result;
}
