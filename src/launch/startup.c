#include "launch/startup.h"

#include "base/progress.h"
#include "base/socket.h"
#include "base/wire.h"
#include "config/log.h"
#include "sandbox/request.h"
#include "sandbox/secrets.h"

#define STARTUP_LOG "/tmp/sbx-startup.log"
#define WAIT_SECONDS 15

void startup_run(const struct sandbox *sandbox)
{
	cleanup_free char *dir = sandbox_path(sandbox->name, "");
	cleanup_free char *commands = strlist_join(&sandbox->startup, "\n");
	struct spawn_request spawn = { .program = INIT_RUN_ARGV, .directory = "." };
	cleanup_wire struct wire init = WIRE_CLOSED;
	struct message request;
	int64_t deadline = clock_ms() + (int64_t)WAIT_SECONDS * 1000;

	if (sandbox->startup.count == 0)
		return;
	strlist_split(&spawn.arguments, "/bin/sh -ec", " ");
	strlist_take(&spawn.arguments,
		     xprintf("exec </dev/null >" STARTUP_LOG " 2>&1\n%s", commands));
	secrets_prepend_variables(sandbox->name, &spawn.env);
	request = request_spawn(1, &spawn);
	spawn_request_free(&spawn);
	wire_open(&init, socket_connect(dir, INIT_SOCKET), INIT_MAX_REPLY);
	for (int result = wire_send(&init, &request);
	     (result == 0 || result == -ETIMEDOUT) && clock_left(deadline) > 0;) {
		cleanup_message struct message reply = { 0 };

		progress_report("Running the kits' start-up commands");
		result = wire_wait(&init, &reply, 1000);
		if (reply.type == INIT_EXITED && message_number(&reply, INIT_FIELD_STATUS) == 0)
			return;
		if (reply.type == INIT_EXITED)
			break;
	}
	log_line("%s: a start-up command failed, or is still running; see " STARTUP_LOG
		 " in the sandbox",
		 sandbox->name);
}
