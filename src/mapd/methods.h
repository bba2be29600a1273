/* SPDX-License-Identifier: BSD-2-Clause */
/* The methods of io.rdmamap. */
#ifndef MAPD_METHODS_H
#define MAPD_METHODS_H

#include "mapd/daemon.h"
#include "mapd/reply.h"
#include "query/changes.h"
#include "util/json_reader.h"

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

struct call {
	struct varlink *varlink;
	struct varlink_session *session;
	struct json_object *parameters; /* an object, or NULL */
	struct buffer *out;
	bool more;
};

/* In the Varlink interface language. */
void methods_describe(struct buffer *text);

void method_lookup(const struct call *call);
void method_list(const struct call *call);
void method_route(const struct call *call);
void method_watch(const struct call *call);
void method_status(const struct call *call);

/* The rest of Watch's stream. */
void watch_write_changes(const struct varlink *varlink, struct varlink_session *session,
			 const struct snapshot *old, const change_list *changes,
			 struct buffer *out);
void watch_write_resync(const struct varlink *varlink, struct varlink_session *session,
			struct buffer *out);
void watch_write_no_map(struct buffer *out, const char *message);

#endif
