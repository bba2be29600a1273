/* SPDX-License-Identifier: BSD-2-Clause */
/* Strict JSON through json-c, with its faults put into words. */
#ifndef UTIL_JSON_READER_H
#define UTIL_JSON_READER_H

#include <json.h>

#include "util/error.h"

#define JSON_MAX_DEPTH 16

/* A parser to keep for many texts, or NULL. Free it with json_tokener_free(). */
struct json_tokener *json_reader_new(void);

/* Parses all of @text as one object, to be freed with json_object_put(), or returns NULL. */
struct json_object *json_read_object(struct json_tokener *reader, const char *text, size_t length,
				     struct error *error);

/* The same for the object at @offset, which more may follow. Moves @offset to where it stopped. */
struct json_object *json_read_next(struct json_tokener *reader, const char *text, size_t length,
				   size_t *offset, struct error *error);

/* The number of newlines, for messages that name a line. */
size_t json_count_lines(const char *text, size_t length);

/* The text of a string that holds no NUL, else NULL. */
const char *json_text_of(struct json_object *value);

#endif
