/* Apart, so that the fuzzer can go on where a program exits. */
#include <stdio.h>
#include <unistd.h>

#include "trunk/trunk.h"

noreturn void trunk_fail(const char *reason)
{
	dprintf(STDERR_FILENO, "a sandbox's stream has ended: %s\n", reason);
	exit(1);
}
