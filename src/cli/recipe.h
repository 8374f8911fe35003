/* What `create` and `run` share: from flags and settings to a new, running sandbox. */
#pragma once

#include "cli/kits.h"
#include "cli/variables.h"
#include "sandbox/record.h"

#define RECIPE_MIN_MEMORY (16 * MIB)

/* These fix what a sandbox is, so `run` refuses them for one that exists. */
#define FLAGS_FIXED                                                                                \
	{ "template", 't', "TEMPLATE",                                                             \
	  .help = "Start from a template, directory, tar archive or image" },                      \
		{ "pull", .value = "WHEN",                                                         \
		  .help = "Fetch an image: missing (default), always or never" },                  \
		{ "engine", .value = "ENGINE", .help = "Run the image in podman or docker" },      \
		{ "runtime", .value = "RUNTIME",                                                   \
		  .help = "The engine's runtime, or the cloud's runtime class" },                  \
		{ "network", .value = "NETWORK",                                                   \
		  .help = "With --cloud: proxy (default), or cluster, which has no policy" },      \
		{ "memory", 'm', "SIZE", .help = "Limit memory, as in 512m or 4g" },               \
		{ "cpus", .value = "COUNT", .help = "Limit CPU time, as in 2 or 0.5" },            \
		{ "pids", .value = "COUNT",                                                        \
		  .help = "Limit processes and threads (default: 8192)" },                         \
		{ "hide", .value = "GLOB",                                                         \
		  .help = "Show the workspaces' files that match as empty" },                      \
		{ "kit", .value = "KIT",                                                           \
		  .help = "Add a kit: a directory, or git+URL[#ref=REF&dir=DIR]" },                \
		{ "kit-arg", .value = "NAME=VALUE", .help = "Set a kit's argument" },              \
		{ "kit-args-file", .value = "FILE", .help = "Read kits' arguments, one a line" },  \
		{ "skills", .value = "MODE",                                                       \
		  .help = "readonly lends your agent's rules and skills; off (default)" },         \
		{ "allow-network", .value = "RESOURCE", .help = "Let this sandbox reach a host" }, \
		{ "deny-network", .value = "RESOURCE", .help = "Keep this sandbox from a host" },  \
		{ "clone", .help = "Work in a private clone; the same as --strategy clone" },      \
		{ "strategy", .value = "STRATEGY",                                                 \
		  .help = "none (default), clone, worktree, cow, copy or auto" },                  \
		{ "ref", .value = "REF",                                                           \
		  .help = "What a clone or worktree checks out (default: HEAD)" },                 \
		{ "writable-git",                                                                  \
		  .help = "Let a direct mount's git config and hooks be changed" },                \
		{ "ssh-agent", .help = "Lend your SSH agent, and git's SSH signing settings" },    \
	{                                                                                          \
		"strict", .help = "Add Landlock and a tighter filter; no sudo, namespaces or "     \
				  "debuggers"                                                      \
	}

#define FLAGS_RECIPE                                                                               \
	{ "name", .value = "NAME", .help = "The sandbox's name (default: AGENT-FOLDER)" },         \
		FLAGS_VARIABLES,                                                                   \
		{ "publish", 'p', "SPEC",                                                          \
		  .help = "Publish a port: [[HOST_IP:]HOST_PORT:]SANDBOX_PORT" },                  \
		FLAGS_FIXED, { "no-progress", .help = "Print no progress or hints" },              \
		{ "branch",                                                                        \
		  .refusal =                                                                       \
			  "use --clone, with --ref BRANCH or with git switch -c BRANCH inside" },  \
		{ "mount", .refusal = "add PATH:TARGET after the workspace" },                     \
		FLAG_FORCE("Approve kits without being asked"),                                    \
		{ "static-mcp", .refusal = "there is no MCP gateway" },                            \
		{ "profile", .refusal = "there are no profiles" },                                 \
	{                                                                                          \
		"gpu", .refusal = "sandboxes have no devices"                                      \
	}

/* Fills in the agent, the mounts that `specs` give, and the working directory. */
int recipe_begin(const char *agent, char *const *specs, size_t spec_count, struct sandbox *sandbox,
		 struct error *err);
bool recipe_is_for(const struct sandbox *sandbox, const char *folder);
/* AGENT-FOLDER, stepping round another folder's sandbox but not round this folder's own. */
char *recipe_default_name(const struct sandbox *sandbox);
/* Adds the rest to a sandbox that has its name, and creates it. A failure leaves nothing. */
int recipe_create(const struct args *args, struct sandbox *sandbox, struct error *err);
/* Runs once the record and its rules are stored, before anything starts in the sandbox. */
typedef int recipe_hook(const struct sandbox *sandbox, void *context, struct error *err);
/* The same, with kits that have been approved. `prepare` may be NULL. */
int recipe_create_with(const struct args *args, const struct kits *kits, struct sandbox *sandbox,
		       recipe_hook *prepare, void *context, struct error *err);

/* Adds FLAG=VALUE for each of FLAGS_FIXED that was given. */
void recipe_fixed_flags(const struct args *args, struct strlist *given);

/* Adds a mount from PATH[:TARGET][:ro]. */
int recipe_add_mount(struct sandbox *sandbox, const char *text, struct error *err);
/* The same from its parts. `target` may be NULL. */
int recipe_add_path(struct sandbox *sandbox, const char *typed, const char *target, bool read_only,
		    struct error *err);
