/* SPDX-License-Identifier: BSD-2-Clause */
/* Matches a typed word with the known ones, and proposes the closest after a slip. */
#include "ctl/common/spelling.h"

#include <ctype.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>

#include "util/text.h"

#define FAR SIZE_MAX
#define LEAST_ABBREVIATION 3
#define MOST_HINTS 3

static bool next_word(const char **known, char word[SPELLING_WORD_SIZE])
{
	const char *start = *known + strspn(*known, " ");
	const size_t length = strcspn(start, " ");

	snprintf(word, SPELLING_WORD_SIZE, "%.*s", (int)length, start);
	*known = start + length;
	return length > 0;
}

/* Copies a word in lower case without its separators, and returns the new length. */
static size_t fold(char to[SPELLING_WORD_SIZE], const char *from)
{
	size_t length = 0;

	for (; *from && length + 1 < SPELLING_WORD_SIZE; from++)
		if (!strchr("-_" TEXT_WHITE_SPACE, *from))
			to[length++] = (char)tolower((unsigned char)*from);
	to[length] = '\0';
	return length;
}

/* Counts the letters that are added, left out, changed, or swapped with the next. */
static size_t count_edits(const char *a, size_t a_length, const char *b, size_t b_length)
{
	uint8_t edits[SPELLING_WORD_SIZE][SPELLING_WORD_SIZE];

	for (size_t i = 0; i <= a_length; i++) {
		for (size_t j = 0; j <= b_length; j++) {
			int least = (int)(i + j);

			if (i && j)
				least = MIN(MIN(edits[i - 1][j], edits[i][j - 1]) + 1,
					    edits[i - 1][j - 1] + (a[i - 1] != b[j - 1]));
			if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
				least = MIN(least, edits[i - 2][j - 2] + 1);
			edits[i][j] = (uint8_t)least;
		}
	}
	return edits[a_length][b_length];
}

/* Returns 0 for the same word, 1 for one slip, 2 for an abbreviation and 3 for two slips. */
static size_t distance(const char *typed, const char *word)
{
	char a[SPELLING_WORD_SIZE];
	char b[SPELLING_WORD_SIZE];
	const size_t a_length = fold(a, typed);
	const size_t b_length = fold(b, word);
	const size_t edits = count_edits(a, a_length, b, b_length);

	if (!edits || (edits == 1 && MIN(a_length, b_length) > 1))
		return edits;
	if (a_length >= LEAST_ABBREVIATION && strstr(b, a) == b)
		return 2;
	return edits == 2 && a_length > 5 ? 3 : FAR;
}

bool spelling_find(char found[SPELLING_WORD_SIZE], const char *typed, const char *known)
{
	while (next_word(&known, found))
		if (distance(typed, found) == 0)
			return true;
	return false;
}

const char *spelling_hint(char hint[SPELLING_HINT_SIZE], const char *typed, const char *known)
{
	char word[SPELLING_WORD_SIZE];
	struct buffer closest = { 0 };
	size_t least = FAR;
	size_t count = 0;

	for (const char *rest = known; next_word(&rest, word);)
		least = MIN(least, distance(typed, word));
	while (least != FAR && count < MOST_HINTS && next_word(&known, word)) {
		if (distance(typed, word) != least)
			continue;
		buffer_add_text(buffer_next_item(&closest, " or "), word);
		count++;
	}
	hint[0] = '\0';
	if (count)
		snprintf(hint, SPELLING_HINT_SIZE, " Did you mean %s?", buffer_text(&closest));
	buffer_free(&closest);
	return hint;
}
