/* SPDX-License-Identifier: BSD-2-Clause */
/* Answers the shell's completion script. */
#ifndef CTL_COMPLETE_H
#define CTL_COMPLETE_H

#include "ctl/common/command.h"

/*
 * The last of the @count @words is being typed. This prints a line with the kind of name that the
 * shell should add by itself, such as "file", and then a line for each word that fits.
 * A word may be printed more than once.
 */
int complete_words(struct invocation *invocation, char **words, size_t count);

#endif
