/* The packets that ssh exchanges with its ControlPath, as OpenSSH's PROTOCOL.mux defines them. */
#pragma once

#include "base/buffer.h"
#include "base/strlist.h"

#define cleanup_mux_request __attribute__((cleanup(mux_request_free)))
#define MUX_VERSION 4
#define MUX_MAX_PACKET MIB

#define MUX_HELLO 0x00000001U
#define MUX_NEW_SESSION 0x10000002U
#define MUX_ALIVE_CHECK 0x10000004U
#define MUX_OPEN_FORWARD 0x10000006U
#define MUX_STDIO_FORWARD 0x10000008U
#define MUX_OK 0x80000001U
#define MUX_DENIED 0x80000002U
#define MUX_FAILURE 0x80000003U
#define MUX_EXIT 0x80000004U
#define MUX_ALIVE 0x80000005U
#define MUX_SESSION_OPENED 0x80000006U

enum mux_forward {
	MUX_LOCAL = 1,
	MUX_DYNAMIC = 3,
};

/* A type has only some of these. Its strings are never NULL. */
struct mux_request {
	uint32_t type;
	uint32_t id;     /* In MUX_HELLO, the version. */
	size_t fd_count; /* The descriptors that come with it. */

	bool wants_pty, wants_x11, wants_agent, is_subsystem;
	uint32_t escape;
	char *term, *command;
	struct strlist env; /* NAME=VALUE */

	uint32_t forward;
	char *listen_host, *host; /* With a port above 65535, each is the path of a socket. */
	uint32_t listen_port, port;
};

/*
 * Reads one request, with the bytes that carry its descriptors. Returns its length, 0 if it is not
 * all there, or -1 if it is malformed.
 */
ssize_t mux_parse(const char *data, size_t size, struct mux_request *request);
void mux_request_free(struct mux_request *request);

/* Appends a packet of `count` numbers, the first being its type, and `text` unless that is NULL. */
void mux_build(struct buffer *packet, const uint32_t *numbers, size_t count, const char *text);
