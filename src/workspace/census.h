/*
 * Which names the host's folder had when a cow workspace was made. Nothing else tells a file that
 * the host has deleted since from one that it never had: an overlay leaves no mark on a file that
 * is renamed over another. Creation must not grow with the folder, so a large one is known in part.
 */
#pragma once

#include "base/error.h"
#include "base/strlist.h"

#define cleanup_census __attribute__((cleanup(census_free)))

/* Zero-initialise it. */
struct census {
	/* Sorted. "./a" is a file, "./d/" a directory, and "./d/." says that d was listed. */
	struct strlist names;
};

enum census_answer {
	CENSUS_ABSENT,
	CENSUS_PRESENT,
	CENSUS_UNKNOWN,
};

/* Lists the directories nearest the top of `source`, into the private workspace `dir`. */
int census_take(const char *source, const char *dir, struct error *err);
int census_load(const char *dir, struct census *census, struct error *err);
/* Also lists the directories above the paths in `host`, if they are unchanged `since`. */
int census_extend(const char *dir, int host, const struct strlist *paths, int64_t since,
		  struct error *err);
enum census_answer census_ask(const struct census *census, const char *path);
void census_free(struct census *census);
