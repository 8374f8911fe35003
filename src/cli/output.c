#include "cli/output.h"

#include <ctype.h>
#include <stdio.h>
#include <strings.h>
#include <unistd.h>

#include "base/text.h"

int output_format(const struct args *args, enum format *format, struct error *err)
{
	const char *name = args_value(args, "format");

	if ((name != NULL) + args_has(args, "json") + args_has(args, "quiet") > 1)
		return error_set(err, EINVAL, "--format, --json and --quiet cannot be combined");
	if (name != NULL && !streq(name, "table") && !streq(name, "json"))
		return error_remedy(err,
				    error_set(err, EINVAL, "--format %s is not supported", name),
				    "use table or json");
	if (args_has(args, "json") || (name != NULL && streq(name, "json")))
		*format = FORMAT_JSON;
	else
		*format = args_has(args, "quiet") ? FORMAT_NAMES : FORMAT_TABLE;
	return 0;
}

void output_json(json_t *value)
{
	json_dumpf(value, stdout, JSON_INDENT(2) | JSON_ENCODE_ANY);
	putchar('\n');
	json_decref(value);
}

void output_object(json_t *object, enum format format)
{
	struct table table = { 0 };
	const char *key;
	json_t *value;

	if (format == FORMAT_JSON) {
		output_json(json_incref(object));
		return;
	}
	json_object_foreach(object, key, value) {
		cleanup_free char *dumped = json_dumps(value, JSON_ENCODE_ANY);

		table_add(&table, key, json_is_string(value) ? json_string_value(value) : dumped,
			  NULL);
	}
	table_print(&table);
}

void output_note(const char *format, ...)
{
	cleanup_free char *text = NULL;
	cleanup_free char *printable = NULL;
	va_list values;

	va_start(values, format);
	text = xvprintf(format, values);
	va_end(values);
	printable = text_printable(text);
	fprintf(stderr, "%s\n", printable);
}

void output_rows(const json_t *rows, const char *members)
{
	cleanup_strlist struct strlist columns = { 0 };
	struct table table = { 0 };
	const json_t *row;
	size_t i;

	strlist_split(&columns, members, " ");
	table.columns = columns.count;
	strlist_foreach(column, &columns) {
		char *heading = xstrdup(*column);

		for (char *at = heading; *at != '\0'; at++)
			*at = (char)(*at == '_' ? ' ' : toupper((unsigned char)*at));
		strlist_take(&table.cells, heading);
	}
	json_array_foreach(rows, i, row) {
		strlist_foreach(column, &columns) {
			const json_t *cell = json_object_get(row, *column);

			strlist_take(&table.cells,
				     json_is_integer(cell)
					     ? json_dumps(cell, JSON_ENCODE_ANY)
					     : text_printable(json_is_string(cell)
								      ? json_string_value(cell)
								      : "-"));
		}
	}
	table_print(&table);
}

int output_confirm(const struct args *args, const char *question, struct error *err)
{
	char answer[16] = "";

	if (args_has(args, "force"))
		return 0;
	if (args_has(args, "no-input") || !isatty(STDIN_FILENO))
		return error_remedy(err,
				    error_set(err, EPERM,
					      "sbx %s needs confirmation, and cannot ask for it",
					      args->command->name),
				    "run sbx %s again with --force", args->command->name);
	fprintf(stderr, "%s [y/N] ", question);
	if (fgets(answer, sizeof(answer), stdin) != NULL &&
	    (strcasecmp(answer, "y\n") == 0 || strcasecmp(answer, "yes\n") == 0))
		return 0;
	return error_set(err, ECANCELED, "cancelled");
}

void table_add(struct table *table, ...)
{
	const char *cell;
	va_list cells;

	table->columns = 0;
	va_start(cells, table);
	for (; (cell = va_arg(cells, const char *)) != NULL; table->columns++)
		strlist_take(&table->cells, text_printable(cell));
	va_end(cells);
}

static int character_count(const char *text)
{
	int count = 0;

	for (; *text != '\0'; text++)
		count += (*text & 0xc0) != 0x80;
	return count;
}

void table_print(struct table *table)
{
	cleanup_free int *widths = xzalloc((table->columns + 1) * sizeof(int));
	char *const *cells = table->cells.items;

	for (size_t i = 0; i < table->cells.count; i++)
		if (character_count(cells[i]) > widths[i % table->columns])
			widths[i % table->columns] = character_count(cells[i]);
	for (size_t i = 0; i < table->cells.count; i++) {
		if ((i + 1) % table->columns == 0)
			printf("%s\n", cells[i]);
		else
			printf("%s%*s", cells[i],
			       widths[i % table->columns] - character_count(cells[i]) + 3, "");
	}
	strlist_free(&table->cells);
}
