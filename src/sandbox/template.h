/*
 * Stored templates: templates/ID has a `root` that never changes, and a record. Sandboxes refer to
 * the id, so a name can be moved or removed at any time. The files go once nothing needs them.
 */
#pragma once

#include "base/error.h"
#include "base/strlist.h"

#define cleanup_template __attribute__((cleanup(template_free)))

struct template_info {
	char *id;
	char *name; /* NULL if it has none. */
	char *created_at;
	struct strlist env;
	/* Its root is only a layer over the host's tools, with overlayfs whiteouts. */
	bool over_host;
};

/* A file in the template's directory, allocated. */
char *template_path(const char *id, const char *file);
int template_load(const char *id, struct template_info *info, struct error *err);
/* Reads or writes the record of a template that is not in place. */
int template_read(const char *dir, struct template_info *info, struct error *err);
int template_write(const char *dir, const struct template_info *info, struct error *err);
void template_free(struct template_info *info);

int template_check_name(const char *name, struct error *err);
int template_list(struct strlist *ids, struct error *err);

/* The rest need the lock, which also keeps a template without a name from being collected. */
int template_lock(struct error *err);
/* ENOENT if none has the name. */
int template_find(const char *name, struct template_info *info, struct error *err);
int template_drop_name(struct template_info *info, struct error *err);
int template_remove_name(const char *name, struct error *err);
/* Removes those that have neither a name nor a sandbox. */
void template_collect(void);
