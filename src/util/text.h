/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Copies, escapes, quotes and parses names, numbers and comma-separated lists.
 *
 * The kernel lets a name hold nearly any byte. Where a format cannot carry a byte, it is written as
 * the four characters \xNN. A backslash that would read as such an escape is itself escaped. So the
 * original can always be restored, and ordinary names never change.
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

/* Returns "-" if @text is empty or NULL, and otherwise @text. */
const char *text_or_dash(const char *text);

/*
 * Takes the first item off a comma-separated list. After the last item *@list is NULL, and the next
 * call returns false.
 */
bool text_list_next(const char **list, char *item, size_t size);
/* Works like text_list_next(), but trims the item. Use it for lists that a person typed. */
bool text_list_next_word(const char **list, char *item, size_t size);
bool text_list_has(const char *list, const char *name);

/* True if @lines has a whole line that equals the first @length bytes of @line. */
bool text_has_line(const char *lines, const char *line, size_t length);

/* Which bytes to escape. */
enum text_escapes {
	TEXT_INVALID = 1 << 0, /* bytes that are not UTF-8 */
	TEXT_CONTROL = 1 << 1, /* bytes that a terminal would act on */
	TEXT_SPACE = 1 << 2,
	TEXT_PRINTABLE = TEXT_INVALID | TEXT_CONTROL,
};

/* Escapes @from and returns @to. Four times the length of @from, plus one, is enough room. */
const char *text_escape(char *to, size_t size, const char *from, unsigned int escapes);

/* Makes @name safe for a terminal or a log. The result lasts until the end of the block. */
#define TEXT_SHOWN(name) text_escape((char[256]){ 0 }, 256, name, TEXT_PRINTABLE)

/* Undoes text_escape(). Returns false if the result does not fit. */
bool text_unescape(char *to, size_t size, const char *from);

/*
 * Writes @from as one word for a POSIX shell, quoted only if necessary, and returns @to. The word
 * is one line of printable text, which text_escape() leaves unchanged. @size must be at least
 * TEXT_WORD_SIZE().
 */
const char *text_shell_word(char *to, size_t size, const char *from);
#define TEXT_WORD_SIZE(length) (9 * (length) + 16)

/* Quotes a @name of up to 80 bytes for a shell. The result lasts until the end of the block. */
#define TEXT_WORD(name) text_shell_word((char[TEXT_WORD_SIZE(80)]){ 0 }, TEXT_WORD_SIZE(80), name)

/* Parses all of @text as a decimal number from @min to @max. */
bool text_to_number(const char *text, int64_t min, int64_t max, int64_t *number);

/* Returns the value of a hex digit, or -1. */
int text_hex_digit(char digit);

/* Returns the ending of a regular noun that follows @count. */
static inline const char *plural(uint64_t count)
{
	return count == 1 ? "" : "s";
}

#endif
