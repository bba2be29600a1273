/* SPDX-License-Identifier: BSD-2-Clause */
/* Answers Varlink requests, with no socket I/O. docs/programming.md describes the messages. */
#ifndef MAPD_VARLINK_H
#define MAPD_VARLINK_H

#include "mapd/daemon.h"
#include "query/changes.h"
#include "util/json_reader.h"

/* The state that all connections share. */
struct varlink {
	const struct daemon *daemon;
	struct json_tokener *reader;
	struct rtnl rtnl; /* opened for the first route */
};

/* The state of one connection. */
struct varlink_session {
	struct selector selector;
	bool watching; /* a watcher's further requests are ignored */
};

int varlink_open(struct varlink *varlink, const struct daemon *daemon);
void varlink_close(struct varlink *varlink);

/* Answers one request. It appends whole messages to @out, or nothing for a oneway call. */
void varlink_call(struct varlink *varlink, struct varlink_session *session, const char *request,
		  size_t length, struct buffer *out);

/* Appends the error LimitExceeded. */
void varlink_reply_limit(struct buffer *out, const char *message);

/* These write the later messages of a Watch stream. */
void watch_write_changes(const struct varlink *varlink, struct varlink_session *session,
			 const struct snapshot *old, const change_list *changes,
			 struct buffer *out);
void watch_write_resync(const struct varlink *varlink, struct varlink_session *session,
			struct buffer *out);
void watch_write_no_map(struct buffer *out, const char *message);

#endif
