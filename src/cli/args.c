#include <getopt.h>

#include "base/buffer.h"
#include "cli/command.h"

#define MAX_FLAGS 64
/* getopt_long() returns this plus the flag's index. */
#define FIRST_LONG_FLAG 256

const struct flag global_flags[] = {
	{ "help", 'h', .help = "Show this help" },
	{ "no-input", .help = "Fail instead of asking a question" },
	{ "debug", 'D', .refusal = "see sbx daemon logs, sbx events and sbx diagnose" },
	{ "cloud", .help = "Create sandboxes in Kubernetes, and list only those" },
	{ 0 },
};

struct parser {
	const struct flag *flags[MAX_FLAGS];
	struct option options[MAX_FLAGS + 1];
	size_t count;
	struct buffer letters;
};

static void add_flags(struct parser *parser, const struct flag *flags)
{
	for (; flags != NULL && flags->name != NULL; flags++) {
		parser->options[parser->count] = (struct option){
			.name = flags->name,
			.has_arg = flags->value != NULL ? required_argument
				   : flags->refusal != NULL || flags->may_have_value
					   ? optional_argument
					   : no_argument,
			.val = FIRST_LONG_FLAG + (int)parser->count,
		};
		parser->flags[parser->count++] = flags;
		if (flags->letter != '\0')
			buffer_printf(&parser->letters, "%c%s", flags->letter,
				      flags->value != NULL ? ":" : "");
	}
}

static const struct flag *find_flag(const struct parser *parser, int option)
{
	for (size_t i = 0; i < parser->count; i++)
		if (option == parser->options[i].val || option == parser->flags[i]->letter)
			return parser->flags[i];
	return NULL;
}

int args_misuse(const struct command *command, struct error *err)
{
	return error_remedy(err, -EINVAL, "usage: sbx %s %s; see sbx %s --help", command->name,
			    command->usage, command->name);
}

static int parse_flags(const struct parser *parser, int argc, char **argv, struct args *args,
		       struct error *err)
{
	int option, at = 1;

	opterr = 0;
	optind = 0;
	while ((option = getopt_long(argc, argv, parser->letters.data, parser->options, NULL)) !=
	       -1) {
		const struct flag *flag = find_flag(parser, option);

		if (option == 1) {
			strlist_add(&args->operands, optarg);
		} else if (flag == NULL) {
			error_set(err, EINVAL,
				  option == ':' ? "%s needs a value" : "unknown flag %s", argv[at]);
			return args_misuse(args->command, err);
		} else if (flag->refusal != NULL) {
			return error_remedy(
				err, error_set(err, ENOTSUP, "--%s is not supported", flag->name),
				"%s", flag->refusal);
		} else {
			strlist_add(&args->flag_names, flag->name);
			strlist_add(&args->flag_values, optarg != NULL ? optarg : "");
		}
		at = optind;
	}
	if (optind > at)
		args->dashes_at = args->operands.count;
	while (optind < argc)
		strlist_add(&args->operands, argv[optind++]);
	return 0;
}

int args_parse(const struct command *command, int argc, char **argv, struct args *args,
	       struct error *err)
{
	struct parser parser = { 0 };
	size_t count;
	int result;

	*args = (struct args){ .command = command, .dashes_at = SIZE_MAX };
	buffer_add_string(&parser.letters, command->operands_end_flags ? "+:" : "-:");
	add_flags(&parser, command->flags);
	add_flags(&parser, global_flags);
	result = parse_flags(&parser, argc, argv, args, err);
	buffer_clear(&parser.letters);
	count = args->operands.count;
	if (result < 0 || args_has(args, "help"))
		return result;
	if (count < (size_t)command->min_operands)
		error_set(err, EINVAL, "an argument is missing");
	else if (command->max_operands != ANY_NUMBER && count > (size_t)command->max_operands)
		error_set(err, EINVAL, "unexpected argument '%s'",
			  args->operands.items[command->max_operands]);
	else
		return 0;
	return args_misuse(command, err);
}

bool args_has(const struct args *args, const char *flag)
{
	return strlist_contains(&args->flag_names, flag);
}

const char *args_value(const struct args *args, const char *flag)
{
	for (size_t i = args->flag_names.count; i > 0; i--)
		if (streq(args->flag_names.items[i - 1], flag))
			return args->flag_values.items[i - 1];
	return NULL;
}

void args_values(const struct args *args, const char *flag, struct strlist *values)
{
	for (size_t i = 0; i < args->flag_names.count; i++)
		if (streq(args->flag_names.items[i], flag))
			strlist_add(values, args->flag_values.items[i]);
}

void args_items(const struct args *args, const char *flag, struct strlist *items)
{
	cleanup_strlist struct strlist lists = { 0 };

	args_values(args, flag, &lists);
	strlist_foreach(list, &lists)
		strlist_split(items, *list, ", ");
}

void args_add(struct args *args, const char *name, const char *prefix, const char *value)
{
	if (value == NULL)
		return;
	strlist_add(&args->flag_names, name);
	strlist_take(&args->flag_values, xprintf("%s%s", prefix, value));
}

void args_free(struct args *args)
{
	strlist_free(&args->operands);
	strlist_free(&args->flag_names);
	strlist_free(&args->flag_values);
}
