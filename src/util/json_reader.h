/* SPDX-License-Identifier: BSD-2-Clause */
/* Strict JSON through json-c, with its faults put into words. */
#ifndef UTIL_JSON_READER_H
#define UTIL_JSON_READER_H

#include <json.h>

#include "util/error.h"

/*
 * The limits for one document. json-c takes 800 bytes for an empty object, so a limit on the text
 * alone does not bound its memory. A recording of 32 MiB stays below them.
 */
#define JSON_MAX_DEPTH 16
#define JSON_MAX_CONTAINERS 1000000
#define JSON_MAX_VALUES 8000000

/* A parser to keep for many texts, or NULL. Free it with json_tokener_free(). */
struct json_tokener *json_reader_new(void);

/* Parses all of @text as one object, to be freed with json_object_put(), or returns NULL. */
struct json_object *json_read_object(struct json_tokener *reader, const char *text, size_t length,
				     struct error *error);

/* The same for the object at @offset, which more may follow. Moves @offset to its end. */
struct json_object *json_read_next(struct json_tokener *reader, const char *text, size_t length,
				   size_t *offset, struct error *error);

/* The number of newlines, for messages that name a line. */
size_t json_count_lines(const char *text, size_t length);

/* The text of a string that holds no NUL, else NULL. */
const char *json_text_of(struct json_object *value);

#endif
