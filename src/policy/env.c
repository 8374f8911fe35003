#include "policy/env.h"

#include <ctype.h>
#include <fnmatch.h>

#include "base/text.h"

/* These load code into the programs that a session starts, or say who and where it is. */
static const char *const protected_names[] = {
	"LD_*",
	"DYLD_*",
	"PATH",
	"GLIBC_TUNABLES",
	"GCONV_PATH",
	"LOCPATH",
	"NLSPATH",
	"MALLOC_*",
	"BASH_ENV",
	"BASH_FUNC_*",
	"BASHOPTS",
	"ENV",
	"IFS",
	"PROMPT_COMMAND",
	"PS4",
	"SHELLOPTS",
	"ZDOTDIR",
	"NODE_OPTIONS",
	"NODE_PATH",
	"PYTHONHOME",
	"PYTHONPATH",
	"PYTHONSTARTUP",
	"PERL5LIB",
	"PERL5OPT",
	"PERLLIB",
	"RUBYLIB",
	"RUBYOPT",
	"CLASSPATH",
	"JAVA_TOOL_OPTIONS",
	"JDK_JAVA_OPTIONS",
	"_JAVA_OPTIONS",
	"HOME",
	"LOGNAME",
	"SHELL",
	"USER",
	"SSH_AUTH_SOCK",
	"SSH_CLIENT",
	"SSH_CONNECTION",
	"SSH_TTY",
	"SANDBOX_ID",
	"SANDBOX_NAME",
	"SBX_AGENT",
};

/* Matched, in any letter case, against the name with an underscore at each end. */
static const char *const secret_names[] = {
	"*KEY*",     "*TOKEN*",    "*SECRET*",     "*PASSW*",         "*PASSPHRASE*",
	"*PASS_*",   "*PASSCODE*", "*CREDENTIAL*", "*CREDS_*",        "*COOKIE*",
	"*PRIVATE*", "*BEARER*",   "*AUTH_*",      "*AUTHORIZATION*", "*PWD_*",
	"*_PW_*",    "*_PAT_*",    "*_JWT_*",      "*_DSN_*",
};

static bool matches_any(const char *const *patterns, size_t count, const char *name, int flags)
{
	for (size_t i = 0; i < count; i++)
		if (fnmatch(patterns[i], name, flags) == 0)
			return true;
	return false;
}

static bool looks_secret(const char *name)
{
	cleanup_free char *words = xprintf("_%s_", name);

	return matches_any(secret_names, ARRAY_SIZE(secret_names), words, FNM_CASEFOLD);
}

enum env_verdict env_decide(const struct strlist *accepted, const char *name)
{
	if (!env_is_name(name) ||
	    !matches_any((const char *const *)accepted->items, accepted->count, name, 0))
		return ENV_NOT_LISTED;
	if (matches_any(protected_names, ARRAY_SIZE(protected_names), name, 0))
		return ENV_PROTECTED;
	if (looks_secret(name) && !strlist_contains(accepted, name))
		return ENV_LOOKS_SECRET;
	return ENV_ACCEPTED;
}

const char *env_explain(enum env_verdict verdict)
{
	switch (verdict) {
	case ENV_NOT_LISTED:
		return "ssh.acceptEnv does not list it";
	case ENV_LOOKS_SECRET:
		return "it looks like a credential, so ssh.acceptEnv must name it exactly";
	case ENV_PROTECTED:
		return "loader and identity variables never pass, whatever ssh.acceptEnv says";
	case ENV_ACCEPTED:
		break;
	}
	return "ssh.acceptEnv lists it";
}

bool env_is_name(const char *text)
{
	return env_is_pattern(text) && strpbrk(text, "*?") == NULL;
}

bool env_is_pattern(const char *text)
{
	return text[0] != '\0' && !isdigit((unsigned char)text[0]) && strlen(text) <= 128 &&
	       text_only(text, TEXT_LETTERS_AND_DIGITS "_*?");
}
