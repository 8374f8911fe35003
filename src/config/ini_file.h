/* An INI file that people edit. A key is SECTION.NAME, and matches in any letter case. */
#pragma once

#include "base/error.h"
#include "base/strlist.h"

typedef int ini_file_reader(const char *key, const char *value, void *context, struct error *err);

/* A missing file is empty. The first failure is reported, as PATH:LINE: and its cause. */
int ini_file_read(const char *path, ini_file_reader *reader, void *context, struct error *err);
/* Gives the key one line for each value, in place of those it had. Other lines stay as they are. */
int ini_file_set(const char *path, const char *key, const struct strlist *values,
		 struct error *err);
