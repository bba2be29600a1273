/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Writes JSON straight into a buffer. json-c reads our JSON but does not write it: its tree for a
 * large map would be several times the daemon's whole size, and it passes on invalid UTF-8.
 */
#ifndef UTIL_JSON_WRITER_H
#define UTIL_JSON_WRITER_H

#include <stdint.h>

#include "util/buffer.h"

/* To start, set the buffer and leave the other members zero. */
struct json_writer {
	struct buffer *buffer;
	int32_t indent_depth; /* containers up to this deep put each member on its own line */
	int32_t depth;
	bool after_value;
};

/* Begins and ends a top-level object. Its first two levels are indented, and a newline ends it. */
struct json_writer json_begin_document(struct buffer *out);
void json_end_document(struct json_writer *json);

/* @key is the member's name inside an object, and NULL elsewhere. */
void json_begin_object(struct json_writer *json, const char *key);
void json_end_object(struct json_writer *json);
void json_begin_array(struct json_writer *json, const char *key);
void json_end_array(struct json_writer *json);

/* Bytes that are not UTF-8 are escaped as util/text.h describes. */
void json_add_text(struct json_writer *json, const char *key, const char *text);
void json_add_number(struct json_writer *json, const char *key, int64_t number);
void json_add_real(struct json_writer *json, const char *key, double number);
void json_add_bool(struct json_writer *json, const char *key, bool value);
void json_add_null(struct json_writer *json, const char *key);

/* These write null in place of an empty text or a negative number. */
void json_add_optional_text(struct json_writer *json, const char *key, const char *text);
void json_add_optional_number(struct json_writer *json, const char *key, int64_t number);
void json_add_optional_bool(struct json_writer *json, const char *key, int32_t flag);

#endif
