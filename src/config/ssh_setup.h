/* What `sbx setup ssh` has set up, and the ssh config of ours that follows from it. */
#pragma once

#include "base/error.h"
#include "base/strlist.h"

#define cleanup_ssh_setup __attribute__((cleanup(ssh_setup_close)))
#define SSH_SETUP_CLOSED                                                                           \
	{                                                                                          \
		.lock = -1                                                                         \
	}

/* Host names that lead to sandboxes. */
struct ssh_alias {
	char *pattern;
	char *via;        /* The machine that has them, or NULL for this one. */
	char *remote_sbx; /* That machine's sbx, or NULL to search for it. */
	struct ssh_alias *prev, *next;
};

struct ssh_setup {
	int lock;
	struct ssh_alias *aliases;
	struct strlist configs; /* The user's files that hold our block. */
	struct strlist inlined; /* Those of them that have the hosts written out. */
	struct strlist created; /* Those of them that did not exist before. */
};

/* Reads the record, and keeps others from changing it until ssh_setup_close(). */
int ssh_setup_open(struct ssh_setup *setup, struct error *err);
void ssh_setup_close(struct ssh_setup *setup);
/* Writes the record and our ssh config. With no alias left, it deletes both. */
int ssh_setup_save(const struct ssh_setup *setup, struct error *err);
/* Brings our ssh config up to date with the sandboxes and settings, if it has been set up. */
int ssh_setup_refresh(struct error *err);

/* Replaces any alias with that pattern. */
int ssh_setup_add_alias(struct ssh_setup *setup, const char *pattern, const char *via,
			const char *remote_sbx, struct error *err);
/* NULL removes them all. Returns whether there was one. */
bool ssh_setup_remove_alias(struct ssh_setup *setup, const char *pattern);
/* A pattern that leads to this machine's sandboxes, the default one if it does; or NULL. */
const char *ssh_setup_local_alias(const struct ssh_setup *setup);
/* A `via` host is an ssh destination that is also safe as a file name. */
int ssh_setup_check_via(const char *via, struct error *err);

/* Our generated file, which the user's config includes. */
char *ssh_setup_config_path(void);
