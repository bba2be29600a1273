/* SPDX-License-Identifier: BSD-2-Clause */
/* From verdicts to findings. */
#ifndef CTL_COMMANDS_COMPARE_BLAME_REPORT_H
#define CTL_COMMANDS_COMPARE_BLAME_REPORT_H

#include "ctl/commands/compare/blame/inquiry.h"

/* It reorders the verdicts. */
void inquiry_report(struct inquiry *inquiry, struct findings *findings);

#endif
