/* SPDX-License-Identifier: BSD-2-Clause */
/* The finding for each kind of fault. */
#ifndef CTL_COMMANDS_COMPARE_BLAME_WORDING_H
#define CTL_COMMANDS_COMPARE_BLAME_WORDING_H

#include "ctl/commands/compare/blame/analysis.h"

struct fault_wording {
	const char *id;
	const char *evidence;
	const char *fix;
	const char *of_many; /* the evidence where one finding holds many culprits */
	bool is_warning;
};

/* By enum fault_kind. */
extern const struct fault_wording fault_wordings[];

#endif
