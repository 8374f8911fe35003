#include "workspace/repo.h"

#include <ctype.h>
#include <strings.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/path.h"
#include "base/text.h"
#include "base/tree.h"

static void read_lines(const char *dir, const char *file, struct strlist *lines)
{
	cleanup_free char *path = xprintf("%s/%s", dir, file);
	cleanup_close int fd = tree_open_host(path, O_RDONLY | O_NONBLOCK | O_NOCTTY);
	cleanup_buffer struct buffer text = { 0 };
	struct error ignored;

	if (fd >= 0 && file_read_fd(fd, path, MIB, &text, &ignored) == 0)
		strlist_split(lines, buffer_string(&text), "\r\n");
}

char *repo_join(const char *dir, const char *path)
{
	cleanup_free char *joined = path[0] == '/' ? xstrdup(path) : xprintf("%s/%s", dir, path);

	return path_resolve(joined);
}

char *repo_read_path(const char *dir, const char *file, const char *prefix)
{
	cleanup_strlist struct strlist lines = { 0 };
	const char *path;

	read_lines(dir, file, &lines);
	path = lines.count == 1 ? text_after(lines.items[0], prefix) : NULL;
	return path != NULL ? repo_join(dir, path) : NULL;
}

char *repo_git_dir(const char *top)
{
	char *named = repo_read_path(top, ".git", "gitdir: ");

	return named != NULL ? named : repo_join(top, ".git");
}

char *repo_follow(const char *top)
{
	cleanup_free char *named = repo_read_path(top, ".git", "gitdir: ");
	cleanup_free char *parent = named != NULL ? path_parent(named) : NULL;

	if (named == NULL)
		return repo_join(top, ".git");
	return streq(path_last(parent), "worktrees") ? path_parent(parent) : xstrdup(named);
}

static char *unquote(const char *text)
{
	struct buffer value = { 0 };
	bool quoted = false;

	for (text += strspn(text, " \t"); *text != '\0'; text++) {
		if (!quoted && (*text == '#' || *text == ';'))
			break;
		if (*text == '"')
			quoted = !quoted;
		else
			buffer_add(&value, *text == '\\' && text[1] != '\0' ? ++text : text, 1);
	}
	while (value.size > 0 && isblank((unsigned char)value.data[value.size - 1]))
		value.data[--value.size] = '\0';
	return buffer_take(&value);
}

void repo_read_values(const char *dir, const char *file, const char *key, struct strlist *values)
{
	cleanup_strlist struct strlist lines = { 0 };

	read_lines(dir, file, &lines);
	strlist_foreach(line, &lines) {
		const char *at = *line + strspn(*line, " \t");

		if (strncasecmp(at, key, strlen(key)) != 0)
			continue;
		at += strlen(key);
		at += strspn(at, " \t");
		if (*at == '=')
			strlist_take(values, unquote(at + 1));
	}
}

/* A linked worktree's directory names its .git file, and a submodule's names its checkout. */
static char *verified_common_dir(const char *top, const char *git_dir)
{
	cleanup_free char *dot_git = xprintf("%s/.git", top);
	cleanup_free char *back = repo_read_path(git_dir, "gitdir", "");
	cleanup_free char *parent = path_parent(git_dir);
	cleanup_strlist struct strlist checkouts = { 0 };
	cleanup_free char *checkout = NULL;

	if (back != NULL && streq(back, dot_git) && streq(path_last(parent), "worktrees"))
		return path_parent(parent);
	repo_read_values(git_dir, "config", "worktree", &checkouts);
	checkout = checkouts.count == 1 ? repo_join(git_dir, checkouts.items[0]) : NULL;
	return checkout != NULL && streq(checkout, top) ? xstrdup(git_dir) : NULL;
}

static bool has_head(const char *git_dir)
{
	cleanup_free char *head = xprintf("%s/HEAD", git_dir);
	struct stat status;

	return lstat(head, &status) == 0;
}

int repo_open(const char *top, struct repo *repo, struct error *err)
{
	cleanup_free char *dot_git = xprintf("%s/.git", streq(top, "/") ? "" : top);
	struct stat status;

	if (lstat(dot_git, &status) < 0 || (S_ISDIR(status.st_mode) && !has_head(dot_git)))
		return error_set(err, ENOENT, "it is not in a git repository");
	repo->top = xstrdup(top);
	if (S_ISDIR(status.st_mode)) {
		repo->git_dir = xstrdup(dot_git);
		repo->common_dir = xstrdup(dot_git);
	} else if ((repo->git_dir = repo_read_path(top, ".git", "gitdir: ")) != NULL) {
		repo->common_dir = verified_common_dir(top, repo->git_dir);
	}
	if (repo->common_dir != NULL && has_head(repo->common_dir))
		return 0;
	repo_free(repo);
	return error_set(err, ENOTSUP, "%s leads to no repository that names it as a checkout",
			 dot_git);
}

int repo_find(const char *path, struct repo *repo, struct error *err)
{
	int result = repo_open(path, repo, err);
	cleanup_free char *parent = path_parent(path);

	return result != -ENOENT || streq(parent, path) ? result : repo_find(parent, repo, err);
}

void repo_free(struct repo *repo)
{
	free(repo->top);
	free(repo->git_dir);
	free(repo->common_dir);
	*repo = (struct repo){ 0 };
}

/* Case-folding file systems drop some characters outside ASCII, and Windows' drop an ending. */
static bool is_git_name(const char *name)
{
	cleanup_buffer struct buffer plain = { 0 };

	for (const unsigned char *at = (const unsigned char *)name; *at != '\0' && *at != ':'; at++)
		if (((at[0] == 0xe2 && (at[1] == 0x80 || at[1] == 0x81)) ||
		     (at[0] == 0xef && at[1] == 0xbb)) &&
		    at[2] != '\0')
			at += 2;
		else
			buffer_add(&plain, at, 1);
	while (plain.size > 0 && strchr(". ", plain.data[plain.size - 1]) != NULL)
		plain.data[--plain.size] = '\0';
	return strcasecmp(buffer_string(&plain), ".git") == 0 ||
	       strcasecmp(buffer_string(&plain), "git~1") == 0;
}

bool repo_is_git_path(const char *path)
{
	cleanup_strlist struct strlist parts = { 0 };

	strlist_split(&parts, path, "/\\");
	strlist_foreach(part, &parts)
		if (is_git_name(*part))
			return true;
	return false;
}
