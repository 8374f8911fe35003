/*
 * How a sandbox reaches the network. It has no interface but loopback. The launcher makes two
 * sockets in it, to which nftables redirects all TCP and all DNS, and hands them to sbx-wait on the
 * host. That runs sbx-egress whenever they have work, so an idle sandbox costs almost nothing.
 */
#pragma once

#include <stdbool.h>

struct message;

/* Above the ports that the kernel gives out by itself. Servers inside can have any other. */
#define EGRESS_PORT 65128
#define EGRESS_PROXY_URL "http://127.0.0.1:65128"

/* Addresses in 198.18.0.0/15, which is set aside for tests of networks. */
#define EGRESS_NAME_SERVER "198.18.0.1"
#define EGRESS_OWN_ADDRESS "198.18.0.2"
#define EGRESS_FIRST_NAME 0xc6120100U
#define EGRESS_NAME_SLOTS 130000U

enum egress_fd {
	EGRESS_FD_INIT = 3, /* A pidfd. */
	EGRESS_FD_TCP,
	EGRESS_FD_DNS,
	EGRESS_FD_END,
};

/* In the sandbox: adds the TCP and the DNS socket to a message. Sets errno if it fails. */
bool egress_listen(struct message *sockets);

/* In the sandbox's directory. */
#define EGRESS_LOG "network.jsonl"
#define EGRESS_LOG_VERSION 1
#define EGRESS_NAMES "names"
#define EGRESS_PROXY_ONLY "proxy-only" /* Exists, and says why, if nothing is redirected. */

/* In the state directory, made by `sbx-egress trust`: ours alone, with the host's, and for Java. */
#define TRUST_OWN "trust/ca.crt"
#define TRUST_BUNDLE "trust/bundle.crt"
#define TRUST_JAVA "trust/cacerts"
#define TRUST_STAMP "trust/stamp"
