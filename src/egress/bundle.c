#include "egress/bundle.h"

#include <arpa/inet.h>
#include <openssl/pem.h>
#include <openssl/sha.h>
#include <sys/stat.h>

#include "base/file.h"
#include "config/dirs.h"
#include "sandbox/egress.h"
#include "sandbox/trust.h"

/* Java's JKS format. Its checksum is keyed by the password that every JDK's own store has. */
#define JKS_MAGIC 0xfeedfeed
#define JKS_VERSION 2
#define JKS_TRUSTED_CERTIFICATE 2
#define JKS_PASSWORD "changeit"
#define JKS_SALT "Mighty Aphrodite"

int bundle_publish(const char *path, const void *data, size_t size, bool is_public,
		   struct error *err)
{
	int result = file_replace(path, data, size, err);

	return result == 0 && is_public && chmod(path, 0644) < 0
		       ? error_errno(err, "cannot write %s", path)
		       : result;
}

static void add_number(struct buffer *store, uint32_t number)
{
	buffer_add(store, &(uint32_t){ htonl(number) }, sizeof(number));
}

static void add_text(struct buffer *store, const char *text)
{
	buffer_add(store, &(uint16_t){ htons((uint16_t)strlen(text)) }, sizeof(uint16_t));
	buffer_add_string(store, text);
}

static void add_entry(struct buffer *entries, uint32_t number, const unsigned char *der, long size)
{
	cleanup_free char *alias = xprintf("certificate-%u", number);

	add_number(entries, JKS_TRUSTED_CERTIFICATE);
	add_text(entries, alias);
	buffer_add(entries, &(uint64_t){ 0 }, sizeof(uint64_t));
	add_text(entries, "X.509");
	add_number(entries, (uint32_t)size);
	buffer_add(entries, der, (size_t)size);
}

static int write_java_store(const struct buffer *entries, uint32_t count, struct error *err)
{
	cleanup_free char *path = state_path(TRUST_JAVA);
	cleanup_buffer struct buffer keyed = { 0 };
	unsigned char checksum[SHA_DIGEST_LENGTH];
	size_t start;

	for (const char *letter = JKS_PASSWORD; *letter != '\0'; letter++)
		buffer_add(&keyed, (char[]){ 0, *letter }, 2);
	buffer_add_string(&keyed, JKS_SALT);
	start = keyed.size;
	add_number(&keyed, JKS_MAGIC);
	add_number(&keyed, JKS_VERSION);
	add_number(&keyed, count);
	buffer_add(&keyed, entries->data, entries->size);
	buffer_add(&keyed, SHA1((unsigned char *)keyed.data, keyed.size, checksum),
		   sizeof(checksum));
	return bundle_publish(path, keyed.data + start, keyed.size - start, true, err);
}

/* Only certificates are taken, since a file that a variable names may hold a key as well. */
static void add_file(const char *path, BIO *pem, struct buffer *entries, uint32_t *count)
{
	BIO *file = BIO_new_file(path, "re");
	unsigned char *der;
	char *kind, *header;
	long size;

	while (file != NULL && PEM_read_bio(file, &kind, &header, &der, &size) == 1) {
		if (streq(kind, PEM_STRING_X509)) {
			PEM_write_bio(pem, kind, "", der, size);
			add_entry(entries, (*count)++, der, size);
		}
		OPENSSL_free(kind);
		OPENSSL_free(header);
		OPENSSL_free(der);
	}
	BIO_free(file);
}

int bundle_write(struct error *err)
{
	cleanup_free char *path = state_path(TRUST_BUNDLE);
	cleanup_strlist struct strlist sources = { 0 };
	cleanup_buffer struct buffer entries = { 0 };
	BIO *pem = BIO_new(BIO_s_mem());
	uint32_t count = 0;
	char *text;
	long size;
	int result;

	trust_sources(&sources);
	strlist_take(&sources, state_path(TRUST_OWN));
	strlist_foreach(source, &sources)
		add_file(*source, pem, &entries, &count);
	size = BIO_get_mem_data(pem, &text);
	result = bundle_publish(path, text, (size_t)size, true, err);
	BIO_free(pem);
	return result < 0 ? result : write_java_store(&entries, count, err);
}
