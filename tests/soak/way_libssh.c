/* SSH with libssh. It asks the daemon for the connection as the proxy does, which saves a program.
 */
#include <libssh/libssh.h>
#include <limits.h>
#include <openssl/evp.h>
#include <openssl/kdf.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>
#include <sys/socket.h>
#include <unistd.h>

#include "ways.h"

#define CHECK_SSH(condition)                                                                       \
	((condition) ? (void)0 : errx(1, "%s:%d: %s", __FILE__, __LINE__, ssh_get_error(ssh)))
#define CONTROL_SSH 3
#define CONTROL_FIELD_NAME 1

static ssh_session ssh;
static ssh_channel channel;
static const struct target *target;

static int ask_daemon(void)
{
	uint32_t length = (uint32_t)strlen(target->sandbox) + 1;
	uint32_t head[] = { 8 + length, 0, CONTROL_SSH, CONTROL_FIELD_NAME, length };
	char text[PATH_MAX];
	int fd;

	snprintf(text, sizeof(text), "%s/sbxd.sock", target->state_dir);
	fd = connect_to(text);
	CHECK(write(fd, head, sizeof(head)) == sizeof(head));
	step();
	CHECK(write(fd, target->sandbox, length) == length);
	step();
	CHECK(recv(fd, head, 12, MSG_WAITALL) == 12 && head[0] < sizeof(text) &&
	      recv(fd, text, head[0], MSG_WAITALL) == head[0]);
	if (head[2] == 0)
		errx(1, "refused: %s", text + 8);
	return fd;
}

static void open_way(const struct target *wanted)
{
	int fd;

	target = wanted;
	fd = ask_daemon();
	ssh = ssh_new();
	ssh_options_set(ssh, SSH_OPTIONS_FD, &fd);
	ssh_options_set(ssh, SSH_OPTIONS_HOST, target->sandbox);
	ssh_options_set(ssh, SSH_OPTIONS_USER, "agent");
	ssh_options_set(ssh, SSH_OPTIONS_SSH_DIR, "/nonexistent");
	ssh_options_set(ssh, SSH_OPTIONS_GLOBAL_KNOWNHOSTS, "/nonexistent");
	ssh_options_set(ssh, SSH_OPTIONS_PROCESS_CONFIG, &(bool){ false });
	ssh_options_set(ssh, SSH_OPTIONS_TIMEOUT, &(long){ 3600 });
	ssh_options_set(ssh, SSH_OPTIONS_HOSTKEYS, "ecdsa-sha2-nistp256");
	ssh_options_set(ssh, SSH_OPTIONS_KEY_EXCHANGE, "ecdh-sha2-nistp256");
	ssh_options_set(ssh, SSH_OPTIONS_CIPHERS_C_S, "aes128-gcm@openssh.com");
	ssh_options_set(ssh, SSH_OPTIONS_CIPHERS_S_C, "aes128-gcm@openssh.com");
	step();
	CHECK_SSH(ssh_connect(ssh) == SSH_OK);
	step();
	CHECK_SSH(ssh_userauth_none(ssh, NULL) == SSH_AUTH_SUCCESS);
	channel = ssh_channel_new(ssh);
	step();
	if (target->command == NULL) {
		CHECK_SSH(ssh_channel_open_forward(channel, "localhost", ECHO_PORT, "localhost",
						   1) == SSH_OK);
		return;
	}
	CHECK_SSH(ssh_channel_open_session(channel) == SSH_OK);
	CHECK_SSH(!target->has_terminal || ssh_channel_request_pty(channel) == SSH_OK);
	step();
	CHECK_SSH(ssh_channel_request_exec(channel, target->command) == SSH_OK);
}

static size_t put(const char *data, size_t size, bool wait)
{
	size_t room = MAX(ssh_channel_window_size(channel), wait ? 1 : 0);
	int sent = room > 0 ? ssh_channel_write(channel, data, (uint32_t)MIN(size, room)) : 0;

	CHECK_SSH(sent >= 0);
	return (size_t)sent;
}

static size_t get(char *data, size_t size)
{
	int got = ssh_channel_read(channel, data, (uint32_t)size, target->on_stderr);

	/* Once the server has closed, libssh reports the end as an error. */
	CHECK_SSH(got >= 0 || ssh_channel_is_eof(channel));
	return (size_t)MAX(got, 0);
}

/* Fails if the server has closed first, as it may for a terminal. */
static void end_input(void)
{
	ssh_channel_send_eof(channel);
}

static int close_way(void)
{
	/* Its successor is not in libssh 0.10. */
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"
	int status = target->command != NULL ? ssh_channel_get_exit_status(channel) : 0;

	step();
	ssh_disconnect(ssh);
	return status;
}

const struct way way_libssh = { open_way, put, get, end_input, close_way };

/* OpenSSL sets itself up at first use, which costs more than a connection does. */
void way_libssh_warm_up(void)
{
	ssh_key key = NULL;

	CHECK(ssh_pki_generate(SSH_KEYTYPE_ECDSA_P256, 0, &key) == SSH_OK);
	ssh_key_free(key);
	EVP_CIPHER_free(EVP_CIPHER_fetch(NULL, "AES-128-GCM", NULL));
	EVP_MD_free(EVP_MD_fetch(NULL, "SHA256", NULL));
	EVP_SIGNATURE_free(EVP_SIGNATURE_fetch(NULL, "ECDSA", NULL));
	EVP_KEYMGMT_free(EVP_KEYMGMT_fetch(NULL, "EC", NULL));
	EVP_KDF_free(EVP_KDF_fetch(NULL, "SSHKDF", NULL));
}
