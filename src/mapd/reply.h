/* SPDX-License-Identifier: BSD-2-Clause */
/* Varlink replies. Each is appended to @out, whole. */
#ifndef MAPD_REPLY_H
#define MAPD_REPLY_H

#include "util/json_writer.h"

#define METHODS_INTERFACE "io.rdmamap"
#define SERVICE_INTERFACE "org.varlink.service"

/* Opens a reply's parameters. */
struct json_writer reply_begin(struct buffer *out);
void reply_end(struct json_writer *json, bool continues);
/* @key and @message may be NULL. */
void reply_error(struct buffer *out, const char *name, const char *key, const char *value,
		 const char *message);
void reply_invalid_parameter(struct buffer *out, const char *parameter, const char *message);
void reply_limit(struct buffer *out, const char *message);

#endif
