/* SPDX-License-Identifier: BSD-2-Clause */
/* Keeps what libibverbs prints during a scan from the program's standard error. */
#ifndef PLUGIN_QUIET_H
#define PLUGIN_QUIET_H

#include <stdio.h>

/* Returns what to give to quiet_end(), from the same thread. */
FILE *quiet_begin(void);
void quiet_end(FILE *real);

#endif
