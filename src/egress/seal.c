#include "egress/seal.h"

#include <sodium.h>

#include "base/file.h"
#include "base/lock.h"
#include "config/dirs.h"

#define KEY_FILE "secrets.key"
#define VARIANT sodium_base64_VARIANT_ORIGINAL
#define OVERHEAD (crypto_secretbox_NONCEBYTES + crypto_secretbox_MACBYTES)
#define LOCK_TIMEOUT_MS 10000

void seal_wipe(char **plain)
{
	if (*plain != NULL)
		sodium_memzero(*plain, strlen(*plain));
	free(*plain);
	*plain = NULL;
}

static int load_key(unsigned char key[crypto_secretbox_KEYBYTES], bool may_make, struct error *err)
{
	cleanup_free char *path = state_path(KEY_FILE);
	cleanup_close int lock = may_make ? lock_take(dirs_state(), LOCK_TIMEOUT_MS) : -1;
	cleanup_buffer struct buffer stored = { 0 };
	int result = file_read(path, KIB, &stored, err);

	if (result == -ENOENT && lock >= 0) {
		crypto_secretbox_keygen(key);
		return file_replace(path, key, crypto_secretbox_KEYBYTES, err);
	}
	if (result < 0)
		return result;
	if (stored.size != crypto_secretbox_KEYBYTES)
		return error_remedy(err, error_set(err, EBADMSG, "%s is damaged", path),
				    "delete it, and set the secrets again");
	memcpy(key, stored.data, stored.size);
	sodium_memzero(stored.data, stored.size);
	return 0;
}

int seal_close(const char *plain, char **sealed, struct error *err)
{
	size_t size = OVERHEAD + strlen(plain),
	       text_size = sodium_base64_encoded_len(size, VARIANT);
	cleanup_free unsigned char *box = xzalloc(size);
	unsigned char key[crypto_secretbox_KEYBYTES];
	int result = load_key(key, true, err);

	if (result < 0)
		return result;
	randombytes_buf(box, crypto_secretbox_NONCEBYTES);
	crypto_secretbox_easy(box + crypto_secretbox_NONCEBYTES, (const unsigned char *)plain,
			      strlen(plain), box, key);
	sodium_memzero(key, sizeof(key));
	*sealed = sodium_bin2base64(xzalloc(text_size), text_size, box, size, VARIANT);
	return 0;
}

int seal_open(const char *sealed, char **plain, struct error *err)
{
	size_t size = strlen(sealed);
	cleanup_free unsigned char *box = xzalloc(size + 1);
	unsigned char key[crypto_secretbox_KEYBYTES];
	int result = load_key(key, false, err);

	*plain = xzalloc(size + 1);
	if (result == 0 &&
	    (sodium_base642bin(box, size, sealed, size, NULL, &size, NULL, VARIANT) != 0 ||
	     size < OVERHEAD ||
	     crypto_secretbox_open_easy((unsigned char *)*plain, box + crypto_secretbox_NONCEBYTES,
					size - crypto_secretbox_NONCEBYTES, box, key) != 0))
		result = error_set(err, EBADMSG, "it cannot be unsealed; set it again");
	sodium_memzero(key, sizeof(key));
	return result;
}
