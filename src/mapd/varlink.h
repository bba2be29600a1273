/* SPDX-License-Identifier: BSD-2-Clause */
/* Varlink messages: a request's text in, replies out. docs/protocol.md describes them. */
#ifndef MAPD_VARLINK_H
#define MAPD_VARLINK_H

#include "query/changes.h"
#include "util/json_reader.h"

struct daemon;

/* What all connections share. */
struct varlink {
	const struct daemon *daemon;
	struct json_tokener *reader;
	struct rtnl rtnl; /* opened for the first route */
};

/* What one connection remembers. */
struct varlink_session {
	struct selector selector;
	bool watching; /* then it takes no more requests */
};

int varlink_open(struct varlink *varlink, const struct daemon *daemon);
void varlink_close(struct varlink *varlink);
bool varlink_has_map(const struct varlink *varlink);

/* Each of these appends whole messages to @out, or nothing. */
void varlink_call(struct varlink *varlink, struct varlink_session *session, const char *request,
		  size_t length, struct buffer *out);
void varlink_write_limit(struct buffer *out, const char *message);
void varlink_write_changes(const struct varlink *varlink, struct varlink_session *session,
			   const struct snapshot *old, const change_list *changes,
			   struct buffer *out);
void varlink_write_resync(const struct varlink *varlink, struct varlink_session *session,
			  struct buffer *out);
void varlink_write_no_map(struct buffer *out, const char *message);

#endif
