/* SPDX-License-Identifier: BSD-2-Clause */
/* Copies, escapes, quotes and parses names, numbers and comma-separated lists. */
#include "util/text.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define SHELL_PLAIN "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-.,:/+@%"

bool text_copy(char *to, size_t size, const char *from)
{
	const size_t length = strnlen(from, size - 1);

	memcpy(to, from, length);
	memset(to + length, 0, size - length);
	return from[length] == '\0';
}

void text_replace(char *text, char from, char to)
{
	while ((text = strchr(text, from)))
		*text++ = to;
}

char *text_trim(char *text)
{
	const char *start = text + strspn(text, TEXT_WHITE_SPACE);
	size_t length = strlen(start);

	while (length && strchr(TEXT_WHITE_SPACE, start[length - 1]))
		length--;
	memmove(text, start, length);
	text[length] = '\0';
	return text;
}

const char *text_or_dash(const char *text)
{
	return text && *text ? text : "-";
}

/* Returns the length of the valid UTF-8 character at @text, or 0 if there is none. */
static size_t character_length(const char *text)
{
	static const uint32_t least[] = { 0, 0, 0x80, 0x800, 0x10000 };
	const uint8_t *bytes = (const uint8_t *)text;

	if (bytes[0] < 0x80)
		return 1;
	if (bytes[0] < 0xc0 || bytes[0] > 0xf4)
		return 0;

	const size_t length = 2 + (bytes[0] >= 0xe0) + (bytes[0] >= 0xf0);
	uint32_t code = bytes[0] & (0x7fU >> length);

	for (size_t i = 1; i < length; i++) {
		if ((bytes[i] & 0xc0) != 0x80)
			return 0;
		code = code << 6 | (bytes[i] & 0x3fU);
	}
	if (code < least[length] || code > 0x10ffff || (code >= 0xd800 && code <= 0xdfff))
		return 0;
	return length;
}

int text_hex_digit(char digit)
{
	if (digit >= '0' && digit <= '9')
		return digit - '0';
	if (digit >= 'a' && digit <= 'f')
		return digit - 'a' + 10;
	if (digit >= 'A' && digit <= 'F')
		return digit - 'A' + 10;
	return -1;
}

/* Returns the byte that the escape at @text stands for, or 0 if there is no escape. */
static int escaped_byte(const char *text)
{
	if (text[0] != '\\' || text[1] != 'x' || text_hex_digit(text[2]) < 0 ||
	    text_hex_digit(text[3]) < 0)
		return 0;
	return text_hex_digit(text[2]) * 16 + text_hex_digit(text[3]);
}

static bool is_control(const char *text)
{
	const uint8_t *bytes = (const uint8_t *)text;

	return bytes[0] < 0x20 || bytes[0] == 0x7f ||
	       (bytes[0] == 0xc2 && bytes[1] >= 0x80 && bytes[1] < 0xa0);
}

static bool needs_escape(const char *text, size_t length, unsigned int escapes)
{
	if (length == 0)
		return escapes & TEXT_INVALID;
	return ((escapes & TEXT_CONTROL) && is_control(text)) ||
	       ((escapes & TEXT_SPACE) && *text == ' ') ||
	       ((escapes & TEXT_INVALID) && escaped_byte(text));
}

const char *text_escape(char *to, size_t size, const char *from, unsigned int escapes)
{
	size_t used = 0;

	while (*from) {
		size_t length = character_length(from);

		if (needs_escape(from, length, escapes)) {
			if (used + 4 >= size)
				break;
			used += (size_t)snprintf(to + used, 5, "\\x%02x", (uint8_t)*from++);
			continue;
		}
		length = length ? length : 1;
		if (used + length >= size)
			break;
		while (length--)
			to[used++] = *from++;
	}
	to[used] = '\0';
	return to;
}

bool text_unescape(char *to, size_t size, const char *from)
{
	size_t used = 0;

	memset(to, 0, size);
	while (*from && used + 1 < size) {
		const int byte = escaped_byte(from);

		to[used++] = byte ? (char)byte : *from;
		from += byte ? 4 : 1;
	}
	return *from == '\0';
}

static bool is_printable(const char *text)
{
	for (size_t length; *text; text += length) {
		length = character_length(text);
		if (needs_escape(text, length, TEXT_PRINTABLE))
			return false;
	}
	return true;
}

/*
 * Spells a word with printf, because not every sh supports $'...'. Command substitution drops
 * trailing newlines, so those are taken from IFS, which a shell sets to a space, a tab and a
 * newline.
 */
static void spell_with_printf(char *to, const char *from)
{
	size_t length = strlen(from);

	while (length && from[length - 1] == '\n')
		length--;
	to = stpcpy(to, "\"$(printf '");
	for (const char *end = from + length; from < end; from++) {
		if (strchr(SHELL_PLAIN, *from) && *from != '%' && *from != '-')
			*to++ = *from;
		else
			to += snprintf(to, 5, "\\%03o", (uint8_t)*from);
	}
	to = stpcpy(to, "')");
	while (*from++)
		to = stpcpy(to, "${IFS#??}");
	stpcpy(to, "\"");
}

static void quote(char *to, const char *from)
{
	for (*to++ = '\''; *from; from++) {
		if (*from == '\'')
			to = stpcpy(to, "'\\'");
		*to++ = *from;
	}
	stpcpy(to, "'");
}

const char *text_shell_word(char *to, size_t size, const char *from)
{
	/* A shortened name could be that of something else, so write a placeholder. */
	if (size < TEXT_WORD_SIZE(strlen(from)))
		text_copy(to, size, "NAME");
	else if (*from && from[strspn(from, SHELL_PLAIN)] == '\0')
		stpcpy(to, from);
	else if (is_printable(from))
		quote(to, from);
	else
		spell_with_printf(to, from);
	return to;
}

bool text_to_number(const char *text, int64_t min, int64_t max, int64_t *number)
{
	const char *digits = text + (*text == '-');
	char *end;

	if (*digits < '0' || *digits > '9')
		return false;
	errno = 0;
	*number = strtoll(text, &end, 10);
	return errno == 0 && *end == '\0' && *number >= min && *number <= max;
}

bool text_list_next(const char **list, char *item, size_t size)
{
	if (!*list)
		return false;

	const size_t length = strcspn(*list, ",");

	snprintf(item, size, "%.*s", (int)length, *list);
	*list = (*list)[length] ? *list + length + 1 : NULL;
	return true;
}

bool text_list_next_word(const char **list, char *item, size_t size)
{
	if (*list)
		*list += strspn(*list, TEXT_WHITE_SPACE);
	return text_list_next(list, item, size) && text_trim(item);
}

bool text_list_has(const char *list, const char *name)
{
	for (size_t length; *list; list += length + (list[length] != '\0')) {
		length = strcspn(list, ",");
		if (length == strlen(name) && memcmp(list, name, length) == 0)
			return true;
	}
	return false;
}

bool text_has_line(const char *lines, const char *line, size_t length)
{
	for (const char *end; (end = strchr(lines, '\n')); lines = end + 1)
		if ((size_t)(end - lines) == length && memcmp(lines, line, length) == 0)
			return true;
	return false;
}
