/* A cloud sandbox's clone, which lies on its volume and is reached only by running git there. */
#pragma once

#include "cli/command.h"
#include "sandbox/record.h"
#include "workspace/unsaved.h"

/* These two do nothing for a sandbox that has none. The first needs it running. */
int pod_clone_send(const struct args *args, const struct sandbox *sandbox, struct error *err);
/* Removes the host's remote. What was fetched stays. */
void pod_clone_forget(const struct sandbox *sandbox);

/* Serves git's upload-pack or receive-pack on our standard streams. */
int pod_clone_serve(const struct sandbox *sandbox, const char *program, struct error *err);
/* A stopped pod is started for it. */
pod_git pod_clone_git;
