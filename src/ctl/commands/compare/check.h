/* SPDX-License-Identifier: BSD-2-Clause */
/* The checks of recordings. */
#ifndef CTL_COMMANDS_COMPARE_CHECK_H
#define CTL_COMMANDS_COMPARE_CHECK_H

#include "ctl/commands/compare/cluster.h"

/* Adds every finding. It reorders the attachments. */
void cluster_check(struct cluster *cluster);

#endif
