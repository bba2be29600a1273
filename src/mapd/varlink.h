/* SPDX-License-Identifier: BSD-2-Clause */
/* Varlink messages: a request's text in, replies out. docs/protocol.md describes them. */
#ifndef MAPD_VARLINK_H
#define MAPD_VARLINK_H

#include "mapd/methods.h"

int varlink_open(struct varlink *varlink, const struct daemon *daemon);
void varlink_close(struct varlink *varlink);

/* Appends whole messages to @out, or nothing. */
void varlink_call(struct varlink *varlink, struct varlink_session *session, const char *request,
		  size_t length, struct buffer *out);

#endif
