/* SPDX-License-Identifier: BSD-2-Clause */
/* Writes JSON straight into a buffer, without building a tree. */
#include "util/json_writer.h"

#include <stdlib.h>
#include <string.h>

#include "util/text.h"

static bool is_plain(char byte)
{
	return (uint8_t)byte >= 0x20 && (uint8_t)byte < 0x7f && byte != '"' && byte != '\\';
}

static void add_escaped(struct buffer *buffer, const char *text)
{
	const size_t size = 4 * strlen(text) + 1;
	char *valid = malloc(size);

	if (!valid) {
		buffer->failed = true;
		return;
	}
	for (const char *at = text_escape(valid, size, text, TEXT_INVALID); *at; at++) {
		if (*at == '"' || *at == '\\')
			buffer_printf(buffer, "\\%c", *at);
		else if ((uint8_t)*at < 0x20 || *at == 0x7f)
			buffer_printf(buffer, "\\u%04x", (unsigned int)*at);
		else
			buffer_add(buffer, at, 1);
	}
	free(valid);
}

static void add_string(struct buffer *buffer, const char *text)
{
	size_t plain = 0;

	while (is_plain(text[plain]))
		plain++;
	buffer_add(buffer, "\"", 1);
	buffer_add(buffer, text, plain);
	if (text[plain])
		add_escaped(buffer, text + plain);
	buffer_add(buffer, "\"", 1);
}

static bool is_indented(const struct json_writer *json)
{
	return json->depth > 0 && json->depth <= json->indent_depth;
}

static void begin_value(struct json_writer *json, const char *key)
{
	const size_t mark = json->indent_depth ? 2 : 1;

	if (json->after_value && json->depth > 0)
		buffer_add(json->buffer, ", ", is_indented(json) ? 1 : mark);
	if (is_indented(json))
		buffer_printf(json->buffer, "\n%*s", 2 * json->depth, "");
	if (key) {
		add_string(json->buffer, key);
		buffer_add(json->buffer, ": ", mark);
	}
	json->after_value = true;
}

static void begin_container(struct json_writer *json, const char *key, const char *bracket)
{
	begin_value(json, key);
	buffer_add(json->buffer, bracket, 1);
	json->depth++;
	json->after_value = false;
}

static void end_container(struct json_writer *json, const char *bracket)
{
	if (is_indented(json) && json->after_value)
		buffer_printf(json->buffer, "\n%*s", 2 * (json->depth - 1), "");
	buffer_add(json->buffer, bracket, 1);
	json->depth--;
	json->after_value = true;
}

void json_begin_object(struct json_writer *json, const char *key)
{
	begin_container(json, key, "{");
}

void json_end_object(struct json_writer *json)
{
	end_container(json, "}");
}

struct json_writer json_begin_document(struct buffer *out)
{
	struct json_writer json = { .buffer = out, .indent_depth = 2 };

	json_begin_object(&json, NULL);
	return json;
}

void json_end_document(struct json_writer *json)
{
	json_end_object(json);
	buffer_add(json->buffer, "\n", 1);
}

void json_begin_array(struct json_writer *json, const char *key)
{
	begin_container(json, key, "[");
}

void json_end_array(struct json_writer *json)
{
	end_container(json, "]");
}

void json_add_text(struct json_writer *json, const char *key, const char *text)
{
	begin_value(json, key);
	add_string(json->buffer, text);
}

/* This avoids printf(), which would be most of the cost of writing an answer. */
void json_add_number(struct json_writer *json, const char *key, int64_t number)
{
	uint64_t rest = number < 0 ? 0 - (uint64_t)number : (uint64_t)number;
	char digits[20];
	size_t start = sizeof(digits);

	do {
		digits[--start] = (char)('0' + rest % 10);
		rest /= 10;
	} while (rest);
	if (number < 0)
		digits[--start] = '-';
	begin_value(json, key);
	buffer_add(json->buffer, digits + start, sizeof(digits) - start);
}

void json_add_real(struct json_writer *json, const char *key, double number)
{
	begin_value(json, key);
	buffer_printf(json->buffer, "%.6f", number);
}

void json_add_bool(struct json_writer *json, const char *key, bool value)
{
	begin_value(json, key);
	buffer_add_text(json->buffer, value ? "true" : "false");
}

void json_add_null(struct json_writer *json, const char *key)
{
	begin_value(json, key);
	buffer_add(json->buffer, "null", 4);
}

void json_add_optional_text(struct json_writer *json, const char *key, const char *text)
{
	if (text && *text)
		json_add_text(json, key, text);
	else
		json_add_null(json, key);
}

void json_add_optional_number(struct json_writer *json, const char *key, int64_t number)
{
	if (number >= 0)
		json_add_number(json, key, number);
	else
		json_add_null(json, key);
}

void json_add_optional_bool(struct json_writer *json, const char *key, int32_t flag)
{
	if (flag < 0)
		json_add_null(json, key);
	else
		json_add_bool(json, key, flag);
}
