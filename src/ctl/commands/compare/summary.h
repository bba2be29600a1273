/* SPDX-License-Identifier: BSD-2-Clause */
/* What compare prints. */
#ifndef CTL_COMMANDS_COMPARE_SUMMARY_H
#define CTL_COMMANDS_COMPARE_SUMMARY_H

#include "ctl/commands/compare/cluster.h"
#include "ctl/commands/compare/mesh/mesh.h"

void summary_write_json(struct buffer *out, const struct cluster *cluster, const struct mesh *mesh);
void summary_write_text(struct buffer *out, const struct cluster *cluster, const struct mesh *mesh);
/* On standard error. */
void summary_name_skipped(const struct cluster *cluster);

#endif
