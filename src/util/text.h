/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Names and numbers as text.
 *
 * The kernel lets a name hold nearly any byte. Where a format cannot carry one, it is written as
 * the four characters \xNN. A backslash that would read as such an escape is itself escaped, so
 * the original can always be restored, and ordinary names never change.
 */
#ifndef UTIL_TEXT_H
#define UTIL_TEXT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Copies what fits, and fills the rest of @to with NULs. Returns whether all of @from fitted. */
bool text_copy(char *to, size_t size, const char *from);
#define TEXT_COPY(to, from) text_copy(to, sizeof(to), from)

void text_replace(char *text, char from, char to);

#define TEXT_WHITE_SPACE " \t\r\n"
/* Takes white space off both ends, in place. Returns @text. */
char *text_trim(char *text);

/* "-" in place of an empty text or NULL. */
const char *text_or_dash(const char *text);

/* Lists are separated by commas. This takes the first item off one, or returns false at NULL. */
bool text_list_next(const char **list, char *item, size_t size);
/* The same for a list that a person typed: the item is trimmed. */
bool text_list_next_word(const char **list, char *item, size_t size);
bool text_list_has(const char *list, const char *name);

/* Whether one of @lines, which each end in a line break, is the first @length bytes of @line. */
bool text_has_line(const char *lines, const char *line, size_t length);

/* Which bytes to escape. */
enum text_escapes {
	TEXT_INVALID = 1 << 0, /* those that are not UTF-8 */
	TEXT_CONTROL = 1 << 1, /* those that a terminal would act on */
	TEXT_SPACE = 1 << 2,
	TEXT_PRINTABLE = TEXT_INVALID | TEXT_CONTROL,
};

/* Returns @to. Four times the length of @from, plus one, is always enough room. */
const char *text_escape(char *to, size_t size, const char *from, unsigned int escapes);

/* @name, safe to show on a terminal or in a log. Valid until the end of the enclosing block. */
#define TEXT_SHOWN(name) text_escape((char[256]){ 0 }, 256, name, TEXT_PRINTABLE)

/* Undoes text_escape(). Returns false if the result does not fit. */
bool text_unescape(char *to, size_t size, const char *from);

/*
 * @from as one word of a POSIX shell, quoted only if it must be. The word is one line of printable
 * text, which text_escape() leaves as it is. @size must be TEXT_WORD_SIZE() or more. Returns @to.
 */
const char *text_shell_word(char *to, size_t size, const char *from);
#define TEXT_WORD_SIZE(length) (9 * (length) + 16)

/* A @name of up to 80 bytes, for a command. Valid until the end of the enclosing block. */
#define TEXT_WORD(name) text_shell_word((char[TEXT_WORD_SIZE(80)]){ 0 }, TEXT_WORD_SIZE(80), name)

/* Parses all of @text as a decimal number from @min to @max. */
bool text_to_number(const char *text, int64_t min, int64_t max, int64_t *number);

/* The value of a hex digit, or -1. */
int text_hex_digit(char digit);

#endif
