#include "egress/authority.h"

#include <openssl/pem.h>
#include <openssl/x509v3.h>
#include <pthread.h>
#include <uthash.h>

#include "base/file.h"
#include "base/lock.h"
#include "config/dirs.h"
#include "egress/bundle.h"
#include "policy/ip.h"
#include "sandbox/egress.h"
#include "sandbox/trust.h"

/* The key and the certificate, in one file so that they always belong together. */
#define AUTHORITY_FILE "trust/authority.pem"
#define DAY_S 86400L
#define MAX_ISSUED 4096
#define LOCK_TIMEOUT_MS 10000

struct identity {
	EVP_PKEY *key;
	X509 *certificate;
};

struct issued {
	char *host;
	X509 *certificate;
	UT_hash_handle hh;
};

static bool add_extension(X509 *certificate, X509 *issuer, int type, const char *value)
{
	X509_EXTENSION *extension;
	X509V3_CTX context;
	bool added;

	X509V3_set_ctx(&context, issuer, certificate, NULL, NULL, 0);
	extension = X509V3_EXT_conf_nid(NULL, &context, type, value);
	added = extension != NULL && X509_add_ext(certificate, extension, -1) == 1;
	X509_EXTENSION_free(extension);
	return added;
}

/* Without an issuer, it is that of an authority. NULL on failure. */
static X509 *certify(EVP_PKEY *key, const char *alternative_name, const struct identity *issuer)
{
	const char *name = issuer != NULL ? "sbx proxy" : "sbx sandbox authority";
	X509 *made = X509_new(), *signer = issuer != NULL ? issuer->certificate : made;
	bool ok =
		made != NULL && key != NULL && X509_set_version(made, X509_VERSION_3) &&
		X509_set_pubkey(made, key) &&
		ASN1_INTEGER_set_uint64(X509_get_serialNumber(made),
					(uint64_t)arc4random() << 31 | arc4random()) &&
		X509_gmtime_adj(X509_getm_notBefore(made), -DAY_S) &&
		X509_gmtime_adj(X509_getm_notAfter(made), (issuer != NULL ? 365 : 7300) * DAY_S) &&
		X509_NAME_add_entry_by_txt(X509_get_subject_name(made), "CN", MBSTRING_ASC,
					   (const unsigned char *)name, -1, -1, 0) &&
		X509_set_issuer_name(made, X509_get_subject_name(signer)) &&
		add_extension(made, signer, NID_subject_key_identifier, "hash");

	if (issuer == NULL)
		ok = ok &&
		     add_extension(made, signer, NID_basic_constraints,
				   "critical,CA:TRUE,pathlen:0") &&
		     add_extension(made, signer, NID_key_usage, "critical,keyCertSign");
	else
		ok = ok && add_extension(made, signer, NID_authority_key_identifier, "keyid") &&
		     add_extension(made, signer, NID_subject_alt_name, alternative_name) &&
		     add_extension(made, signer, NID_ext_key_usage, "serverAuth");
	if (ok && X509_sign(made, issuer != NULL ? issuer->key : key, EVP_sha256()) > 0)
		return made;
	X509_free(made);
	return NULL;
}

static int load(struct identity *authority, struct error *err)
{
	cleanup_free char *path = state_path(AUTHORITY_FILE);
	BIO *file = BIO_new_file(path, "re");

	authority->key = file != NULL ? PEM_read_bio_PrivateKey(file, NULL, NULL, "") : NULL;
	authority->certificate =
		authority->key != NULL ? PEM_read_bio_X509(file, NULL, NULL, NULL) : NULL;
	BIO_free(file);
	return authority->certificate != NULL
		       ? 0
		       : error_set(err, ENOENT,
				   "cannot read %s; delete its directory, and restart the sandbox",
				   path);
}

static int save_pem(const char *name, EVP_PKEY *key, X509 *certificate, struct error *err)
{
	cleanup_free char *path = state_path("%s", name);
	BIO *memory = BIO_new(BIO_s_secmem());
	int result = error_set(err, EIO, "cannot make a certificate authority");
	char *text;

	if (certificate != NULL &&
	    (key == NULL || PEM_write_bio_PrivateKey(memory, key, NULL, NULL, 0, NULL, NULL)) &&
	    PEM_write_bio_X509(memory, certificate)) {
		long size = BIO_get_mem_data(memory, &text);

		result = bundle_publish(path, text, (size_t)size, key == NULL, err);
	}
	BIO_free(memory);
	return result;
}

int authority_write_trust(struct error *err)
{
	cleanup_free char *dir = state_path("trust"), *stamp_path = state_path(TRUST_STAMP);
	cleanup_free char *stamp = trust_stamp();
	int result = file_make_dirs(dir, err);
	cleanup_close int lock = result < 0 ? -1 : lock_take(dir, LOCK_TIMEOUT_MS);
	struct identity authority = { 0 };

	if (lock < 0)
		return result < 0 ? result : error_errno(err, "cannot lock %s", dir);
	if (load(&authority, err) < 0) {
		EVP_PKEY_free(authority.key);
		authority.key = EVP_EC_gen("P-256");
		authority.certificate = certify(authority.key, NULL, NULL);
		result = save_pem(AUTHORITY_FILE, authority.key, authority.certificate, err);
	}
	if (result == 0 && (result = save_pem(TRUST_OWN, NULL, authority.certificate, err)) == 0 &&
	    (result = bundle_write(err)) == 0)
		result = file_write(stamp_path, stamp, err);
	EVP_PKEY_free(authority.key);
	X509_free(authority.certificate);
	return result;
}

static X509 *issue(const char *host, EVP_PKEY *key, const struct identity *authority)
{
	static struct issued *all;
	struct in6_addr address;
	cleanup_free char *name = xprintf("%s:%s", ip_parse(host, &address) ? "IP" : "DNS", host);
	struct issued *issued;

	HASH_FIND_STR(all, host, issued);
	if (issued == NULL && HASH_COUNT(all) < MAX_ISSUED) {
		issued = xzalloc(sizeof(*issued));
		issued->host = xstrdup(host);
		issued->certificate = certify(key, name, authority);
		HASH_ADD_KEYPTR(hh, all, issued->host, strlen(host), issued);
	}
	return issued != NULL ? issued->certificate : NULL;
}

int authority_issue(const char *host, X509 **certificate, EVP_PKEY **key, struct error *err)
{
	static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
	static struct identity authority;
	static EVP_PKEY *shared_key;
	int result;

	pthread_mutex_lock(&mutex);
	result = authority.certificate != NULL ? 0 : load(&authority, err);
	*key = shared_key = shared_key != NULL ? shared_key : EVP_EC_gen("P-256");
	if (result == 0 && (*certificate = issue(host, shared_key, &authority)) == NULL)
		result = error_set(err, EIO, "cannot make a certificate for %s", host);
	pthread_mutex_unlock(&mutex);
	return result;
}
