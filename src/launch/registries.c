#include "launch/registries.h"

#include <regex.h>

#include "base/file.h"
#include "base/tree.h"
#include "config/dirs.h"
#include "config/mirrors.h"
#include "sandbox/egress.h"
#include "sandbox/furnish.h"

#define APT_LISTS "/var/lib/apt/lists"

static char *our_proxy(const char *theirs)
{
	(void)theirs;
	return xstrdup("\"" EGRESS_PROXY_URL "\"");
}

static const struct rewrite {
	const char *files; /* Patterns, separated by spaces. */
	const char *found; /* A regular expression. */
	char *(*replace)(const char *found);
} rewrites[] = {
	{ "/etc/apt/sources.list* /etc/apt/sources.list.d/* /etc/apt/mirrors/* /etc/yum.repos.d/* "
	  "/etc/conda/.condarc",
	  "https?://([^[:space:]]*@)?[^[:space:]\"',;]+", mirrors_sandbox_url },
	/* In apt's settings, a URL without a path is a proxy. */
	{ MIRRORS_APT_SETTINGS, "\"[a-z0-9]+://[^\"/]+/?\"", our_proxy },
};

static int rewrite_file(int root, const char *path, const struct rewrite *rewrite,
			struct error *err)
{
	cleanup_close int fd = tree_open_following(root, path, O_RDONLY | O_NONBLOCK);
	cleanup_buffer struct buffer text = { 0 };
	cleanup_buffer struct buffer fitted = { 0 };
	const char *rest;
	regmatch_t match;
	regex_t wanted;

	/* It was not copied, or is a directory. */
	if (fd < 0 || file_read_fd(fd, path, 16 * MIB, &text, err) < 0)
		return 0;
	if (regcomp(&wanted, rewrite->found, REG_EXTENDED | REG_ICASE) != 0)
		abort();
	for (rest = buffer_string(&text); regexec(&wanted, rest, 1, &match, 0) == 0;
	     rest += match.rm_eo) {
		cleanup_free char *found =
			xstrndup(rest + match.rm_so, (size_t)(match.rm_eo - match.rm_so));
		cleanup_free char *replacement = rewrite->replace(found);

		buffer_printf(&fitted, "%.*s%s", match.rm_so, rest, replacement);
	}
	regfree(&wanted);
	buffer_add_string(&fitted, rest);
	return streq(buffer_string(&fitted), buffer_string(&text))
		       ? 0
		       : furnish_file(root, path, fitted.data, fitted.size, err);
}

static int rewrite_files(int root, const struct rewrite *rewrite, struct error *err)
{
	cleanup_strlist struct strlist paths = { 0 };
	int result = 0;

	dirs_find_files(rewrite->files, &paths);
	strlist_foreach(path, &paths)
		result = result < 0 ? result : rewrite_file(root, *path, rewrite, err);
	return result;
}

/* apt names each index after its URL, with underscores for slashes. */
static int remove_lists_with_tokens(int root, struct error *err)
{
	cleanup_close int lists = tree_open_following(root, APT_LISTS, O_PATH | O_DIRECTORY);
	cleanup_strlist struct strlist names = { 0 };
	int result = lists >= 0 ? file_list(APT_LISTS, &names, err) : 0;

	strlist_foreach(name, &names) {
		cleanup_strlist struct strlist words = { 0 };

		strlist_split(&words, *name + strcspn(*name, "_"), "_");
		strlist_foreach(word, &words)
			if (result == 0 && mirrors_is_token(*word))
				result = tree_remove(lists, *name, err);
	}
	return result;
}

int registries_fit(int root, struct error *err)
{
	int result = remove_lists_with_tokens(root, err);

	for (size_t i = 0; i < ARRAY_SIZE(rewrites) && result == 0; i++)
		result = rewrite_files(root, &rewrites[i], err);
	return result;
}
