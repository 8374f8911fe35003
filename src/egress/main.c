/*
 * sbx-egress serve NAME: a sandbox's proxy and name server. See sandbox/egress.h.
 * sbx-egress trust: makes our authority if need be, and the certificates that sandboxes trust.
 * sbx-egress seal: seals the secret on stdin.
 *
 * Each sandbox has its own, so what one sends can neither reach another's secrets nor delay SSH.
 */
#include <sodium.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/helper.h"
#include "config/invocation.h"
#include "egress/authority.h"
#include "egress/seal.h"
#include "egress/serve.h"
#include "sandbox/secrets.h"

static int seal_stdin(struct error *err)
{
	struct message done = { .type = MESSAGE_DONE };
	struct buffer text = { 0 };
	int result = file_read_fd(STDIN_FILENO, "the secret", SECRETS_MAX_VALUE, &text, err);
	cleanup_wipe char *plain = buffer_take(&text);
	cleanup_free char *sealed = NULL;

	if (result < 0 || (result = seal_close(plain, &sealed, err)) < 0)
		return helper_finish(result, err);
	message_add_string(&done, SECRETS_FIELD_SEALED, sealed);
	return wire_post(STDOUT_FILENO, done) < 0;
}

int main(int argc, char **argv)
{
	struct error err;

	umask(077);
	if (invocation_accept(&argc, &argv, &err) < 0 || argc < 1 || sodium_init() < 0) {
		fputs("sbx-egress is run by sbx\n", stderr);
		return 2;
	}
	if (argc == 2)
		serve(argv[1]);
	return streq(argv[0], "seal") ? seal_stdin(&err)
				      : helper_finish(authority_write_trust(&err), &err);
}
