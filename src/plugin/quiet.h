/* SPDX-License-Identifier: BSD-2-Clause */
/* Keeps libibverbs' warning of a low RLIMIT_MEMLOCK from the program's standard error. */
#ifndef PLUGIN_QUIET_H
#define PLUGIN_QUIET_H

/* Call it before each scan. It does nothing unless libibverbs is about to warn. */
void quiet_start_verbs(void);

#endif
