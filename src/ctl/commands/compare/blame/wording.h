/* SPDX-License-Identifier: BSD-2-Clause */
/* The finding for each kind of verdict. */
#ifndef CTL_COMMANDS_COMPARE_BLAME_WORDING_H
#define CTL_COMMANDS_COMPARE_BLAME_WORDING_H

#include "ctl/commands/compare/blame/inquiry.h"

struct verdict_wording {
	const char *id;
	const char *evidence;
	const char *fix;
	const char *of_many; /* the evidence where one finding holds many culprits */
};

/* By enum verdict_kind. */
extern const struct verdict_wording verdict_wordings[];

#endif
