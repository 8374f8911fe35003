/*
 * sbx-wait PROGRAM ARGUMENT...: runs the program each time that a sandbox's sockets have work, and
 * ends with the sandbox. It is static and does nothing else, since every sandbox has one.
 */
#include <poll.h>
#include <stdio.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "sandbox/egress.h"

int main(int argc, char **argv)
{
	/* Keeps a program that fails at once from being run in a tight loop. */
	static const struct timespec pause_after_failure = { .tv_nsec = 100000000 };
	struct pollfd watched[] = { { EGRESS_FD_INIT, POLLIN, 0 },
				    { EGRESS_FD_TCP, POLLIN, 0 },
				    { EGRESS_FD_DNS, POLLIN, 0 } };

	if (argc < 2) {
		fputs("sbx-wait is run by sbx-launch\n", stderr);
		return 2;
	}
	while (poll(watched, sizeof(watched) / sizeof(watched[0]), -1) > 0 &&
	       watched[0].revents == 0) {
		pid_t child = fork();
		int status = 1;

		if (child == 0) {
			execv(argv[1], argv + 1);
			_exit(127);
		}
		if (child < 0 || waitpid(child, &status, 0) < 0 || status != 0)
			nanosleep(&pause_after_failure, NULL);
	}
	return 0;
}
