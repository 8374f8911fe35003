/* What an environment's file may say. sbxenv.schema.json tells editors the same. */
#pragma once

#include "spec/schema.h"

extern const struct spec_rule env_format[];

/* Why we refuse that key of sandboxOptions, or NULL. */
const char *env_format_refusal(const char *option);
/* The rules that hold only once the files are merged, and what we cannot honour. */
int env_format_check(json_t *spec, struct error *err);
int env_format_check_arguments(json_t *declared, struct error *err);
