/*
 * Where this instance keeps things. They are set once, at start-up, and are absolute.
 * Functions that return `char *` allocate their result.
 */
#pragma once

#include "base/error.h"
#include "base/strlist.h"

/* For NULL, a directory comes from SBX_HOME, or else from the XDG variables. */
int dirs_init(const char *config, const char *state, struct error *err);
/* Makes the state directory, and fails unless it is ours alone. */
int dirs_prepare_state(struct error *err);

const char *dirs_config(void);
const char *dirs_state(void);
/* $HOME, or the account's home without it. */
const char *dirs_home(void);
/* The home in the account database, which is the one that ssh uses. */
char *dirs_account_home(void);

/* Replaces a leading "~/" with dirs_home(). */
char *dirs_expand_home(const char *path);
/* Adds the paths that match. The patterns are separated by spaces, and may start with ~/. */
void dirs_find_files(const char *patterns, struct strlist *paths);
char *config_path(const char *name);
char *state_path(const char *format, ...) PRINTF_LIKE(1, 2);
/* An installed program, found from where this one runs, so an installation can be moved. */
char *program_path(const char *name);

/* The sandboxes' names, in lower case and sorted. */
int dirs_list_sandboxes(struct strlist *names, struct error *err);
