/* SPDX-License-Identifier: BSD-2-Clause */
/* The findings that compare can report. */
#ifndef CTL_COMMANDS_COMPARE_IDS_H
#define CTL_COMMANDS_COMPARE_IDS_H

/* Up to a NULL. */
extern const char *const compare_ids[];

#endif
