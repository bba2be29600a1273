/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Resolves the host names of peers, for ping and route. Nothing else in the project uses the
 * resolver.
 */
#ifndef PROBE_PEER_H
#define PROBE_PEER_H

#include "query/target.h"
#include "util/error.h"

/* True if @text is NAME or NAME:PORT. False for an address, even a mistyped one. */
bool peer_is_name(const char *text);

/*
 * Fills an empty @addresses with the distinct addresses of a name, including any scope. @family may
 * be 0 for both. Returns 0, -ENOMEM, or -ENOENT with the resolver's message in @error.
 */
int peer_resolve(const char *text, int32_t family, member_list *addresses, struct error *error);

#endif
