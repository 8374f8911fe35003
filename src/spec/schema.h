/* Checks a spec against a table of what may stand where. */
#pragma once

#include "spec/spec.h"

struct spec_type {
	bool (*accepts)(const char *text);
	const char *expected;
	const char *choices; /* In place of those two: words, separated by commas. */
};

/*
 * A place where a scalar may stand: `.KEY` is in a mapping, `.*` is any key, and `[]` is in a list.
 * A place that ends in `.*:` is that key itself. A table ends with an empty rule.
 */
struct spec_rule {
	const char *place;
	const struct spec_type *type; /* NULL takes any text. */
};

extern const struct spec_type spec_boolean;

/* Checks keys and nesting. It removes a key whose list, mapping or typed value is YAML's null. */
int spec_check_shape(json_t *spec, const struct spec_rule *rules, struct error *err);
/* The same, and the type of each scalar, which may be known only once arguments are filled in. */
int spec_check_values(json_t *spec, const struct spec_rule *rules, struct error *err);
