/* SPDX-License-Identifier: BSD-2-Clause */
/* Parses strict JSON with json-c, within limits, and reports each error with its line number. */
#include "util/json_reader.h"

#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "util/text.h"

#if JSON_C_VERSION_NUM < 14 << 8
#define json_tokener_get_parse_end(reader) ((size_t)(reader)->char_offset)
#endif

/* The message of every syntax error has this between the line number and the cause. */
#define SYNTAX_ERROR ": not JSON: "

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
		error_format(error, "line %zu" SYNTAX_ERROR "%s", line,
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
 * In strict mode, json-c 0.18 refuses any byte above 127. So strict mode checks a copy in which
 * those bytes are replaced, and then lax mode parses the original.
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
 * Returns the limit that @text exceeds, in words, or NULL. Brackets and commas inside strings are
 * counted too, so that nothing is missed if json-c ends a string in an unexpected place.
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

/* Parses @text from @start to @length as one object. Line numbers count from the start of @text. */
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
		error_format(error, "line %zu: expected a JSON object",
			     1 + json_count_lines(text, start));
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
 * Finds the end of the document that starts at @at, so that the limits apply to it alone. That is
 * after its closing brace, or after the first byte that cannot be valid there, as when a document
 * was cut short and the next one begins.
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
		if (!depth && byte != '{') {
			/*
			 * This is no object. The parser needs the whole line to say what is wrong.
			 */
			while (at < length && text[at++] != '\n')
				continue;
			break;
		}
		if (byte == '"') {
			while (at < length && text[at] != '"')
				at += 1 + (text[at] == '\\');
			at++;
		}
		depth += byte == '{' || byte == '[';
		if ((byte == '}' || byte == ']') && !--depth)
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

/*
 * Overwrites the banner with spaces, and keeps its newlines so that messages name the right line.
 * Text that holds a JSON key or a NUL byte is left for the parser to refuse: it may be a damaged or
 * compressed document, and skipping it would lose a host without a word.
 */
static bool blank_banner(struct buffer *text)
{
	const char *start = buffer_text(text) + strspn(buffer_text(text), TEXT_WHITE_SPACE);
	const char *end = *start == '{' ? NULL : strstr(start, "\n{");

	if (!end || memmem(start, (size_t)(end - start), "\":", 2))
		return false;
	for (char *at = text->data; at < end; at++)
		if (*at != '\n')
			*at = ' ';
	return true;
}

int json_file_read(struct buffer *text, const char *path, size_t limit, bool *had_banner)
{
	buffer_clear(text);

	int err = buffer_read_input(text, path, limit);

	if (!err)
		err = buffer_to_utf8(text);
	*had_banner = !err && blank_banner(text);
	return err;
}

bool json_file_add_hint(struct error *error)
{
	if (!strstr(error->text, SYNTAX_ERROR))
		return false;
	error_format(error,
		     "%s. Save the plain output of rdma-mapctl, in one file for each host: not "
		     "compressed (gzip -dc unpacks it), not mixed with other text, and with no "
		     "prefix such as \"node1:\" on its lines",
		     error->text);
	return true;
}
