/*
 * What is stored about a sandbox. Each has a directory, sandboxes/NAME in lower case, which
 * appears and disappears by one rename.
 */
#pragma once

#include <jansson.h>

#include "base/error.h"
#include "base/strlist.h"
#include "policy/port.h"
#include "sandbox/engine.h"

#define cleanup_sandbox __attribute__((cleanup(sandbox_free)))
#define SANDBOX_HOME "/home/agent"
/* Where a sandbox without a workspace works. */
#define SANDBOX_OWN_WORKDIR SANDBOX_HOME "/workspace"
/* Where a shared installation of its agent is. */
#define SANDBOX_AGENT_DIR "/opt/sbx-agent"
/* The one user and group inside. */
#define AGENT_ID 1000

struct workspace {
	char *source; /* On the host, free of links. */
	char *target;
	bool read_only;
	char *alias; /* The path through links by which the user named it, or NULL. */
};

/* How the first workspace is given. All but the first make it private. */
enum strategy {
	STRATEGY_NONE,
	STRATEGY_CLONE,
	STRATEGY_WORKTREE,
	STRATEGY_COW,
	STRATEGY_COPY,
	STRATEGY_AUTO, /* Only ever asked for. */
	STRATEGY_COUNT,
};

#define STRATEGY_CHOICES "none, clone, worktree, cow, copy or auto"

extern const char *const strategy_names[STRATEGY_COUNT];
/* STRATEGY_COUNT for an unknown name. */
enum strategy strategy_named(const char *name);

/* 0 is no limit. */
struct limits {
	uint64_t memory;
	double cpus;
	unsigned pids;
};

struct sandbox {
	char *name;
	char *id;
	char *agent;
	char *created_at;
	char *workdir;     /* Where shells start. */
	char *template_id; /* Its id, or NULL for the host's tools alone. */
	char *agent_files; /* The id of the template that holds its agent, or NULL. */
	struct workspace *workspaces;
	size_t workspace_count;
	struct port *ports;
	size_t port_count;
	struct strlist hidden;     /* Patterns. */
	struct strlist env;        /* NAME=VALUE */
	struct strlist git_config; /* KEY=VALUE */
	struct strlist
		host_path; /* The creator's PATH, which picks among versions of a toolchain. */
	struct strlist entrypoint; /* What `run` starts. Empty for a shell. */
	struct strlist startup;    /* Shell commands, for every start. */
	struct strlist made_with;  /* FLAG=VALUE, so that the same `run` line attaches again. */
	struct strlist protected;  /* Host paths that it can neither change nor rename. */
	enum strategy strategy;
	char *copy_dir; /* Where a private workspace is kept, or NULL. */
	char *runner;   /* The process_identity() of the `run --rm` that will remove it, or NULL. */
	struct limits limits;
	struct engine engine;
	bool writable_git;
	bool ssh_agent;
	bool strict;
	bool temporary; /* Made by `run --rm`, so no other `run` attaches to it. */
};

/* A file in the sandbox's directory, allocated. `name` has passed name_check(). */
char *sandbox_path(const char *name, const char *file);
/* Checks the name too. The error for a missing sandbox, ENOENT, says how to create it. */
int sandbox_load(const char *name, struct sandbox *sandbox, struct error *err);
int sandbox_not_found(const char *name, struct error *err);
/* Writes the record into a new `dir`; for NULL, back under the lock that it was loaded with. */
int sandbox_save(const struct sandbox *sandbox, const char *dir, struct error *err);
void sandbox_free(struct sandbox *sandbox);

/* Adds the host directories that it can write. */
void sandbox_writable_dirs(const struct sandbox *sandbox, struct strlist *dirs);
/* Those of every sandbox, and where we keep their files, since their links can lead there. */
void sandboxes_writable_dirs(struct strlist *dirs);

void sandbox_add_workspace(struct sandbox *sandbox, const char *source, const char *target,
			   bool read_only);
void sandbox_remove_workspace(struct sandbox *sandbox, size_t index);
void sandbox_add_port(struct sandbox *sandbox, const struct port *port);
void sandbox_remove_port(struct sandbox *sandbox, size_t index);

/* These are stored, and shown to users, in the same form. */
json_t *sandbox_mounts_to_json(const struct sandbox *sandbox);
json_t *sandbox_port_to_json(const struct port *port);
json_t *sandbox_ports_to_json(const struct sandbox *sandbox);
json_t *sandbox_limits_to_json(const struct limits *limits);
