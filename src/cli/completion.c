#include <stdio.h>

#include "base/text.h"
#include "cli/help.h"
#include "config/dirs.h"
#include "config/settings.h"
#include "kit/kit.h"
#include "sandbox/template.h"

/* Each script passes the words before the cursor and the one under it, and falls back to files. */
static const struct {
	const char *shell, *script;
} scripts[] = {
	{ "bash", "_sbx() {\n"
		  "\t# bash splits words at colons, which the names of templates hold.\n"
		  "\tlocal word=${COMP_LINE:0:COMP_POINT}\n"
		  "\tword=${word##*[[:space:]]}\n"
		  "\t[[ $word == *:* && $word == *\"$2\" ]] || word=$2\n"
		  "\tmapfile -t COMPREPLY < <(\"$1\" completion --for -- "
		  "\"${COMP_WORDS[@]:1:COMP_CWORD-1}\" \"$word\" 2>/dev/null)\n"
		  "\tCOMPREPLY=(\"${COMPREPLY[@]#\"${word%\"$2\"}\"}\")\n"
		  "\t[[ ${COMPREPLY[0]-} != *: ]] || compopt -o nospace 2>/dev/null\n"
		  "}\n"
		  "complete -o default -F _sbx sbx\n" },
	{ "zsh", "#compdef sbx\n"
		 "_sbx() {\n"
		 "\tlocal -a found=(${(f)\"$($words[1] completion --for -- "
		 "\"${(@)words[2,CURRENT]}\" 2>/dev/null)\"})\n"
		 "\tif (( $#found )); then compadd -- ${found:#*:}; compadd -S '' -- "
		 "${(M)found:#*:}; else _files; fi\n"
		 "}\n"
		 "if [[ $funcstack[1] = _sbx ]]; then _sbx; else compdef _sbx sbx; fi\n" },
	{ "fish", "function __sbx_complete\n"
		  "\tset -l word (commandline -ct)\n"
		  "\tsbx completion --for -- (commandline -opc)[2..] \"$word\" 2>/dev/null | "
		  "string match -r '.+'\n"
		  "end\n"
		  "complete -c sbx -f -n '__sbx_complete >/dev/null' -a '(__sbx_complete)'\n" },
};

static void add_flags(const struct flag *flags, struct strlist *words)
{
	for (; flags != NULL && flags->name != NULL; flags++)
		if (flags->help != NULL)
			strlist_take(words, xprintf("--%s", flags->name));
}

static void add_templates(struct strlist *words)
{
	cleanup_strlist struct strlist ids = { 0 };
	struct error ignored;

	template_list(&ids, &ignored);
	strlist_foreach(id, &ids) {
		cleanup_template struct template_info info = { 0 };

		if (template_load(*id, &info, &ignored) == 0 && info.name != NULL)
			strlist_add(words, info.name);
	}
}

static void add_operands(const struct command *command, const struct args *given,
			 const char *previous, const char *word, struct strlist *words)
{
	bool is_cp = streq(command->name, "cp");
	bool only_sandboxes =
		text_ends_with(command->usage, "NAME...") || streq(command->name, "rm");
	cleanup_strlist struct strlist names = { 0 };
	struct error ignored;

	if (streq(previous, "--name") || streq(previous, "--sandbox") ||
	    (command->takes_sandbox && (given->operands.count == 0 || only_sandboxes || is_cp)))
		dirs_list_sandboxes(&names, &ignored);
	else if (streq(command->name, "template rm"))
		add_templates(words);
	else if (given->operands.count == 0 && strstr(command->usage, "AGENT") != NULL)
		kit_list_built_in(words);
	for (enum setting_id id = 0; id < SETTING_COUNT && given->operands.count == 0 &&
				     strstr(command->usage, "KEY") != NULL;
	     id++)
		strlist_add(words, setting_table[id].key);
	/* With nothing typed, a file is as likely. */
	strlist_foreach(name, &names)
		if (!is_cp || (word[0] != '\0' && strchr(word, ':') == NULL))
			strlist_take(words, xprintf("%s%s", *name, is_cp ? ":" : ""));
}

static void complete(const struct strlist *typed)
{
	const char *word = typed->items[typed->count - 1];
	const char *previous = typed->count > 1 ? typed->items[typed->count - 2] : "";
	cleanup_free char **argv = xzalloc((typed->count + 1) * sizeof(char *));
	cleanup_strlist struct strlist words = { 0 };
	cleanup_buffer struct buffer group = { 0 };
	int argc = (int)typed->count;
	const struct command *command;
	struct args given;
	struct error ignored;

	argv[0] = "sbx";
	memcpy(argv + 1, typed->items, (typed->count - 1) * sizeof(char *));
	command = command_take(&argc, argv, &group);
	if (argc == 1)
		help_next_words(buffer_string(&group), &words);
	if (command != NULL) {
		args_parse(command, argc, argv, &given, &ignored);
		add_flags(word[0] == '-' ? command->flags : NULL, &words);
		add_flags(word[0] == '-' ? global_flags : NULL, &words);
		add_operands(command, &given, previous, word, &words);
		args_free(&given);
	}
	strlist_sort(&words);
	strlist_foreach(candidate, &words)
		if (text_after(*candidate, word) != NULL &&
		    (candidate == words.items || !streq(candidate[0], candidate[-1])))
			puts(*candidate);
}

static int run(const struct args *args, struct error *err)
{
	if (args_has(args, "for")) {
		complete(&args->operands);
		return 0;
	}
	for (size_t i = 0; i < ARRAY_SIZE(scripts); i++)
		if (streq(args->operands.items[0], scripts[i].shell))
			return fputs(scripts[i].script, stdout) < 0;
	return error_remedy(
		err,
		error_set(err, ENOTSUP, "there is no completion for '%s'", args->operands.items[0]),
		"choose bash, zsh or fish");
}

const struct command cmd_completion = {
	.name = "completion",
	.usage = "bash|zsh|fish",
	.summary = "Print a shell's completion script",
	.example = "source <(sbx completion bash)",
	.flags = (const struct flag[]){ { .name = "for" }, { 0 } },
	.min_operands = 1,
	.max_operands = ANY_NUMBER,
	.run = run,
};
