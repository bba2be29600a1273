/* SPDX-License-Identifier: BSD-2-Clause */
/* From faults to findings. */
#ifndef CTL_COMMANDS_COMPARE_BLAME_REPORT_H
#define CTL_COMMANDS_COMPARE_BLAME_REPORT_H

#include "ctl/commands/compare/blame/analysis.h"

/* It reorders the faults. */
void analysis_report(struct analysis *analysis, struct findings *findings);

#endif
