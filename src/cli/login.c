#include <stdio.h>

#include "cli/output.h"
#include "config/dirs.h"
#include "config/login.h"
#include "control/daemon.h"
#include "control/protocol.h"

static int run_login(const struct args *args, struct error *err)
{
	int result;

	(void)args;
	if ((result = dirs_prepare_state(err)) < 0 || (result = login_set(true, err)) < 0)
		return result;
	puts("Signed in");
	return 0;
}

static int run_logout(const struct args *args, struct error *err)
{
	int result;

	if ((result = output_confirm(args, "End every SSH connection, and refuse new ones?", err)) <
		    0 ||
	    (result = dirs_prepare_state(err)) < 0 || (result = login_set(false, err)) < 0)
		return result;
	daemon_signal_all(DAEMON_SIGNAL_LOGOUT);
	puts("Signed out");
	return 0;
}

const struct command cmd_login = {
	.name = "login",
	.usage = "",
	.summary = "Let SSH reach the sandboxes again",
	.details = "There is no account, and a new installation is signed in.",
	.example = "sbx login",
	.flags =
		(const struct flag[]){
			{ "username", .refusal = "there is no account; run sbx login alone" },
			{ "password-stdin", .refusal = "there is no account; run sbx login alone" },
			{ 0 },
		},
	.run = run_login,
};

const struct command cmd_logout = {
	.name = "logout",
	.usage = "[--force]",
	.summary = "End every SSH connection, and refuse new ones until sbx login",
	.details = "Sandboxes keep running.",
	.example = "sbx logout --force",
	.flags = (const struct flag[]){ FLAG_FORCE("Do not ask"), FLAG_OLD_FORCE("yes"), { 0 } },
	.run = run_logout,
};
