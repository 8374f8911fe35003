/* Our certificate authority. Its key never leaves the state directory. */
#pragma once

#include <openssl/x509.h>

#include "base/error.h"

/* Makes the authority if there is none, and writes the files that sandboxes trust. */
int authority_write_trust(struct error *err);
/* A certificate for a host, and its key. Both are shared, and live as long as the process. */
int authority_issue(const char *host, X509 **certificate, EVP_PKEY **key, struct error *err);
