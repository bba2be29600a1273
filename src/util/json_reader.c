/* SPDX-License-Identifier: BSD-2-Clause */
#include "util/json_reader.h"

#include <stdbool.h>
#include <string.h>

struct json_tokener *json_reader_new(void)
{
	struct json_tokener *reader = json_tokener_new_ex(JSON_MAX_DEPTH);

	if (reader)
		json_tokener_set_flags(reader, JSON_TOKENER_STRICT);
	return reader;
}

static void describe_fault(struct json_tokener *reader, const char *text, size_t length,
			   struct error *error)
{
	const enum json_tokener_error fault = json_tokener_get_error(reader);
	const size_t end = json_tokener_get_parse_end(reader);
	size_t line = 1;

	for (size_t i = 0; i < end && i < length; i++)
		line += text[i] == '\n';
	if (fault == json_tokener_error_depth)
		error_format(error, "line %zu: JSON nested more than %d deep", line,
			     JSON_MAX_DEPTH);
	else if (fault == json_tokener_continue)
		error_format(error, "line %zu: the JSON ends too early", line);
	else
		error_format(error, "line %zu: not JSON: %s", line,
			     fault ? json_tokener_error_desc(fault) : "text after the end");
}

struct json_object *json_read_object(struct json_tokener *reader, const char *text, size_t length,
				     struct error *error)
{
	json_tokener_reset(reader);
	errno = 0;

	struct json_object *root = json_tokener_parse_ex(reader, text, (int)length);
	const bool starved = errno == ENOMEM; /* json-c before 0.17 has no error code for that */
	const bool failed =
		json_tokener_get_error(reader) || json_tokener_get_parse_end(reader) != length;

	if (starved && (failed || !root))
		error_format(error, "out of memory");
	else if (failed)
		describe_fault(reader, text, length, error);
	else if (!json_object_is_type(root, json_type_object))
		error_format(error, "expected a JSON object");
	else
		return root;
	json_object_put(root);
	return NULL;
}

const char *json_text_of(struct json_object *value)
{
	if (!json_object_is_type(value, json_type_string))
		return NULL;

	const char *text = json_object_get_string(value);

	return strlen(text) == (size_t)json_object_get_string_len(value) ? text : NULL;
}
