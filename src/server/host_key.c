#include "server/host_key.h"

#include <sodium.h>

#include "base/file.h"
#include "config/dirs.h"
#include "config/log.h"

static struct host_key {
	const char *file;
	enum ssh_keytypes_e type;
	struct buffer text;
} keys[] = {
	{ "host_key", SSH_KEYTYPE_ED25519 },
	{ "host_key_ecdsa", SSH_KEYTYPE_ECDSA_P256 },
};

static struct buffer public_text;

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

static int generate(struct host_key *key, const char *path, ssh_key *made, struct error *err)
{
	char *text = NULL;

	wipe(key);
	ssh_key_free(*made);
	*made = NULL;
	if (ssh_pki_generate(key->type, 0, made) != SSH_OK ||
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
	ssh_key_free(parsed);
	return result;
}

int host_keys_load(struct error *err)
{
	int result = 0;

	for (size_t i = 0; i < ARRAY_SIZE(keys) && result == 0; i++)
		result = load(&keys[i], err);
	return result;
}

bool host_keys_install(ssh_bind bind)
{
	for (size_t i = 0; i < ARRAY_SIZE(keys); i++)
		if (ssh_bind_options_set(bind, SSH_BIND_OPTIONS_IMPORT_KEY, parse(&keys[i])) < 0)
			return false;
	return true;
}

const char *host_keys_public(void)
{
	return public_text.data;
}

void host_keys_unload(void)
{
	for (size_t i = 0; i < ARRAY_SIZE(keys); i++)
		wipe(&keys[i]);
	buffer_clear(&public_text);
}
