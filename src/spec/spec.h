/*
 * A YAML file that people write, a kit's or an environment's, as a tree of objects, arrays and
 * strings. Every scalar is a string, spelled as it was written, and every node knows its place.
 */
#pragma once

#include "base/document.h"

struct spec_position {
	const char *file;
	size_t line, column;
};

struct spec_origin {
	struct spec_position value;
	struct spec_position key; /* Of a member of a mapping. */
	bool is_plain;            /* A scalar without quotes. */
};

/* It lasts until it is forgotten. All zero for a node that was not read from a file. */
struct spec_origin *spec_origin(json_t *node);
/* For a program that reads files without end, as a fuzzer does. */
void spec_forget_origins(void);
/* Puts "FILE:LINE:COLUMN: " in front of the message, and yields result. */
#define spec_locate(err, result, node) spec_locate_at(err, result, spec_origin(node)->value)
#define spec_locate_at(err, result, at) error_negative(spec_format_position(err, result, at))
/* Describes a mistake in a node, or in its key, and yields -EINVAL. */
#define spec_fail(err, node, ...) spec_locate(err, error_set(err, EINVAL, __VA_ARGS__), node)
#define spec_fail_key(err, node, ...)                                                              \
	spec_locate_at(err, error_set(err, EINVAL, __VA_ARGS__), spec_origin(node)->key)
int spec_format_position(struct error *err, int result, struct spec_position at);

/* These take keys as document_get() does. The first gives NULL if any is absent. */
const char *spec_text(const json_t *spec, const char *keys);
const char *spec_text_or(const json_t *spec, const char *keys, const char *otherwise);
bool spec_is_true(const json_t *spec, const char *keys);

/* Returns whether the text is one of YAML's words for true or false. */
bool spec_to_bool(const char *text, bool *value);
