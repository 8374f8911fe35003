#include "egress/tls.h"

#include <openssl/err.h>
#include <pthread.h>
#include <strings.h>

#include "egress/authority.h"
#include "policy/ip.h"
#include "sandbox/trust.h"

static const unsigned char http_1_1[] = "\x08http/1.1";
static SSL_CTX *facing_clients, *facing_servers;

static int check_server_name(SSL *tls, int *alert, void *context)
{
	const char *named = SSL_get_servername(tls, TLSEXT_NAMETYPE_host_name);

	(void)context;
	*alert = SSL_AD_UNRECOGNIZED_NAME;
	return named == NULL || strcasecmp(named, SSL_get_app_data(tls)) == 0
		       ? SSL_TLSEXT_ERR_OK
		       : SSL_TLSEXT_ERR_ALERT_FATAL;
}

static int choose_protocol(SSL *tls, const unsigned char **chosen, unsigned char *length,
			   const unsigned char *offered, unsigned size, void *context)
{
	(void)tls;
	(void)context;
	return SSL_select_next_proto((unsigned char **)chosen, length, http_1_1,
				     sizeof(http_1_1) - 1, offered, size) == OPENSSL_NPN_NEGOTIATED
		       ? SSL_TLSEXT_ERR_OK
		       : SSL_TLSEXT_ERR_ALERT_FATAL;
}

static SSL_CTX *new_context(const SSL_METHOD *method)
{
	SSL_CTX *context = SSL_CTX_new(method);

	if (context == NULL)
		abort();
	SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION);
	SSL_CTX_set_mode(context, SSL_MODE_ENABLE_PARTIAL_WRITE);
	SSL_CTX_set_read_ahead(context, 1);
	/* Many peers close without notice, and HTTP's own framing shows a reply that was cut. */
	SSL_CTX_set_options(context, SSL_OP_IGNORE_UNEXPECTED_EOF | SSL_OP_NO_RENEGOTIATION);
	return context;
}

static void make_contexts(void)
{
	cleanup_strlist struct strlist sources = { 0 };

	facing_clients = new_context(TLS_server_method());
	SSL_CTX_set_tlsext_servername_callback(facing_clients, check_server_name);
	SSL_CTX_set_alpn_select_cb(facing_clients, choose_protocol, NULL);
	facing_servers = new_context(TLS_client_method());
	SSL_CTX_set_verify(facing_servers, SSL_VERIFY_PEER, NULL);
	SSL_CTX_set_alpn_protos(facing_servers, http_1_1, sizeof(http_1_1) - 1);
	trust_sources(&sources);
	strlist_foreach(path, &sources)
		SSL_CTX_load_verify_file(facing_servers, *path);
	ERR_clear_error();
}

static bool begin(struct side *side, SSL_CTX *const *context)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, make_contexts);
	side->tls = SSL_new(*context);
	return side->tls != NULL && SSL_set_fd(side->tls, side->fd) == 1;
}

int tls_accept(struct side *client, const char *host, struct error *err)
{
	X509 *certificate;
	EVP_PKEY *key;
	int result = authority_issue(host, &certificate, &key, err);

	if (result < 0)
		return result;
	if (begin(client, &facing_clients) && SSL_use_certificate(client->tls, certificate) == 1 &&
	    SSL_use_PrivateKey(client->tls, key) == 1) {
		SSL_set_app_data(client->tls, (void *)host);
		SSL_set_accept_state(client->tls);
		if (side_handshake(client))
			return 0;
	}
	return error_set(err, ECONNRESET, "the client's TLS handshake failed");
}

int tls_connect(struct side *server, const char *host, struct error *err)
{
	struct in6_addr address;
	long verified = X509_V_OK;

	if (begin(server, &facing_servers) && SSL_set1_host(server->tls, host) == 1 &&
	    (ip_parse(host, &address) || SSL_set_tlsext_host_name(server->tls, host) == 1)) {
		SSL_set_connect_state(server->tls);
		if (side_handshake(server))
			return 0;
		verified = SSL_get_verify_result(server->tls);
	}
	return error_set(err, EIO, "cannot verify %s: %s", host,
			 verified != X509_V_OK ? X509_verify_cert_error_string(verified)
					       : "its TLS handshake failed");
}
