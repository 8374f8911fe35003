/* Whole files and directories that we trust. A sandbox's own trees go through tree.h. */
#pragma once

#include <sys/stat.h>

#include "base/buffer.h"
#include "base/error.h"
#include "base/strlist.h"

/* Appends the file to `contents`. Fails with EFBIG past `limit` bytes. */
int file_read(const char *path, size_t limit, struct buffer *contents, struct error *err);
/* The same for an open file, from its position. `path` is for messages. */
int file_read_fd(int fd, const char *path, size_t limit, struct buffer *contents,
		 struct error *err);
/* The same, where a missing file counts as an empty one. */
int file_read_optional(const char *path, size_t limit, struct buffer *contents, struct error *err);
/*
 * Replaces the file whole or not at all, durably, unless it holds these bytes already. A symbolic
 * link is written through. The owner and mode stay; a new file is private.
 */
int file_replace(const char *path, const void *data, size_t size, struct error *err);
/* Writes in place, as files in /proc and throw-away files need. */
int file_write(const char *path, const char *text, struct error *err);
/* Makes the directory and its missing parents, private. */
int file_make_dirs(const char *path, struct error *err);
/* Adds the directory's entries in sorted order. A missing directory has none. */
int file_list(const char *path, struct strlist *names, struct error *err);
/* The next entry other than "." and "..", or NULL. */
const struct dirent *file_next_entry(DIR *dir);

/* These two follow no link, and take "" for `dir` itself. */
/* Allocated, or NULL if there is no such file. An inode's number alone soon goes to another. */
char *file_identity(int dir, const char *path);
/* Under root, gives it the user and group of `owner`. Returns 0, or -1 and errno. */
int file_give(int dir, const char *path, const struct stat *owner);

/* A file in memory with these bytes, for a child to read. Returns it, or -1 and errno. */
int fd_holding(const void *data, size_t size);
/* Writes everything, waiting even if `fd` does not block. Returns 0 or a negative errno. */
int fd_write_all(int fd, const void *data, size_t size);
/* Waits for poll() events. Returns those that came, or 0 after `timeout_ms` (-1 for never). */
int fd_wait(int fd, int events, int timeout_ms);
