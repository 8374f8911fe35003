#include "server/host_key.h"

#include <sodium.h>

#include "base/file.h"
#include "config/dirs.h"
#include "config/log.h"

#define HOST_KEY_FILE "host_key"

static struct buffer private_text;
static char *public_text;

ssh_key host_key_copy(void)
{
	ssh_key key = NULL;

	ssh_pki_import_privkey_base64(buffer_string(&private_text), "", NULL, NULL, &key);
	return key;
}

void host_key_unload(void)
{
	if (private_text.data != NULL)
		sodium_memzero(private_text.data, private_text.size);
	buffer_clear(&private_text);
	free(public_text);
	public_text = NULL;
}

static int generate(const char *path, ssh_key *key, struct error *err)
{
	char *text = NULL;

	host_key_unload();
	ssh_key_free(*key);
	*key = NULL;
	if (ssh_pki_generate(SSH_KEYTYPE_ED25519, 0, key) != SSH_OK ||
	    ssh_pki_export_privkey_base64(*key, NULL, NULL, NULL, &text) != SSH_OK)
		return error_set(err, EIO, "cannot generate a host key");
	buffer_add_string(&private_text, text);
	sodium_memzero(text, strlen(text));
	ssh_string_free_char(text);
	log_line("made a new host key");
	return file_replace(path, private_text.data, private_text.size, err);
}

int host_key_load(struct error *err)
{
	cleanup_free char *path = state_path(HOST_KEY_FILE);
	int result = file_read_optional(path, 64 * KIB, &private_text, err);
	ssh_key key = result == 0 ? host_key_copy() : NULL;
	char *base64 = NULL;

	if (result == 0 && ssh_key_type(key) != SSH_KEYTYPE_ED25519)
		result = generate(path, &key, err);
	if (result == 0 && ssh_pki_export_pubkey_base64(key, &base64) != SSH_OK)
		result = error_set(err, EIO, "cannot read the host key in %s", path);
	if (result == 0)
		public_text = xprintf("ssh-ed25519 %s", base64);
	ssh_string_free_char(base64);
	ssh_key_free(key);
	return result;
}

const char *host_key_public(void)
{
	return public_text;
}
