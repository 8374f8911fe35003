/* The throw-away sandbox in which git runs. See workspace/git.h. */
#pragma once

/*
 * `argv` has triples of how, source and target, then "--" and the script's arguments. Returns an
 * exit status, having written any failure to stderr.
 */
int jail_run(char **argv);
