#include "server/host_key.h"

#include <config.h>
#include <pthread.h>
#include <sodium.h>

#include "base/file.h"
#include "config/dirs.h"
#include "config/log.h"

/*
 * OpenSSH tells a server that nobody reads a command's output any more, as in `ssh H yes | head`,
 * only if the server's name starts like this. Libraries also take it to mean OpenSSH's SFTP.
 */
#define SOFTWARE_NAME "OpenSSH_compatible_sbx_" PACKAGE_VERSION

static struct host_key {
	const char *file;
	enum ssh_keytypes_e type;
	struct buffer text;
} keys[] = {
	{ "host_key", SSH_KEYTYPE_ED25519 },
	{ "host_key_ecdsa", SSH_KEYTYPE_ECDSA_P256 },
};

static struct buffer public_text;
static ssh_bind binding;

static ssh_key parse(const struct host_key *key)
{
	ssh_key parsed = NULL;

	ssh_pki_import_privkey_base64(buffer_string(&key->text), "", NULL, NULL, &parsed);
	return parsed;
}

static void wipe(struct host_key *key)
{
	if (key->text.data != NULL)
		sodium_memzero(key->text.data, key->text.size);
	buffer_clear(&key->text);
}

static int make_key(enum ssh_keytypes_e type, ssh_key *made)
{
#if LIBSSH_VERSION_INT >= SSH_VERSION_INT(0, 12, 0)
	return ssh_pki_generate_key(type, NULL, made);
#else
	return ssh_pki_generate(type, 0, made);
#endif
}

static int generate(struct host_key *key, const char *path, ssh_key *made, struct error *err)
{
	char *text = NULL;

	wipe(key);
	ssh_key_free(*made);
	*made = NULL;
	if (make_key(key->type, made) != SSH_OK ||
	    ssh_pki_export_privkey_base64(*made, NULL, NULL, NULL, &text) != SSH_OK)
		return error_set(err, EIO, "cannot generate a host key");
	buffer_add_string(&key->text, text);
	sodium_memzero(text, strlen(text));
	ssh_string_free_char(text);
	log_line("made a new %s", key->file);
	return file_replace(path, key->text.data, key->text.size, err);
}

static int load(struct host_key *key, struct error *err)
{
	cleanup_free char *path = state_path("%s", key->file);
	int result = file_read_optional(path, 64 * KIB, &key->text, err);
	ssh_key parsed = result == 0 ? parse(key) : NULL;
	char *base64 = NULL;

	if (result == 0 && ssh_key_type(parsed) != key->type)
		result = generate(key, path, &parsed, err);
	if (result == 0 && ssh_pki_export_pubkey_base64(parsed, &base64) != SSH_OK)
		result = error_set(err, EIO, "cannot read the host key in %s", path);
	if (result == 0)
		buffer_printf(&public_text, "%s%s %s", public_text.size > 0 ? "," : "",
			      ssh_key_type_to_char(key->type), base64);
	ssh_string_free_char(base64);
	wipe(key);
	if (result == 0 && ssh_bind_options_set(binding, SSH_BIND_OPTIONS_IMPORT_KEY, parsed) == 0)
		return 0;
	ssh_key_free(parsed);
	return result < 0 ? result : error_set(err, EIO, "cannot use the host key in %s", path);
}

int host_keys_load(struct error *err)
{
	static const bool no = false;
	int result = 0;

	binding = ssh_bind_new();
	if (binding == NULL ||
	    ssh_bind_options_set(binding, SSH_BIND_OPTIONS_PROCESS_CONFIG, &no) < 0 ||
	    ssh_bind_options_set(binding, SSH_BIND_OPTIONS_BANNER, SOFTWARE_NAME) < 0)
		return error_set(err, EIO, "cannot set up the SSH server");
	for (size_t i = 0; i < ARRAY_SIZE(keys) && result == 0; i++)
		result = load(&keys[i], err);
	return result;
}

int host_keys_accept(ssh_session ssh, int fd)
{
	static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
	int result;

	pthread_mutex_lock(&mutex);
	result = ssh_bind_accept_fd(binding, ssh, fd);
	pthread_mutex_unlock(&mutex);
	return result;
}

const char *host_keys_public(void)
{
	return public_text.data;
}

void host_keys_unload(void)
{
	ssh_bind_free(binding);
	buffer_clear(&public_text);
}
