/*
 * A file or directory tree as a stream, for `sbx cp` and for our own copies.
 *
 * Unlike tar, the stream names each entry within its directory alone, and never names the top. So
 * a hostile stream has no way to address anything outside the place that its reader chose.
 * Permission bits, times and hard links are kept. Owners, setuid and setgid bits, sockets, FIFOs
 * and devices are not.
 */
#pragma once

#include "base/walk.h"

enum pack_kind {
	PACK_FILE = 1,  /* The contents follow. */
	PACK_SYMLINK,   /* Where it leads follows. */
	PACK_HARDLINK,  /* The path of an earlier file, from the top, follows. */
	PACK_DIRECTORY, /* Its entries follow, then PACK_LEAVE. */
	PACK_LEAVE,
};

/* The name follows, then `size` bytes. */
struct pack_header {
	uint16_t kind;
	uint16_t name_length;
	uint32_t mode;
	uint64_t size;
	int64_t seconds;
	int64_t nanoseconds;
};

/* Returns whether the entry goes into the stream. */
typedef bool pack_filter(const struct walk_entry *entry, void *context);

/* Writes `name` in `parent` to `stream`. `filter` may be NULL. */
int pack(int parent, const char *name, pack_filter *filter, void *context, int stream,
	 struct error *err);
/*
 * Makes `name` in `parent`. It merges into a directory that exists, replaces a file only once the
 * new one is whole, and never writes through a link. The umask applies.
 */
int unpack(int stream, int parent, const char *name, struct error *err);
/* Both, side by side. */
int pack_copy(int from_parent, const char *from, pack_filter *filter, void *context, int to_parent,
	      const char *to, struct error *err);
