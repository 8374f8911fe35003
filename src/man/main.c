/*
 * sbx-man SBXD_USAGE <TEMPLATE >PAGE: copies a man page, and replaces each line that is a @MARKER@
 * with a list from the tables that the programs run on. It is part of the build, and not installed.
 */
#include <config.h>
#include <stdio.h>

#include "base/text.h"
#include "cli/command.h"
#include "config/settings.h"
#include "env/format.h"

static const char *sbxd_usage;

/* Prints text for roff, in which no character is markup, and ends the line. */
static void PRINTF_LIKE(1, 2) print_text(const char *format, ...)
{
	cleanup_free char *text = NULL;
	va_list values;

	va_start(values, format);
	text = xvprintf(format, values);
	va_end(values);
	fputs("\\&", stdout);
	for (const char *at = text; *at != '\0'; at++) {
		static const char special[] = "\\-'`~^\n";
		static const char *const escapes[] = { "\\e",   "\\-",   "\\(aq", "\\(ga",
						       "\\(ti", "\\(ha", "\n\\&" };
		const char *found = strchr(special, *at);

		if (found != NULL)
			fputs(escapes[found - special], stdout);
		else
			putchar(*at);
	}
	putchar('\n');
}

/* The next line is the term, and those after it describe it. */
static void begin_item(void)
{
	puts(".TP\n.B");
}

static void print_flags(const struct flag *flags)
{
	for (; flags != NULL && flags->name != NULL; flags++) {
		char letter[] = { '-', flags->letter, ',', ' ', '\0' };

		if (flags->help == NULL)
			continue;
		begin_item();
		print_text("%s--%s%s%s", flags->letter != '\0' ? letter : "", flags->name,
			   flags->value != NULL ? " " : "",
			   flags->value != NULL ? flags->value : "");
		print_text("%s", flags->help);
	}
}

static void print_global_flags(void)
{
	print_flags(global_flags);
}

static void print_instance_flags(void)
{
	print_flags((const struct flag[]){ FLAGS_INSTANCE, { 0 } });
}

static void print_commands(void)
{
	for (const struct command *const *each = commands; *each != NULL; each++) {
		const struct command *command = *each;

		puts(".SS");
		print_text("sbx %s", command->name);
		puts(".B");
		print_text("sbx %s %s", command->name, command->usage);
		puts(".PP");
		print_text("%s.", command->summary);
		if (command->details != NULL)
			print_text("%s", command->details);
		if (command->aliases != NULL) {
			puts(".PP");
			print_text("Aliases: %s", command->aliases);
		}
		print_flags(command->flags);
		puts(".PP");
		print_text("Example: %s", command->example);
	}
}

static void print_settings(void)
{
	for (enum setting_id id = 0; id < SETTING_COUNT; id++) {
		const struct setting *setting = &setting_table[id];

		begin_item();
		print_text("%s", setting->key);
		print_text("%s.", setting->description);
		puts(".br");
		print_text("%s: %s.", setting_is_list(id) ? "Each item" : "Value",
			   setting->type == SETTING_BOOL ? spec_boolean.expected
							 : setting->expected);
		print_text("Default: %s.",
			   setting->initial[0] != '\0' ? setting->initial : "empty");
	}
}

static void print_environment_keys(void)
{
	for (const struct spec_rule *rule = env_format; rule->place != NULL; rule++) {
		const struct spec_type *type = rule->type;
		const char *option = text_after(rule->place, ".sandboxOptions.");
		cleanup_free char *key =
			option != NULL ? xstrndup(option, strcspn(option, "[")) : xstrdup("");
		const char *refusal = env_format_refusal(key);

		begin_item();
		print_text("%s", rule->place + 1);
		if (refusal != NULL)
			print_text("Refused: %s.", refusal);
		else if (type == NULL)
			print_text("Any text.");
		else if (type->choices != NULL)
			print_text("One of %s.", type->choices);
		else
			print_text("Must be %s.", type->expected);
	}
}

static void print_sbxd_usage(void)
{
	print_text("%.*s", (int)strcspn(sbxd_usage, "\n"), sbxd_usage);
}

static void print_version(void)
{
	puts(".ds V sbx " PACKAGE_VERSION);
}

static const struct {
	const char *line;
	void (*print)(void);
} markers[] = {
	{ "@COMMANDS@\n", print_commands },
	{ "@ENVIRONMENT_KEYS@\n", print_environment_keys },
	{ "@GLOBAL_FLAGS@\n", print_global_flags },
	{ "@INSTANCE_FLAGS@\n", print_instance_flags },
	{ "@SBXD_USAGE@\n", print_sbxd_usage },
	{ "@SETTINGS@\n", print_settings },
	{ "@VERSION@\n", print_version },
};

static bool expand(const char *line)
{
	for (size_t i = 0; i < ARRAY_SIZE(markers); i++) {
		if (streq(line, markers[i].line)) {
			markers[i].print();
			return true;
		}
	}
	return false;
}

int main(int argc, char **argv)
{
	cleanup_free char *line = NULL;
	size_t capacity = 0;

	if (argc != 2 || (sbxd_usage = text_after(argv[1], "usage: ")) == NULL) {
		fputs("usage: sbx-man \"$(sbxd --help 2>&1)\" <TEMPLATE >PAGE\n", stderr);
		return 2;
	}
	while (getline(&line, &capacity, stdin) >= 0) {
		if (line[0] != '@') {
			fputs(line, stdout);
		} else if (!expand(line)) {
			fprintf(stderr, "sbx-man: unknown marker %s", line);
			return 1;
		}
	}
	return fflush(stdout) != 0 || ferror(stdout) || ferror(stdin);
}
