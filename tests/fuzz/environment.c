/*
 * Environment files and kits. An input is a file, which is read as both. After a NUL come
 * arguments, a line each, and after another, a file to lay over the first.
 */
#include <ctype.h>
#include <fcntl.h>
#include <regex.h>

#include "base/text.h"
#include "config/dirs.h"
#include "env/environment.h"
#include "fuzz.h"
#include "kit/kit.h"
#include "policy/name.h"
#include "spec/arguments.h"
#include "spec/pattern.h"
#include "spec/reader.h"
#include "spec/writer.h"

void fuzz_prepare(void)
{
}

/* The product matches in a child, which takes longer than many inputs. */
int match(const char *pattern, const char *text, struct error *err) IN_PLACE_OF(pattern_matches);
int match(const char *pattern, const char *text, struct error *err)
{
	cleanup_buffer struct buffer posix = { 0 };

	return pattern_translate(pattern, &posix) ? strstr(pattern, text) != NULL
						  : error_set(err, EINVAL, "it is not supported");
}

static int read_text(const char *text, json_t **spec, struct error *err)
{
	cleanup_free char *path = fuzz_file("text.yaml", text, strlen(text));
	cleanup_close int fd = open(path, O_RDONLY | O_CLOEXEC);

	return spec_read(fd, "text.yaml", spec, err);
}

/* What we print is safe on a terminal, and reads back as the same. */
static void check_written(json_t *spec)
{
	cleanup_free char *text = NULL;
	json_auto_t *again = NULL;
	struct error err;
	size_t size;
	FILE *file = open_memstream(&text, &size);

	spec_write(spec, file);
	fclose(file);
	for (size_t i = 0; i < size; i++)
		REQUIRE(text[i] == '\n' || (text[i] >= ' ' && text[i] <= '~'));
	/* Aliases can make more of a file than one may hold. */
	if (size > 64 * KIB)
		return;
	REQUIRE_OK(read_text(text, &again, &err), &err);
	REQUIRE(json_equal(spec, again));
}

static bool check_yaml(const char *text)
{
	json_auto_t *spec = NULL;
	struct error err;

	if (read_text(text, &spec, &err) < 0) {
		REQUIRE(text_after(err.message, "text.yaml:") != NULL);
		return false;
	}
	check_written(spec);
	return true;
}

static void check_environment(const struct strlist *paths, const struct strlist *arguments)
{
	cleanup_environment struct environment environment = { 0 };
	const char *name;
	struct error err;
	json_t *entry;
	size_t i;

	if (environment_load(paths, arguments, NULL, &environment, &err) < 0)
		return;
	REQUIRE_OK(name_check(environment.name, &err), &err);
	REQUIRE(document_get(environment.spec, "args") == NULL);
	REQUIRE(spec_text_or(environment.spec, "workspace.path", "/")[0] == '/');
	json_array_foreach(document_get(environment.spec, "additionalWorkspaces"), i, entry)
		REQUIRE(spec_text_or(entry, "path", "")[0] == '/');
	json_object_foreach(document_get(environment.spec, "mounts"), name, entry)
		REQUIRE(name[0] == '/' && json_string_value(entry)[0] == '/');
	environment_mask(&environment);
	json_object_foreach(document_get(environment.spec, "secrets"), name, entry)
		REQUIRE(text_only(spec_text_or(entry, "value", ""), "*"));
	check_written(environment.spec);
}

static void check_kit(const struct strlist *given)
{
	cleanup_arguments struct arguments arguments = { 0 };
	json_auto_t *values = json_object(), *bindings = json_object();
	struct error err;
	struct kit kit;

	if (kit_open(dirs_home(), &kit, &err) == 0 &&
	    arguments_open(&arguments, "kit", given, &err) == 0 &&
	    arguments_choose(&arguments, document_get(kit.spec, "args"), kit_name(&kit), values,
			     &err) == 0) {
		REQUIRE_OK(name_check(kit_name(&kit), &err), &err);
		REQUIRE(json_object_size(values) ==
			json_object_size(document_get(kit.spec, "args")));
		if (arguments_expand(&arguments, kit.spec, values, &err) == 0)
			kit_add_bindings(&kit, bindings, &err);
	}
	kit_close(&kit);
}

/* An argument is put in as it is, and is not itself searched for more. */
static void check_expansion(const char *value)
{
	json_auto_t *values = json_pack("{s:s}", "args.a", value);
	json_auto_t *text = json_string("${{ env.args.a }}$${{ env.args.a }}");
	cleanup_free char *wanted = xprintf("%s${{ env.args.a }}", value);
	struct error err;

	if (values == NULL)
		return;
	REQUIRE_OK(arguments_expand(&(struct arguments){ .scope = "env" }, text, values, &err),
		   &err);
	REQUIRE(streq(json_string_value(text), wanted));
}

/* Any text matches itself once its punctuation is escaped, within brackets or not. */
static void check_pattern(const char *text)
{
	cleanup_buffer struct buffer any = { 0 }, pattern = { 0 }, posix = { 0 };
	regmatch_t found;
	regex_t compiled;

	pattern_translate(text, &any);
	if (strlen(text) > 16 || !text_is_printable(text))
		return;
	for (const char *at = text; *at != '\0'; at++)
		buffer_printf(&pattern, (at - text) % 2 == 0 ? "%s%c" : "[%s%c]",
			      ispunct((unsigned char)*at) ? "\\" : "", *at);
	REQUIRE(pattern_translate(buffer_string(&pattern), &posix));
	REQUIRE(regcomp(&compiled, buffer_string(&posix), REG_EXTENDED) == 0);
	REQUIRE(regexec(&compiled, text, 1, &found, 0) == 0 && text[found.rm_eo] == '\0');
	regfree(&compiled);
}

void fuzz_one(const char *data, size_t size)
{
	cleanup_strlist struct strlist parts = { 0 }, arguments = { 0 }, paths = { 0 };

	for (size_t at = 0; parts.count < 3; at = size_min(at + 1, size)) {
		strlist_take(&parts, xstrndup(data + at, size - at));
		at += strlen(parts.items[parts.count - 1]);
	}
	strlist_split(&arguments, parts.items[1], "\n");
	strlist_foreach(argument, &arguments) {
		check_expansion(*argument);
		check_pattern(*argument);
	}
	if (check_yaml(parts.items[0])) {
		strlist_take(&paths,
			     fuzz_file("spec.yaml", parts.items[0], strlen(parts.items[0])));
		if (parts.items[2][0] != '\0')
			strlist_take(&paths, fuzz_file("over.yaml", parts.items[2],
						       strlen(parts.items[2])));
		check_environment(&paths, &arguments);
		check_kit(&arguments);
	}
	spec_forget_origins();
}
