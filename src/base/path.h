/* Path names. Functions that return `char *` allocate their result. */
#pragma once

#include "base/error.h"
#include "base/strlist.h"

/* Whether `inner` is `outer` or lies below it. Both are absolute and normalised. */
bool path_contains(const char *outer, const char *inner);
bool path_in_any(const struct strlist *outers, const char *inner);
/* `leads_to` differs from `entry` only for a link. Anything but 0 ends the walk, as its result. */
typedef int path_visitor(const char *entry, const char *leads_to, const void *context,
			 struct error *err);
/*
 * Looks `path` up step by step, through links, and through a last one if `follow`. It need not
 * exist. *resolved is allocated even after a failure.
 */
int path_walk(const char *path, bool follow, path_visitor *visit, const void *context,
	      char **resolved, struct error *err);
/*
 * Whether looking `path` up enters one of these directories, by way of any link, so that whoever
 * writes there decides what is found.
 */
bool path_leads_through(const struct strlist *dirs, const char *path);
char *path_parent(const char *path);
const char *path_last(const char *path);
/* Absolute, with no ".", "..", repeated slash or final slash. It does not look at the disk. */
char *path_normalise(const char *path);
/*
 * The absolute path with every symbolic link followed, dangling ones too. Unlike realpath(), it
 * keeps the part that does not exist yet.
 */
char *path_resolve(const char *path);
