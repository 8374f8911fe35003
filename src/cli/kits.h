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
/*
 * The first two of those steps, for a caller that asks by itself. `given` has their arguments. The
 * second fails with ENOENT for an unknown agent.
 */
int kits_add(const char *source, struct kits *kits, struct error *err);
int kits_complete(const char *agent, const struct strlist *given, struct kits *kits,
		  struct error *err);
/* Every value in the kit, by its place, so that what the user approves lacks nothing. */
json_t *kits_describe(const struct kit *kit);

/* The flags that say what the kits ask for, and then the user's own, which therefore win. */
void kits_merge_flags(const struct kits *kits, const struct args *args, struct args *merged);
/* Stores their network rules and credentials for a sandbox that exists. */
int kits_grant(const struct kits *kits, const char *sandbox, struct error *err);
void kits_free(struct kits *kits);
