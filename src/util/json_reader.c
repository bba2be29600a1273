/* SPDX-License-Identifier: BSD-2-Clause */
#include "util/json_reader.h"

#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#if JSON_C_VERSION_NUM < 14 << 8
#define json_tokener_get_parse_end(reader) ((size_t)(reader)->char_offset)
#endif

struct json_tokener *json_reader_new(void)
{
	return json_tokener_new_ex(JSON_MAX_DEPTH);
}

size_t json_count_lines(const char *text, size_t length)
{
	const char *end = text + length;
	size_t lines = 0;

	for (; text < end && (text = memchr(text, '\n', (size_t)(end - text))); text++)
		lines++;
	return lines;
}

static void describe_fault(struct json_tokener *reader, const char *text, size_t end,
			   struct error *error)
{
	const enum json_tokener_error fault = json_tokener_get_error(reader);
	const size_t line = 1 + json_count_lines(text, end);

	if (fault == json_tokener_error_depth)
		error_format(error, "line %zu: JSON nested more than %d deep", line,
			     JSON_MAX_DEPTH);
	else if (fault == json_tokener_continue)
		error_format(error, "line %zu: the JSON ends too early", line);
	else
		error_format(error, "line %zu: not JSON: %s", line,
			     fault ? json_tokener_error_desc(fault) : "text after the end");
}

static struct json_object *parse_with(struct json_tokener *reader, int flags, const char *text,
				      size_t length)
{
	json_tokener_reset(reader);
	json_tokener_set_flags(reader, flags);
	return json_tokener_parse_ex(reader, text, (int)length);
}

/*
 * json-c 0.18 refuses any byte above 127 in its strict mode. So that mode judges a copy without
 * them, and the lax one reads the document.
 */
static struct json_object *parse_twice(struct json_tokener *reader, const char *text, size_t length)
{
	char *copy = malloc(length);

	if (!copy)
		return NULL;
	for (size_t i = 0; i < length; i++)
		copy[i] = (char)((unsigned char)text[i] > 127 ? '?' : text[i]);
	json_object_put(parse_with(reader, JSON_TOKENER_STRICT, copy, length));
	free(copy);
	return json_tokener_get_error(reader) ? NULL : parse_with(reader, 0, text, length);
}

static struct json_object *parse(struct json_tokener *reader, const char *text, size_t length)
{
	struct json_object *root = parse_with(reader, JSON_TOKENER_STRICT, text, length);
	const size_t end = json_tokener_get_parse_end(reader);

	if (json_tokener_get_error(reader) == json_tokener_error_parse_string && end < length &&
	    (unsigned char)text[end] > 127)
		return parse_twice(reader, text, length);
	return root;
}

/*
 * Returns what @text has too many of, or NULL. It counts inside strings too, so that it cannot
 * disagree with json-c on where they end.
 */
static const char *find_excess(const char *text, size_t length)
{
	size_t containers = 0;
	size_t values = 0;

	for (size_t i = 0; i < length; i++) {
		containers += text[i] == '{' || text[i] == '[';
		values += text[i] == ',';
	}
	if (containers > JSON_MAX_CONTAINERS)
		return "1,000,000 objects and arrays";
	return values >= JSON_MAX_VALUES ? "8,000,000 values" : NULL;
}

/* Parses @text from @start to @length as one object. The text before that counts for line numbers.
 */
static struct json_object *read_from(struct json_tokener *reader, const char *text, size_t start,
				     size_t length, struct error *error)
{
	const char *excess = find_excess(text + start, length - start);

	if (excess) {
		json_tokener_reset(reader);
		error_format(error,
			     "line %zu: the JSON has more than %s, the limit for one document",
			     1 + json_count_lines(text, start), excess);
		return NULL;
	}
	errno = 0;

	struct json_object *root = parse(reader, text + start, length - start);
	const bool starved = errno == ENOMEM; /* json-c before 0.17 has no error code for that */
	const size_t end = MIN(start + json_tokener_get_parse_end(reader), length);
	const bool failed = json_tokener_get_error(reader) || end != length;

	if (starved && (failed || !root))
		error_format(error, "out of memory");
	else if (failed)
		describe_fault(reader, text, end, error);
	else if (!json_object_is_type(root, json_type_object))
		error_format(error, "expected a JSON object");
	else
		return root;
	json_object_put(root);
	return NULL;
}

struct json_object *json_read_object(struct json_tokener *reader, const char *text, size_t length,
				     struct error *error)
{
	return read_from(reader, text, 0, length, error);
}

/*
 * The end of the document at @at: after its last bracket, or after a byte that cannot follow the
 * one before it, as where a document was cut short and the next begins.
 */
static size_t find_end(const char *text, size_t length, size_t at)
{
	size_t depth = 0;

	for (char last = ','; at < length;) {
		const char byte = text[at++];

		if (byte == ' ' || byte == '\n' || byte == '\r' || byte == '\t')
			continue;
		if ((last == '"' && !strchr(":,]}", byte)) || (byte == '{' && !strchr(":,[", last)))
			break;
		if (byte == '"') {
			while (at < length && text[at] != '"')
				at += 1 + (text[at] == '\\');
			at++;
		}
		depth += byte == '{' || byte == '[';
		if (!depth || ((byte == '}' || byte == ']') && !--depth))
			break;
		last = byte;
	}
	return MIN(at, length);
}

struct json_object *json_read_next(struct json_tokener *reader, const char *text, size_t length,
				   size_t *offset, struct error *error)
{
	const size_t start = *offset;

	*offset = find_end(text, length, start);
	return read_from(reader, text, start, *offset, error);
}

const char *json_text_of(struct json_object *value)
{
	if (!json_object_is_type(value, json_type_string))
		return NULL;

	const char *text = json_object_get_string(value);

	return strlen(text) == (size_t)json_object_get_string_len(value) ? text : NULL;
}
