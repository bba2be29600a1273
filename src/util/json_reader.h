/* SPDX-License-Identifier: BSD-2-Clause */
/* Parses strict JSON with json-c, within limits, and reports each error with its line number. */
#ifndef UTIL_JSON_READER_H
#define UTIL_JSON_READER_H

#include <json.h>

#include "util/buffer.h"
#include "util/error.h"

/*
 * These limits apply to each document. json-c needs 800 bytes for an empty object, so a limit on
 * the file size alone would not bound its memory. A real recording of 32 MiB stays below them.
 */
#define JSON_MAX_DEPTH 16
#define JSON_MAX_CONTAINERS 1000000
#define JSON_MAX_VALUES 8000000

/* Returns a reusable parser, or NULL. Free it with json_tokener_free(). */
struct json_tokener *json_reader_new(void);

/* Parses all of @text as one object, or returns NULL. Free the object with json_object_put(). */
struct json_object *json_read_object(struct json_tokener *reader, const char *text, size_t length,
				     struct error *error);

/* Parses the object at @offset, which others may follow, and moves @offset to its end. */
struct json_object *json_read_next(struct json_tokener *reader, const char *text, size_t length,
				   size_t *offset, struct error *error);

/* Counts the newlines in @text, for messages that name a line. */
size_t json_count_lines(const char *text, size_t length);

/* Returns the text of a JSON string, or NULL if @value is not a string or contains a NUL. */
const char *json_text_of(struct json_object *value);

/*
 * Replaces @text with the file @path in UTF-8; "-" is standard input. Any banner before the first
 * line that starts with "{" becomes white space. Fails as buffer_read_file() and buffer_to_utf8()
 * do.
 */
int json_file_read(struct buffer *text, const char *path, size_t limit, bool *had_banner);

/* If @error is a JSON syntax error, appends a hint on how to save the file and returns true. */
bool json_file_add_hint(struct error *error);

#endif
