/*
 * File locks, held for as long as their descriptor is open, so that a crash leaves none behind.
 *
 * A lease is a shared lock on one byte of an empty file, whose offset is a label that the holder
 * chose. Others can list the labels, or shut every lease out.
 *
 * Functions return a descriptor, or -1 and errno: EAGAIN if the lock is still taken at the timeout.
 * A wait is ended by SIGALRM, so programs must not use that signal for anything else.
 */
#pragma once

#include "base/util.h"

#define LEASE_MAX_LABEL (INT64_MAX - 1)

/* Locks a directory, or a file that it makes if need be. */
int lock_take(const char *path, int timeout_ms);
/* Succeeds if nobody has that lock. Those who ask in this way do not shut each other out. */
int lock_share(const char *path);

int lease_take(const char *path, int64_t label);
int lease_exclude_all(const char *path, int timeout_ms);
/* The same, but it neither makes the file nor waits. */
int lease_exclude_existing(const char *path);
/* Calls `visit` for each lease, in order of label. Returns how many there are. */
size_t lease_list(const char *path, void (*visit)(int64_t label, void *context), void *context);
