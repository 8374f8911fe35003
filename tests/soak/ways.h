/* The ways to an echo inside a sandbox. Each call ends the process, with a message, if it fails. */
#pragma once

#include <err.h>
#include <stdbool.h>
#include <stddef.h>

#define ECHO_PORT 7007
#define CHECK(condition) ((condition) ? (void)0 : err(1, "%s:%d", __FILE__, __LINE__))

/* Every echo sends one byte of its own when it is ready. */
struct target {
	const char *state_dir, *ssh_config, *sandbox;
	const char *command; /* NULL for a forward to ECHO_PORT. */
	bool by_lane, has_terminal, on_stderr;
};

/* A process has one connection, so a way keeps it in variables of its own. */
struct way {
	void (*open)(const struct target *target);
	/* Returns how many bytes went, which is 0 only without `wait`. */
	size_t (*put)(const char *data, size_t size, bool wait);
	/* Waits. Returns 0 at the end. */
	size_t (*get)(char *data, size_t size);
	void (*end_input)(void);
	/* Returns the exit status. */
	int (*close)(void);
};

/* libssh; our own client of the fast lane; and OpenSSH's ssh, on either lane. */
extern const struct way way_libssh, way_mux, way_stock;

/* Comes before the first fork. */
void way_libssh_warm_up(void);

/* Marks a point from which the client may be killed. */
void step(void);
int connect_to(const char *path);
