/*
 * A client's TLS hello. OpenSSL takes it apart, and we judge its server name and its protocols.
 * An input is a hello, or else a name and protocols, a line each, from which one is made.
 */
#include <openssl/err.h>
#include <strings.h>
#include <sys/socket.h>

#include "base/text.h"
#include "egress/authority.h"
#include "egress/tls.h"
#include "fuzz.h"

#define HOST "api.test"
#define PROTOCOL "http/1.1"

static SSL_CTX *clients;

void fuzz_prepare(void)
{
	struct error err;

	REQUIRE_OK(authority_write_trust(&err), &err);
	REQUIRE((clients = SSL_CTX_new(TLS_client_method())) != NULL);
}

/* Whether the hello got a certificate for the host. */
static bool is_answered(struct cutter cutter)
{
	cleanup_buffer struct buffer reply = { 0 };
	cleanup_close int peer = -1;
	struct side side = { fuzz_short_reads(cutter, &peer) };
	const unsigned char *protocol;
	const char *name;
	struct error err;
	unsigned length;
	bool answered;

	/* No recorded handshake can be completed. */
	REQUIRE(tls_accept(&side, HOST, &err) == -ECONNRESET && ERR_peek_error() == 0);
	fuzz_drain(peer, &reply);
	answered = reply.size > 400 && reply.data[0] == SSL3_RT_HANDSHAKE;
	name = SSL_get_servername(side.tls, TLSEXT_NAMETYPE_host_name);
	SSL_get0_alpn_selected(side.tls, &protocol, &length);
	REQUIRE(!answered || name == NULL || strcasecmp(name, HOST) == 0);
	REQUIRE(length == 0 ||
		(length == strlen(PROTOCOL) && memcmp(protocol, PROTOCOL, length) == 0));
	side_close(&side);
	return answered;
}

/* Returns whether it should be answered. An empty line leaves the name out. */
static bool make_hello(char *text, struct buffer *hello)
{
	const char *name = strsep(&text, "\n");
	cleanup_strlist struct strlist protocols = { 0 };
	cleanup_buffer struct buffer list = { 0 };
	SSL *tls = SSL_new(clients);
	BIO *out = BIO_new(BIO_s_mem());
	char *bytes;
	long size;

	strlist_split(&protocols, text != NULL ? text : "", "\n");
	strlist_foreach(protocol, &protocols)
		buffer_printf(&list, "%c%s", (int)strlen(*protocol), *protocol);
	SSL_set_bio(tls, BIO_new(BIO_s_mem()), out);
	REQUIRE(name[0] == '\0' || SSL_set_tlsext_host_name(tls, name) == 1);
	REQUIRE(SSL_set_alpn_protos(tls, (unsigned char *)list.data, (unsigned)list.size) == 0);
	SSL_connect(tls);
	size = BIO_get_mem_data(out, &bytes);
	buffer_add(hello, bytes, (size_t)size);
	SSL_free(tls);
	return (name[0] == '\0' || strcasecmp(name, HOST) == 0) &&
	       (protocols.count == 0 || strlist_contains(&protocols, PROTOCOL));
}

void fuzz_one(const char *data, size_t size)
{
	cleanup_free char *text = xstrndup(data, size_min(size, UINT8_MAX));
	cleanup_buffer struct buffer hello = { 0 };
	bool wanted;

	if (size > 0 && data[0] == SSL3_RT_HANDSHAKE) {
		REQUIRE(is_answered(fuzz_whole(data, size)) == is_answered(fuzz_cut(data, size)));
		return;
	}
	wanted = make_hello(text, &hello);
	REQUIRE(is_answered(fuzz_cut(hello.data, hello.size)) == wanted);
}
