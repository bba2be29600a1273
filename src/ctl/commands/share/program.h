/* SPDX-License-Identifier: BSD-2-Clause */
/* Whether the loader would put a preloaded library into a program. */
#ifndef CTL_COMMANDS_SHARE_PROGRAM_H
#define CTL_COMMANDS_SHARE_PROGRAM_H

#include <stdbool.h>

/*
 * Of what execvp() would run for @name, or of a script's interpreter. Complains if it would not.
 * What cannot be found or read gets the benefit of the doubt.
 */
bool program_is_reachable(const char *name);

#endif
