/* SPDX-License-Identifier: BSD-2-Clause */
/* Matches words as people type them, ignoring case and the separators "-", "_" and " ". */
#ifndef CTL_COMMON_SPELLING_H
#define CTL_COMMON_SPELLING_H

#include "util/buffer.h"

#define SPELLING_WORD_SIZE 48

/* @known lists the right words, each after a space, as in " show lookup". */

/* Stores the known word that @typed matches, or returns false. */
bool spelling_find(char found[SPELLING_WORD_SIZE], const char *typed, const char *known);

#define SPELLING_HINT_SIZE 192

/* Writes and returns a hint such as " Did you mean lookup?". It is empty if no word is close. */
const char *spelling_hint(char hint[SPELLING_HINT_SIZE], const char *typed, const char *known);
/* Valid until the end of the enclosing block. */
#define SPELLING_HINT(typed, known) spelling_hint((char[SPELLING_HINT_SIZE]){ 0 }, typed, known)

#endif
