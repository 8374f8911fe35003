/* The user's own ssh config files. Only `sbx setup ssh` changes them. */
#pragma once

#include "base/buffer.h"
#include "config/ssh_setup.h"

struct ssh_user_config {
	bool exists;
	struct buffer current;
	struct buffer rest;   /* Without our blocks. */
	struct buffer lines;  /* What our block should hold. */
	struct buffer wanted; /* The whole file, as it should be. */
	int block_count;
};

/* The file that ssh reads, in the account's home whatever $HOME says. NULL without an account. */
char *ssh_user_config_default(void);
/* Reads a file, and works out what the setup wants it to be. */
int ssh_user_config_read(const struct ssh_setup *setup, const char *path,
			 struct ssh_user_config *config, struct error *err);
bool ssh_user_config_is_current(const struct ssh_user_config *config);
void ssh_user_config_free(struct ssh_user_config *config);

/* Writes what is wanted. A file that is read-only is left alone, with EACCES. */
int ssh_user_config_write(const char *path, const struct ssh_user_config *config,
			  struct error *err);
