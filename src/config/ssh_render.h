/*
 * The ssh config text that we generate. It must be harmless to every other host, and to OpenSSH
 * 8.2 and later: no `Match exec`, no `IgnoreUnknown`, and only keywords that 8.2 knows.
 */
#pragma once

#include "base/buffer.h"
#include "config/ssh_setup.h"

/* In a sandbox's directory: the ControlPath of its fast lane. */
#define SSH_LANE_SOCKET "lane"

/* The whole of our own file. Fails for a path that ssh's syntax cannot express. */
int ssh_render_config(const struct ssh_setup *setup, struct buffer *text, struct error *err);
/* The lines for the user's config: an Include, and with `inline_hosts` a copy of the hosts. */
int ssh_render_block(const struct ssh_setup *setup, bool inline_hosts, struct buffer *text,
		     struct error *err);
