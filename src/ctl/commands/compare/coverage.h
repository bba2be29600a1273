/* SPDX-License-Identifier: BSD-2-Clause */
/* The rails that no check has seen beside another host's. */
#ifndef CTL_COMMANDS_COMPARE_COVERAGE_H
#define CTL_COMMANDS_COMPARE_COVERAGE_H

#include "ctl/commands/compare/cluster.h"

/* Call it after the checks. It reorders the attachments. */
void cluster_check_coverage(struct cluster *cluster);

#endif
