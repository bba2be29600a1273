/* SPDX-License-Identifier: BSD-2-Clause */
/* The groups of a finding: who its fault is about. */
#ifndef CTL_COMMANDS_COMPARE_BLAME_MEMBERS_H
#define CTL_COMMANDS_COMPARE_BLAME_MEMBERS_H

#include "ctl/commands/compare/blame/analysis.h"
#include "ctl/commands/compare/groups.h"

void fault_add_members(struct grouping *grouping, struct mesh *mesh,
		       const struct blame_fault *fault);

#endif
