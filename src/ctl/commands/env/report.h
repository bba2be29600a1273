/* SPDX-License-Identifier: BSD-2-Clause */
/* A plan as a shell, a script or a person reads it. */
#ifndef CTL_COMMANDS_ENV_REPORT_H
#define CTL_COMMANDS_ENV_REPORT_H

#include "ctl/commands/env/plan.h"

/* Prints the settings or the refusal, and returns env's exit status. */
int env_report(const struct env_plan *plan);
/* Only what goes to standard error beside the settings. */
void env_report_notes(const struct env_plan *plan);
void env_refuse_unless_plain(struct env_plan *plan);

#endif
