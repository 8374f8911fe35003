/*
 * The sandbox's nftables rules: TCP and DNS that is not for its own addresses goes to our sockets,
 * and anything else fails at once. They are a convenience; what confines it is having no interface.
 */
#pragma once

/* Returns -1 and sets errno, as where the kernel lacks nftables. */
int redirect_install(void);
