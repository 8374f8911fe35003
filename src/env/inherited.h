/*
 * Which of the user's variables a secret's command gets. It runs again long after the user's shell
 * has gone, so these are stored with it, and the rest, which may hold other secrets, are not.
 */
#pragma once

#include <jansson.h>

/* An array of NAME=VALUE. */
json_t *env_inherited_by(const char *command);
/* The names in such an array, allocated. */
char *env_inherited_names(const json_t *variables);
