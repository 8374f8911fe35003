/* Writes a spec as YAML. */
#pragma once

#include <jansson.h>
#include <stdio.h>

/* The output is ASCII, so it is safe on a terminal. */
void spec_write(json_t *spec, FILE *file);
