/* SPDX-License-Identifier: BSD-2-Clause */
/* The log of changed answers. */
#ifndef MAPD_JOURNAL_H
#define MAPD_JOURNAL_H

#include "query/changes.h"

/* One line for each. Addresses that have nothing to do with RDMA are logged only with --verbose. */
void journal_changes(const change_list *changes, uint64_t generation);

#endif
