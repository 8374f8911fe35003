#include "env/review.h"

#include "base/text.h"
#include "env/helpers.h"

#define MAX_SPACES 24
#define MAX_BLANK_LINES 2

struct review {
	struct buffer lines;
	/* {KEY: true}, with the command that a key such as its `workdir` belongs to. */
	json_t *shown;
	size_t added, changed, removed, commands;
};

static unsigned flags_of(const json_t *effect)
{
	return (unsigned)json_integer_value(json_object_get(effect, "flags"));
}

/* The length of the first character if it is blank or invisible but no plain space, or else 0. */
static size_t unseen_length(const char *text)
{
	static const struct {
		const char *first, *last;
	} ranges[] = {
		{ "\u00a0", "\u00a0" }, { "\u00ad", "\u00ad" },         { "\u034f", "\u034f" },
		{ "\u061c", "\u061c" }, { "\u115f", "\u1160" },         { "\u1680", "\u1680" },
		{ "\u180b", "\u180f" }, { "\u2000", "\u200f" },         { "\u202f", "\u202f" },
		{ "\u205f", "\u206f" }, { "\u2800", "\u2800" },         { "\u3000", "\u3000" },
		{ "\u3164", "\u3164" }, { "\ufe00", "\ufe0f" },         { "\ufeff", "\ufeff" },
		{ "\uffa0", "\uffa0" }, { "\U000e0000", "\U000e0fff" },
	};

	/* UTF-8 sorts as its code points do. */
	for (size_t i = 0; i < ARRAY_SIZE(ranges) && (text[0] & 0x80); i++) {
		size_t length = strlen(ranges[i].first);

		if (strncmp(text, ranges[i].first, length) >= 0 &&
		    strncmp(text, ranges[i].last, length) <= 0)
			return length;
	}
	return 0;
}

/*
 * Enough spaces would wrap, and let what follows pass for a line of the plan. After what only looks
 * like a space, a # would pass for a comment.
 */
static void add_printable(struct buffer *lines, const char *text)
{
	cleanup_free char *printable = text_printable(text);

	for (const char *at = printable; *at != '\0';) {
		size_t spaces = strspn(at, " "), unseen = unseen_length(at);

		if (spaces > MAX_SPACES) {
			buffer_printf(lines, " [%zu spaces] ", spaces);
			at += spaces;
		} else if (unseen == 0) {
			buffer_add(lines, at++, 1);
		}
		while (unseen-- > 0)
			buffer_printf(lines, "\\x%02x", (unsigned char)*at++);
	}
}

/* Every line of a text that has several gets the margin and a bar. None can scroll others away. */
static void add_text(struct buffer *lines, char mark, const char *text)
{
	if (strchr(text, '\n') == NULL) {
		buffer_add_string(lines, " ");
		add_printable(lines, text);
		return;
	}
	while (*text != '\0') {
		size_t blank = strspn(text, " \n"), count = 0;
		cleanup_free char *line = xstrndup(text, strcspn(text, "\n"));

		for (size_t i = 0; i < blank; i++)
			count += text[i] == '\n';
		buffer_printf(lines, "\n%c     | ", mark);
		if (count > MAX_BLANK_LINES) {
			buffer_printf(lines, "[%zu blank lines]", count);
			text = (const char *)memrchr(text, '\n', blank) + 1;
		} else {
			add_printable(lines, line);
			text += strlen(line) + (text[strlen(line)] == '\n');
		}
	}
}

static void add_line(struct buffer *lines, char mark, const char *key, const char *old,
		     const char *text, const char *remark)
{
	buffer_printf(lines, "%c ", mark);
	add_printable(lines, key);
	buffer_printf(lines, "%s:", remark);
	if (old != NULL) {
		add_text(lines, mark, old);
		buffer_printf(lines, strchr(old, '\n') != NULL ? "\n%c   ->" : " ->", mark);
	}
	add_text(lines, mark, text);
	buffer_add_string(lines, "\n");
}

static char mark_of(unsigned flags, bool was_approved)
{
	if (flags & ENV_RUNS)
		return '>';
	if (flags & ENV_DESTROYS)
		return '-';
	return was_approved ? '~' : '+';
}

static void review_effect(const char *key, const json_t *effect,
			  const struct env_baseline *baseline, struct review *review)
{
	const json_t *text = document_get(effect, "text"),
		     *old = json_object_get(baseline->approved, key);
	const char *last_period = strrchr(key, '.');
	cleanup_free char *owner =
		xstrndup(key, (size_t)(last_period != NULL ? last_period - key : 0));
	unsigned flags = flags_of(effect);
	bool is_same = json_equal(text, old), runs = flags & ENV_RUNS;
	bool waits = baseline->created != NULL && (flags & ENV_FIXED) && !runs &&
		     !json_equal(text, json_object_get(baseline->created, key));
	char mark = mark_of(flags, old != NULL);

	if ((flags & ENV_SKIPPED) ||
	    (is_same && (!runs || json_equal(text, json_object_get(baseline->may_run, key)))))
		return;
	add_line(&review->lines, mark, key, is_same ? NULL : json_string_value(old),
		 json_string_value(text),
		 waits                ? " (waits for a new sandbox)"
		 : flags & ENV_SERVES ? " (runs on this machine whenever the sandbox asks)"
				      : "");
	json_object_set_new(review->shown, key, json_true());
	json_object_set_new(review->shown, owner, json_true());
	review->added += mark == '+';
	review->changed += mark == '~';
	review->removed += mark == '-';
	review->commands += runs;
}

static void review_dropped(const struct env_plan *plan, const struct env_baseline *baseline,
			   struct review *review)
{
	const char *key;
	json_t *old;

	json_object_foreach(baseline->approved, key, old) {
		bool stays = json_object_get(baseline->created, key) != NULL;

		if (json_object_get(plan->effects, key) != NULL)
			continue;
		add_line(&review->lines, stays ? '!' : '-', key, NULL, json_string_value(old),
			 stays ? " (stays until the sandbox is removed)" : "");
		review->removed++;
	}
}

bool env_review(const struct env_plan *plan, const struct env_baseline *baseline, FILE *file)
{
	const struct environment *environment = plan->request->environment;
	cleanup_strlist struct strlist warnings = { 0 };
	cleanup_buffer struct buffer head = { 0 };
	json_auto_t *shown = json_object();
	struct review review = { .shown = shown };
	const char *key;
	json_t *effect;

	review_dropped(plan, baseline, &review);
	json_object_foreach(plan->effects, key, effect)
		review_effect(key, effect, baseline, &review);
	if (review.lines.size == 0)
		return false;
	strlist_foreach(path, &environment->files)
		add_line(&head, ' ', "from", NULL, *path, "");
	strlist_extend(&warnings, &plan->warnings);
	env_helpers_warn(plan, shown, &warnings);
	buffer_add_string(&review.lines, "\n");
	strlist_foreach(warning, &warnings) {
		buffer_add_string(&review.lines, "warning: ");
		add_printable(&review.lines, *warning);
		buffer_add_string(&review.lines, "\n");
	}
	fprintf(file,
		"ENVIRONMENT PLAN for the sandbox '%s'\n%s\n%s"
		"Plan: %zu to add, %zu to change, %zu to remove, %zu to run on this machine%s.\n",
		environment->name, buffer_string(&head), review.lines.data, review.added,
		review.changed, review.removed, review.commands,
		plan->request->skip_commands ? "; lifecycle and MCP commands are skipped" : "");
	buffer_clear(&review.lines);
	return true;
}

json_t *env_review_texts(const struct env_plan *plan, unsigned with, unsigned without,
			 const json_t *earlier)
{
	json_t *texts = json_object(), *effect;
	const char *key;

	json_object_foreach(plan->effects, key, effect) {
		unsigned flags = flags_of(effect);

		if ((flags & with) == with && !(flags & without))
			json_object_set(texts, key,
					flags & ENV_SKIPPED ? json_object_get(earlier, key)
							    : document_get(effect, "text"));
	}
	return texts;
}

bool env_review_waits(const struct env_plan *plan, json_t *created)
{
	json_auto_t *fixed = env_review_texts(plan, ENV_FIXED, 0, created);

	return !json_equal(fixed, created);
}
