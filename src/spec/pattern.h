/* Regular expressions from a file that we do not trust. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

/*
 * Returns whether all of the text matches, or a negative errno. A pattern is a POSIX extended one,
 * with the forms of RE2 that have an equal there: \d, \w, \s, (?:…), lazy repeats and a first (?i).
 */
int pattern_matches(const char *pattern, const char *text, struct error *err);
/* Its first step, which costs little. Returns false for a form that POSIX lacks. */
bool pattern_translate(const char *at, struct buffer *posix);
