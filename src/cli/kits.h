/* The kits of a sandbox that is being created: its agent's, and those that --kit names. */
#pragma once

#include "cli/command.h"
#include "kit/kit.h"
#include "sandbox/record.h"

#define cleanup_kits __attribute__((cleanup(kits_free)))
#define KITS_MAX 16

struct kits {
	struct kit items[KITS_MAX]; /* The agent's is first. */
	size_t count;
};

/* Loads and checks them, and has the user approve those that are not built in. */
int kits_choose(const struct args *args, const char *agent, struct kits *kits, struct error *err);
/* The flags that say what the kits ask for, and then the user's own, which therefore win. */
void kits_merge_flags(const struct kits *kits, const struct args *args, struct args *merged);
/* Stores their network rules and credentials for a sandbox that exists. */
int kits_grant(const struct kits *kits, const char *sandbox, struct error *err);
void kits_free(struct kits *kits);
