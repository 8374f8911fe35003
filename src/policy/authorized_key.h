/* Lines that admit a key to the TCP listener: [sandboxes="a,b"] TYPE BASE64 [COMMENT]. */
#pragma once

#include "base/error.h"
#include "base/strlist.h"

struct authorized_key {
	char *base64;
	struct strlist sandboxes; /* In lower case. Empty means all. */
};

/* Any other option is an error: ignoring a restriction would admit more than was meant. */
int authorized_key_parse(const char *line, struct authorized_key *key, struct error *err);
bool authorized_key_admits(const struct authorized_key *key, const char *base64,
			   const char *sandbox);
void authorized_key_free(struct authorized_key *key);
