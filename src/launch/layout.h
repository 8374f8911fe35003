/* Decides what a sandbox has: its root, the kernel's file systems, our programs and its mounts. */
#pragma once

#include "config/settings.h"
#include "launch/plan.h"
#include "sandbox/template.h"

/* Where init finds the lock that keeps its base from being collected. */
#define LAYOUT_BASE_LOCK "/run/sbx/base.lock"

struct layout {
	const struct sandbox *sandbox;
	const struct settings *settings;
	const struct template_info *image; /* NULL without one. */
	const char *base; /* The base's directory, or NULL if the template is a whole system. */
};

int layout_plan(const struct layout *layout, struct plan *plan, struct error *err);
/* Lends a host directory read-only, under a private layer that makes it writable. */
struct step *layout_lend_writable(const struct layout *layout, struct plan *plan,
				  const char *source, const char *target, unsigned flags);
/* Whether the system that the sandbox starts from has a file. An engine's image is unknown. */
bool layout_has(const struct layout *layout, const char *path);
/* Some systems keep homes below /usr. */
void layout_mask_private_dirs(struct plan *plan);
