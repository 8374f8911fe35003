#include "cli/cp.h"

#include <poll.h>
#include <signal.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/pack.h"
#include "base/path.h"
#include "base/text.h"
#include "base/tree.h"
#include "cli/attach.h"
#include "cli/command.h"
#include "control/client.h"
#include "policy/name.h"
#include "sandbox/events.h"
#include "sandbox/host_path.h"
#include "sandbox/record.h"

#define EXIT_TIMEOUT_MS 60000

struct place {
	char *sandbox; /* NULL for the host. */
	const char *path;
};

/* The host's end: an entry of a directory that was opened through no link. */
struct host_end {
	int parent;
	char *name;
};

static struct place parse_place(const char *text)
{
	size_t length = strcspn(text, ":");
	struct place place = { xstrndup(text, length), text + length + (text[length] == ':') };
	struct error ignored;

	if (text[length] == ':' && name_check(place.sandbox, &ignored) == 0)
		return place;
	free(place.sandbox);
	return (struct place){ NULL, text };
}

/* What a copy is called inside a directory. "DIR/." copies the contents. */
static char *name_of_copy(const char *path)
{
	cleanup_strlist struct strlist parts = { 0 };

	strlist_split(&parts, path, "/");
	return xstrdup(parts.count == 0 || streq(parts.items[parts.count - 1], "..")
			       ? "."
			       : parts.items[parts.count - 1]);
}

static int open_source(const char *path, bool follow, struct host_end *end, struct error *err)
{
	cleanup_free char *resolved = NULL;
	cleanup_free char *parent = NULL;
	struct stat status;
	int result = host_path_resolve(path, follow, &resolved, err);

	if (result < 0)
		return result;
	if (text_ends_with(path, "/") && lstat(resolved, &status) == 0 && S_ISLNK(status.st_mode))
		return error_remedy(err, error_set(err, ELOOP, "%s is a symbolic link", path),
				    "pass -L to copy what it leads to");
	parent = path_parent(resolved);
	end->parent = tree_open_host(parent, O_PATH);
	end->name = name_of_copy(resolved);
	if (end->parent < 0 || faccessat(end->parent, end->name, F_OK, AT_SYMLINK_NOFOLLOW) < 0)
		return error_errno(err, "cannot read %s", path);
	return 0;
}

/*
 * An earlier copy may have left a link at this name, so one is refused, even before a final slash.
 * A link earlier in the path is followed, unless it leads out of an existing sandbox's mount.
 */
static int open_destination(const char *path, const char *copy_name, struct host_end *end,
			    struct error *err)
{
	bool is_directory = text_ends_with(path, "/");
	cleanup_free char *resolved = NULL;
	cleanup_free char *parent = NULL;
	int result = host_path_resolve(path, false, &resolved, err);

	if (result < 0)
		return result;
	end->parent = tree_open_host(resolved, O_PATH | O_DIRECTORY);
	end->name = xstrdup(end->parent >= 0 ? copy_name : path_last(resolved));
	if (end->parent < 0 && errno == ELOOP)
		return error_remedy(err, error_set(err, ELOOP, "%s is a symbolic link", path),
				    "name what it leads to");
	parent = path_parent(resolved);
	if (end->parent < 0 && !is_directory)
		end->parent = tree_open_host(parent, O_PATH | O_DIRECTORY);
	return end->parent < 0 ? error_errno(err, "cannot copy to %s", path) : 0;
}

/* When both ends fail, the stream broke because of the other one. */
static int conclude(struct wire *init, int error_fd, int ours, struct error *err)
{
	char said[512] = "";
	struct error theirs;
	int status;

	if (ours < 0 && ours != -EPIPE && ours != -EBADMSG)
		return ours;
	status = attach_wait(init, EXIT_TIMEOUT_MS, &theirs);
	if (status < 0)
		*err = theirs;
	if (status <= 0)
		return status < 0 ? status : ours;
	if (fd_wait(error_fd, POLLIN, 0) == 0 || read(error_fd, said, sizeof(said) - 1) <= 0)
		return ours < 0 ? ours
				: error_set(err, EIO,
					    "the copy failed in the sandbox, with status %d",
					    status);
	return error_set(err, EIO, "in the sandbox: %s", said);
}

static int transfer(const char *name, const struct spawn_request *spawn, const struct host_end *end,
		    bool inward, struct error *err)
{
	cleanup_wire struct wire init = WIRE_CLOSED;
	cleanup_close int lease = -1;
	struct streams streams;
	int result;

	if ((result = control_attach(name, &init, &lease, err)) < 0 ||
	    (result = attach_start(&init, spawn, &streams, err)) < 0)
		return result;
	signal(SIGPIPE, SIG_IGN);
	result = inward ? pack(end->parent, end->name, NULL, NULL, streams.input, err)
			: unpack(streams.output, end->parent, end->name, err);
	close_fd(&streams.input);
	close_fd(&streams.output);
	result = conclude(&init, streams.error, result, err);
	close_fd(&streams.error);
	return result;
}

static int copy(const struct place *from, const struct place *to, bool follow, struct error *err)
{
	bool inward = to->sandbox != NULL;
	const struct place *inside = inward ? to : from;
	cleanup_free char *copy_name = name_of_copy(from->path);
	cleanup_free char *name = text_lower(inside->sandbox);
	struct spawn_request spawn = { .program = INIT_RUN_ARGV, .directory = "." };
	struct host_end end = { .parent = -1 };
	int result = inward ? open_source(from->path, follow, &end, err)
			    : open_destination(to->path, copy_name, &end, err);

	strlist_add(&spawn.arguments, INIT_COPY);
	strlist_add(&spawn.arguments, inward ? "receive" : follow ? "follow" : "send");
	strlist_add(&spawn.arguments, inside->path[0] != '\0' ? inside->path : ".");
	if (inward)
		strlist_add(&spawn.arguments, copy_name);
	if (result == 0 && (result = transfer(name, &spawn, &end, inward, err)) == 0)
		event_record(&(struct event_source){ name, event_new_connection() }, "transfer",
			     "sbx cp %s %s", inward ? "to" : "from", inside->path);
	spawn_request_free(&spawn);
	close_fd(&end.parent);
	free(end.name);
	return result;
}

int cp_copy(const char *from, const char *to, struct error *err)
{
	struct place source = parse_place(from), target = parse_place(to);
	int result = copy(&source, &target, false, err);

	free(source.sandbox);
	free(target.sandbox);
	return result;
}

static int run(const struct args *args, struct error *err)
{
	struct place from = parse_place(args->operands.items[0]),
		     to = parse_place(args->operands.items[1]);
	int result;

	if ((from.sandbox != NULL) == (to.sandbox != NULL) ||
	    (from.sandbox != NULL ? to : from).path[0] == '\0') {
		error_set(err, EINVAL,
			  "exactly one side must be NAME:PATH, and the other a path on the host");
		result = args_misuse(args->command, err);
	} else {
		result = copy(&from, &to, args_has(args, "follow-link"), err);
	}
	free(from.sandbox);
	free(to.sandbox);
	return result;
}

const struct command cmd_cp = {
	.name = "cp",
	.usage = "[-L] (NAME:PATH HOST_PATH | HOST_PATH NAME:PATH)",
	.summary = "Copy files into or out of a sandbox",
	.details = "The copy lands inside a destination that is a directory, and otherwise becomes "
		   "it.\nA relative PATH is in the workspace. Links are copied as links, and a "
		   "destination on the host that is one is refused.",
	.example = "sbx cp demo:/home/agent/report.txt .",
	.flags =
		(const struct flag[]){ { "follow-link", 'L',
					 .help = "If the source is a link, copy what it leads to" },
				       { 0 } },
	.min_operands = 2,
	.max_operands = 2,
	.takes_sandbox = true,
	.run = run,
};
