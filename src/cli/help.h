/* Help texts, from the table of commands. */
#pragma once

#include "cli/command.h"

void help_command(const struct command *command);
/* Lists the commands whose name starts with the words of `group`, or all of them for "". */
void help_group(const char *group);
bool help_is_group(const char *words);
/* Adds the words that can follow those of a group. */
void help_next_words(const char *group, struct strlist *words);
/* The error for words that are no command, with the nearest one that is. */
int help_unknown(const char *group, const char *word, struct error *err);
