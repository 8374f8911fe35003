/* Which of an SSH client's environment variables enter a sandbox. */
#pragma once

#include "base/strlist.h"

enum env_verdict {
	ENV_ACCEPTED,
	ENV_NOT_LISTED,
	ENV_LOOKS_SECRET, /* Matched a pattern, where only its exact name would do. */
	ENV_PROTECTED,    /* Never passes. */
};

/* `accepted` holds names, and patterns with `*` and `?`. */
enum env_verdict env_decide(const struct strlist *accepted, const char *name);
/* The rule behind a refusal, for people. */
const char *env_explain(enum env_verdict verdict);
bool env_is_name(const char *text);
bool env_is_pattern(const char *text);
