/* SPDX-License-Identifier: BSD-2-Clause */
/* The methods of io.rdmamap, and what they share with the Varlink layer. */
#ifndef MAPD_METHODS_H
#define MAPD_METHODS_H

#include "mapd/varlink.h"

#define METHODS_INTERFACE "io.rdmamap"

struct call {
	struct varlink *varlink;
	struct varlink_session *session;
	struct json_object *parameters; /* an object, or NULL */
	struct buffer *out;
	bool more;
};

/* In the Varlink interface language. */
extern const char methods_description[];

void method_lookup(const struct call *call);
void method_list(const struct call *call);
void method_route(const struct call *call);
void method_watch(const struct call *call);
void method_status(const struct call *call);

/* Opens a reply's parameters. */
struct json_writer reply_begin(struct buffer *out);
void reply_end(struct json_writer *json, bool continues);
/* @key and @message may be NULL. */
void reply_error(struct buffer *out, const char *name, const char *key, const char *value,
		 const char *message);
void reply_invalid_parameter(struct buffer *out, const char *parameter, const char *message);

#endif
