/* SPDX-License-Identifier: BSD-2-Clause */
/* ping's results for people: a table, each kind of failure once, and what could not be judged. */
#ifndef CTL_COMMANDS_PING_REPORT_REPORT_H
#define CTL_COMMANDS_PING_REPORT_REPORT_H

#include "ctl/commands/ping/report/results.h"

void ping_write_report(struct buffer *out, const struct ping_results *results);

#endif
