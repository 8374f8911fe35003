#include "base/text.h"
#include "config/settings.h"
#include "policy/authorized_key.h"
#include "policy/env.h"
#include "policy/ip.h"

static bool is_port(const char *text)
{
	unsigned long port;

	return text_to_number(text, UINT16_MAX, &port);
}

static bool is_port_or_any(const char *text)
{
	return streq(text, "*") || is_port(text);
}

static bool is_timeout(const char *text)
{
	unsigned long seconds;

	return text_to_number(text, 600, &seconds) && seconds > 0;
}

static bool is_absolute(const char *text)
{
	return text[0] == '/';
}

static bool is_path(const char *text)
{
	return is_absolute(text) || text_after(text, "~/") != NULL;
}

static bool is_path_or_empty(const char *text)
{
	return text[0] == '\0' || is_path(text);
}

static bool is_proxy(const char *text)
{
	return text[0] == '\0' || streq(text, "none") || text_after(text, "http://") != NULL;
}

static bool is_cluster_name(const char *text)
{
	return text_only(text, "abcdefghijklmnopqrstuvwxyz0123456789-.") && text[0] != '-';
}

static bool is_quantity(const char *text)
{
	const char *unit = text + strspn(text, "0123456789");

	return unit != text && (streq(unit, "Mi") || streq(unit, "Gi") || streq(unit, "Ti"));
}

static bool is_key_or_path(const char *text)
{
	struct authorized_key key = { 0 };
	struct error ignored;
	bool is_key = authorized_key_parse(text, &key, &ignored) == 0;

	authorized_key_free(&key);
	return is_key || is_path(text);
}

const struct setting setting_table[SETTING_COUNT] = {
	[SETTING_ACCEPT_ENV] = {
		.key = "ssh.acceptEnv",
		.type = SETTING_WORDS,
		.initial = "",
		.is_valid = env_is_pattern,
		.expected = "a variable's name, or a pattern such as APP_*",
		.description = "Variables that ssh may carry into a sandbox",
	},
	[SETTING_REMOTE_FORWARD] = {
		.key = "ssh.remoteForward",
		.type = SETTING_WORDS,
		.initial = "",
		.is_valid = is_port_or_any,
		.expected = "a port number, or *",
		.description = "Sandbox ports that ssh -R may listen on",
	},
	[SETTING_AGENT_FORWARDING] = {
		.key = "ssh.agentForwardingEnabled",
		.type = SETTING_BOOL,
		.initial = "true",
		.closed = "false",
		.description = "Whether an SSH agent may be lent when asked for",
	},
	[SETTING_LOGIN_TIMEOUT] = {
		.key = "ssh.loginTimeout",
		.type = SETTING_NUMBER,
		.initial = "20",
		.is_valid = is_timeout,
		.expected = "1 to 600 seconds",
		.description = "Seconds that a client has to log in",
	},
	[SETTING_PORT] = {
		.key = "ssh.port",
		.type = SETTING_NUMBER,
		.initial = "0",
		.is_valid = is_port,
		.expected = "a port number, or 0 for none",
		.description = "TCP port for clients without a ProxyCommand; 0 is off",
	},
	[SETTING_LISTEN_ADDRESS] = {
		.key = "ssh.listenAddress",
		.type = SETTING_STRING,
		.initial = "127.0.0.1",
		.is_valid = ip_is_standard,
		.expected = "an IPv4 or IPv6 address",
		.description = "Address of that TCP port",
	},
	[SETTING_AUTHORIZED_KEYS] = {
		.key = "ssh.authorizedKeys",
		.type = SETTING_LINES,
		.initial = "",
		.is_valid = is_key_or_path,
		.expected = "a public key, or the absolute path of a file of keys",
		.description = "Public keys, or files of them, for that TCP port",
	},
	[SETTING_COMMAND_ARGUMENTS] = {
		.key = "events.commandArguments",
		.type = SETTING_BOOL,
		.initial = "false",
		.description = "Whether events record whole commands, which can hold secrets",
	},
	[SETTING_REMEMBER_COMMANDS] = {
		.key = "env.rememberHostCommands",
		.type = SETTING_BOOL,
		.initial = "false",
		.description = "Whether sbx env runs host commands that you approved without asking again",
	},
	[SETTING_TOOLCHAINS] = {
		.key = "sandbox.toolchains",
		.type = SETTING_BOOL,
		.initial = "true",
		.closed = "false",
		.description = "Whether nvm, rustup, pyenv, uv and mise toolchains are lent",
	},
	[SETTING_MOUNTS] = {
		.key = "sandbox.mounts",
		.type = SETTING_LINES,
		.initial = "",
		.is_valid = is_path,
		.expected = "PATH[:TARGET][:ro], with an absolute PATH",
		.description = "Mounts that every new sandbox gets",
	},
	[SETTING_SHELL] = {
		.key = "sandbox.shell",
		.type = SETTING_STRING,
		.initial = "/bin/bash",
		.is_valid = is_absolute,
		.expected = "an absolute path",
		.description = "The login shell, where a sandbox has it, from its next start",
	},
	[SETTING_DOTFILES] = {
		.key = "sandbox.dotfiles",
		.type = SETTING_STRING,
		.initial = "",
		.is_valid = is_path_or_empty,
		.expected = "the absolute path of a folder",
		.description = "A folder whose contents every new home gets",
	},
	[SETTING_COPIES] = {
		.key = "sandbox.copies",
		.type = SETTING_STRING,
		.initial = "",
		.is_valid = is_path_or_empty,
		.expected = "the absolute path of a folder",
		.description = "Where new private workspaces go; empty is the state directory",
	},
	[SETTING_PROXY] = {
		.key = "network.proxy",
		.type = SETTING_STRING,
		.initial = "",
		.is_valid = is_proxy,
		.expected = "an http:// URL, or none",
		.description = "The host's upstream proxy; empty follows https_proxy",
	},
	[SETTING_CLOUD_CONTEXT] = {
		.key = "cloud.context",
		.type = SETTING_STRING,
		.initial = "",
		.is_valid = text_is_printable,
		.expected = "a context of your kubeconfig",
		.description = "The context of new cloud sandboxes; empty is the current one",
	},
	[SETTING_CLOUD_NAMESPACE] = {
		.key = "cloud.namespace",
		.type = SETTING_STRING,
		.initial = "",
		.is_valid = is_cluster_name,
		.expected = "the name of a namespace",
		.description = "Their namespace; empty is the context's",
	},
	[SETTING_CLOUD_IMAGE] = {
		.key = "cloud.image",
		.type = SETTING_STRING,
		.initial = "docker.io/library/node:lts",
		.is_valid = text_is_printable,
		.expected = "the name of an image",
		.description = "Their image, without --template",
	},
	[SETTING_CLOUD_STORAGE_CLASS] = {
		.key = "cloud.storageClass",
		.type = SETTING_STRING,
		.initial = "",
		.is_valid = is_cluster_name,
		.expected = "the name of a storage class",
		.description = "The class of their volumes; empty is the cluster's default",
	},
	[SETTING_CLOUD_STORAGE_SIZE] = {
		.key = "cloud.storageSize",
		.type = SETTING_STRING,
		.initial = "10Gi",
		.is_valid = is_quantity,
		.expected = "a size in Mi, Gi or Ti, such as 10Gi",
		.description = "The size of their volumes",
	},
	[SETTING_CLOUD_START_TIMEOUT] = {
		.key = "cloud.startTimeout",
		.type = SETTING_NUMBER,
		.initial = "300",
		.is_valid = is_timeout,
		.expected = "a number of seconds, from 1 to 600",
		.description = "How long a pod may take to be scheduled and pulled",
	},
};
