#include "config/mirrors.h"

#include <ctype.h>
#include <regex.h>

#include "base/document.h"
#include "base/file.h"
#include "base/lines.h"
#include "base/process.h"
#include "base/text.h"
#include "base/url.h"
#include "config/dirs.h"
#include "config/host_env.h"
#include "policy/resource.h"

#define DEFAULTS_FILE "registry-defaults.json"
#define DEFAULTS_VERSION 1
#define ASK_TIMEOUT_MS 10000

#define TOKEN_MIN_LENGTH 12
#define HEX_TOKEN_MIN_LENGTH 24
#define WITHHELD "token-withheld-by-sbx"

#define APT_MANAGERS 2 /* The first rows below. */
#define NPM_FILES "~/.npmrc /etc/npmrc /usr/etc/npmrc /usr/local/etc/npmrc"
#define PIP_FILES "~/.config/pip/pip.conf ~/.pip/pip.conf /etc/pip.conf"

static const struct manager {
	const char *files;      /* Patterns, separated by spaces. The user's come first. */
	const char *lines;      /* A regular expression for the lines that name a registry. */
	const char *host_names; /* Variables of the host's that do the same. */
	const char *variables;  /* What passes the first on to a sandbox. */
	const char *question;   /* A command that prints the default, where none is set. */
	const char *programs;   /* It needs one of these. */
} managers[] = {
	{ "/etc/apt/sources.list /etc/apt/sources.list.d/*.list /etc/apt/sources.list.d/*.sources",
	  "^(deb|URIs:)" },
	{ "/etc/apt/mirrors/*", "^http" },
	{ NPM_FILES, "^registry *=", HOST_ENV_NPM, "NPM_CONFIG_REGISTRY", "npm config get registry",
	  "npm" },
	{ NPM_FILES, "^@[^:]*:registry *=" },
	{ PIP_FILES, "^index[-_]url", HOST_ENV_PIP, "PIP_INDEX_URL UV_DEFAULT_INDEX" },
	{ "~/.condarc ~/.mambarc ~/.config/conda/.condarc /etc/conda/.condarc",
	  "^(- |channel_alias|channels|default_channels)" },
	{ "", "",
	  .question = "conda config --show channel_alias default_channels || micromamba config "
		      "list -a channel_alias default_channels",
	  .programs = "conda micromamba" },
};

/* A password may hold any character, so all before the last @ goes, unless that starts an npm
 * scope. */
static char *without_credentials(const char *start)
{
	const char *rest = strstr(start, "://") + strlen("://"), *host = rest;

	for (const char *at = rest; *at != '\0'; at++)
		host = at[0] == '@' && at[-1] != '/' ? at + 1 : host;
	return xprintf("%.*s%.*s", (int)(rest - start), start, (int)strcspn(host, "\"',;"), host);
}

/* Random text often turns from letters to digits and back, or to a capital. Names seldom do. */
bool mirrors_is_token(const char *word)
{
	size_t length = strlen(word), turns = 0;

	for (size_t i = 1; i < length; i++) {
		unsigned char before = (unsigned char)word[i - 1], after = (unsigned char)word[i];

		turns += (isalpha(before) && isdigit(after)) ||
			 (isdigit(before) && isalpha(after)) || (islower(before) && isupper(after));
	}
	return (length >= TOKEN_MIN_LENGTH && turns > 3 && turns * 5 >= length) ||
	       (length >= HEX_TOKEN_MIN_LENGTH && text_only(word, "0123456789abcdefABCDEF-"));
}

char *mirrors_sandbox_url(const char *text)
{
	cleanup_free char *plain = without_credentials(text);
	cleanup_url struct url url = { 0 };
	bool is_valid = url_parse(plain, &url);
	struct buffer result = { 0 };

	if (is_valid && resource_is_loopback(url.host))
		buffer_printf(&result, "%s://" RESOURCE_HOST_NAME ":%d", url.scheme, url.port);
	else
		buffer_printf(&result, "%s://%.*s", url.scheme, (int)(url.path - url.authority),
			      url.authority);
	for (const char *at = url.path; *at != '\0';) {
		cleanup_free char *word = xstrndup(at + 1, strcspn(at + 1, "/?&=#"));

		buffer_printf(&result, "%c%s", *at, mirrors_is_token(word) ? WITHHELD : word);
		at += 1 + strlen(word);
	}
	return buffer_take(&result);
}

static void add_urls(const char *text, struct strlist *urls)
{
	cleanup_strlist struct strlist words = { 0 };

	strlist_split(&words, text, " \t\r\n");
	strlist_foreach(word, &words) {
		const char *start = strcasestr(*word, "https://") != NULL
					    ? strcasestr(*word, "https://")
					    : strcasestr(*word, "http://");
		cleanup_free char *plain = start != NULL ? mirrors_sandbox_url(start) : NULL;
		cleanup_url struct url url = { 0 };

		if (plain != NULL && url_parse(plain, &url))
			strlist_add(urls, plain);
	}
}

static void read_file(const char *path, const char *wanted_lines, struct strlist *urls)
{
	cleanup_buffer struct buffer text = { 0 };
	struct lines lines;
	struct error ignored;
	regex_t wanted;

	if (file_read(path, MIB, &text, &ignored) < 0 || !lines_begin(&lines, &text) ||
	    regcomp(&wanted, wanted_lines, REG_EXTENDED | REG_ICASE | REG_NOSUB) != 0)
		return;
	for (const char *line; (line = lines_next(&lines)) != NULL;)
		if (regexec(&wanted, line, 0, NULL, 0) == 0)
			add_urls(line, urls);
	regfree(&wanted);
}

static void read_settings(const struct manager *manager, struct strlist *urls)
{
	cleanup_free char *from_variable =
		manager->host_names != NULL ? host_env_get(manager->host_names) : NULL;
	cleanup_strlist struct strlist paths = { 0 };

	add_urls(from_variable != NULL ? from_variable : "", urls);
	dirs_find_files(manager->files, &paths);
	strlist_foreach(path, &paths)
		read_file(*path, manager->lines, urls);
}

static bool has_any(const char *programs)
{
	cleanup_free char *assignment = host_env_search_path(NULL);
	cleanup_strlist struct strlist names = { 0 };

	strlist_split(&names, programs, " ");
	strlist_foreach(name, &names) {
		cleanup_free char *path = process_find_in(text_after(assignment, "PATH="), *name);

		if (path != NULL)
			return true;
	}
	return false;
}

/* In /, where no project's settings lie. These programs are slow, so an answer is kept. */
static void ask_default(const struct manager *manager, mirrors_dir_lister *list_untrusted,
			struct strlist *urls)
{
	cleanup_free char *path = state_path(DEFAULTS_FILE);
	cleanup_strlist struct strlist untrusted = { 0 };
	cleanup_free char *assignment = NULL;
	char *question = (char *)manager->question;
	cleanup_buffer struct buffer answer = { 0 };
	cleanup_buffer struct buffer errors = { 0 };
	json_auto_t *known = NULL;
	struct error ignored;

	if (document_load(path, DEFAULTS_VERSION, &known, &ignored) < 0)
		known = json_object();
	if ((document_to_strings(json_object_get(known, question), urls) && urls->count > 0) ||
	    !has_any(manager->programs))
		return;
	list_untrusted(&untrusted);
	assignment = host_env_search_path(&untrusted);
	process_capture((char *[]){ "env", "-C", "/", assignment, "/bin/sh", "-c", question, NULL },
			ASK_TIMEOUT_MS, &answer, &errors, &ignored);
	add_urls(buffer_string(&answer), urls);
	json_object_set_new(known, question, document_from_strings(urls));
	document_save(path, DEFAULTS_VERSION, known, &ignored);
}

void mirrors_list(mirrors_dir_lister *list_untrusted, struct strlist *resources)
{
	for (size_t i = 0; i < ARRAY_SIZE(managers); i++) {
		cleanup_strlist struct strlist urls = { 0 };

		read_settings(&managers[i], &urls);
		if (urls.count == 0 && managers[i].question != NULL)
			ask_default(&managers[i], list_untrusted, &urls);
		strlist_foreach(text, &urls) {
			cleanup_url struct url url = { 0 };
			cleanup_free char *resource =
				url_parse(*text, &url) ? url_authority(url.host, url.port) : NULL;

			if (resource != NULL && !strlist_contains(resources, resource))
				strlist_add(resources, resource);
		}
	}
}

void mirrors_apt_proxied(struct strlist *urls)
{
	cleanup_strlist struct strlist named = { 0 };

	read_settings(&(struct manager){ MIRRORS_APT_SETTINGS, "://" }, &named);
	for (size_t i = 0; i < APT_MANAGERS && named.count > 0; i++)
		read_settings(&managers[i], urls);
}

void mirrors_variables(struct strlist *env)
{
	for (size_t i = 0; i < ARRAY_SIZE(managers); i++) {
		cleanup_strlist struct strlist urls = { 0 };
		cleanup_strlist struct strlist names = { 0 };
		cleanup_url struct url url = { 0 };

		if (managers[i].variables == NULL)
			continue;
		read_settings(&managers[i], &urls);
		if (urls.count == 0)
			continue;
		strlist_split(&names, managers[i].variables, " ");
		strlist_foreach(name, &names)
			strlist_take(env, xprintf("%s=%s", *name, urls.items[0]));
		/* pip ignores an index without TLS unless it is told to trust it. */
		if (strlist_contains(&names, HOST_ENV_PIP) && url_parse(urls.items[0], &url) &&
		    streq(url.scheme, "http"))
			strlist_take(env, xprintf("PIP_TRUSTED_HOST=%s", url.host));
	}
}
