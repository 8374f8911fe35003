/* Results go to stdout; errors, warnings, hints and questions to stderr. */
#pragma once

#include <jansson.h>

#include "cli/command.h"

enum format {
	FORMAT_TABLE,
	FORMAT_JSON,
	FORMAT_NAMES,
};

struct table {
	struct strlist cells;
	size_t columns;
};

/* From --format, --json and --quiet, of which at most one may be given. */
int output_format(const struct args *args, enum format *format, struct error *err);
/* Prints and releases the value. */
void output_json(json_t *value);
/* Prints an object as JSON, or as a table of its members. */
void output_object(json_t *object, enum format format);
/* Prints objects as a table. `members` are its columns, separated by spaces. */
void output_rows(const json_t *rows, const char *members);
/* A line for stderr, with control characters escaped. */
void output_note(const char *format, ...) PRINTF_LIKE(1, 2);
/* Asks on the terminal, unless --force was given. Fails if it cannot ask, or the answer is no. */
int output_confirm(const struct args *args, const char *question, struct error *err);

/* Adds a row of cells, ending with NULL. Every row has as many. */
void table_add(struct table *table, ...) __attribute__((sentinel));
/* Prints the rows in columns, and frees them. */
void table_print(struct table *table);
