/* An environment's secrets, their bindings to hosts, and its log-ins to registries. */
#pragma once

#include "env/plan.h"

/* It comes after the kits', which may ask for credentials too. */
int env_credentials_plan(struct env_plan *plan, struct error *err);
/* Stores the secrets for a new sandbox, and the bindings for good. */
int env_credentials_provision(const struct environment *environment, struct error *err);
int env_credentials_prune(const struct environment *environment, struct error *err);

/*
 * Has our image pulls use the registries' log-ins, which are stored nowhere. *file is a descriptor
 * for the second function, or stays -1.
 */
int env_credentials_log_in(const struct environment *environment, int *file, struct error *err);
void env_credentials_log_out(int *file);
