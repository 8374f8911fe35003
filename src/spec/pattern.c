#include "spec/pattern.h"

#include <ctype.h>
#include <locale.h>
#include <regex.h>
#include <sys/time.h>
#include <unistd.h>

#include "base/process.h"
#include "base/text.h"

#define MAX_CPU_MICROSECONDS 250000

enum outcome {
	OUTCOME_DIFFERS,
	OUTCOME_MATCHES,
	OUTCOME_INVALID,
};

static const char *class_of(char letter)
{
	return letter == 'd'   ? "0-9"
	       : letter == 'w' ? "0-9A-Za-z_"
	       : letter == 's' ? "[:space:]"
			       : NULL;
}

/* POSIX has no escapes between brackets. Returns what follows them, or NULL. */
static const char *add_brackets(const char *at, struct buffer *posix)
{
	const char *first = at + (at[1] == '^' ? 2 : 1);

	buffer_add(posix, at, (size_t)(first - at));
	for (at = first; *at != ']' || at == first; at++) {
		const char *end = text_after(at, "[:") != NULL ? strstr(at, ":]") : NULL;

		if (*at == '\0')
			return NULL;
		if (end != NULL) {
			buffer_add(posix, at, (size_t)(end + 2 - at));
			at = end + 1;
		} else if (*at != '\\') {
			/* RE2 takes a dash that follows a class for itself. */
			if (*at == '-' && at - first >= 2 && at[-2] == '\\' &&
			    class_of(at[-1]) != NULL)
				buffer_add_string(posix, "[.-.]");
			else
				buffer_add(posix, at, 1);
		} else if (class_of(*++at) != NULL) {
			buffer_add_string(posix, class_of(*at));
		} else if (ispunct((unsigned char)*at)) {
			buffer_printf(posix, "[.%c.]", *at);
		} else {
			return NULL;
		}
	}
	buffer_add_string(posix, "]");
	return at + 1;
}

static bool add_escape(char letter, struct buffer *posix)
{
	const char *class = class_of((char)tolower((unsigned char)letter));

	if (class != NULL)
		buffer_printf(posix, "[%s%s]", isupper((unsigned char)letter) ? "^" : "", class);
	else if (letter == 'A' || letter == 'z')
		buffer_add_string(posix, letter == 'A' ? "^" : "$");
	else if (letter != '\0' && strchr("bB.[\\()*+?{|^$", letter) != NULL)
		buffer_printf(posix, "\\%c", letter);
	else if (ispunct((unsigned char)letter))
		buffer_add(posix, &letter, 1);
	else
		return false;
	return true;
}

/* Only whether it matches counts, so a group's name and a repeat's laziness are dropped. */
static size_t token_length(const char *at)
{
	const char *name = text_after(at, at[1] == '?' && at[2] == 'P' ? "(?P<" : "(?<");
	const char *end = name != NULL ? name + strspn(name, TEXT_LETTERS_AND_DIGITS "_") : NULL;

	if (end != NULL && *end == '>')
		return (size_t)(end + 1 - at);
	if (text_after(at, "(?:") != NULL)
		return 3;
	return strchr("*+?}", *at) != NULL && at[1] == '?' ? 2 : 1;
}

bool pattern_translate(const char *at, struct buffer *posix)
{
	while (at != NULL && *at != '\0') {
		if (*at == '[') {
			at = add_brackets(at, posix);
		} else if (*at == '\\') {
			at = add_escape(at[1], posix) ? at + 2 : NULL;
		} else {
			buffer_add(posix, at, 1);
			at += token_length(at);
		}
	}
	return at != NULL;
}

static enum outcome match(const char *pattern, const char *text)
{
	const char *after_flag = text_after(pattern, "(?i)");
	cleanup_buffer struct buffer posix = { 0 };
	regmatch_t found;
	regex_t compiled;
	bool matches;

	/* A period then stands for a character, not a byte. */
	setlocale(LC_CTYPE, "C.UTF-8");
	if (!pattern_translate(after_flag != NULL ? after_flag : pattern, &posix) ||
	    regcomp(&compiled, buffer_string(&posix),
		    REG_EXTENDED | (after_flag != NULL ? REG_ICASE : 0)) != 0)
		return OUTCOME_INVALID;
	/* POSIX finds the longest of the matches that start first. */
	matches = regexec(&compiled, text, 1, &found, 0) == 0 && found.rm_so == 0 &&
		  text[found.rm_eo] == '\0';
	regfree(&compiled);
	return matches ? OUTCOME_MATCHES : OUTCOME_DIFFERS;
}

/* The C library can spend hours, or all memory, on a short pattern. So a child does the work. */
int pattern_matches(const char *pattern, const char *text, struct error *err)
{
	pid_t child = fork();
	int outcome;

	if (child < 0)
		return error_errno(err, "cannot check the pattern");
	if (child == 0) {
		process_reset_signals();
		setitimer(ITIMER_PROF,
			  &(struct itimerval){ .it_value.tv_usec = MAX_CPU_MICROSECONDS }, NULL);
		_exit((int)match(pattern, text));
	}
	outcome = process_wait(child);
	if (outcome > OUTCOME_MATCHES)
		return error_set(err, EINVAL, "the pattern %s",
				 outcome == OUTCOME_INVALID
					 ? "is not a regular expression that sbx supports"
					 : "takes too long; use smaller repeats");
	return outcome == OUTCOME_MATCHES;
}
