/* SPDX-License-Identifier: BSD-2-Clause */
/* Which ports of different hosts belong together. Each needs the attachments node by node. */
#ifndef CTL_COMMANDS_COMPARE_MATCH_MATCH_H
#define CTL_COMMANDS_COMPARE_MATCH_MATCH_H

#include "ctl/commands/compare/cluster.h"

/* prefixes.c: moves an address with an odd prefix length into the subnet that the others have. */
void match_prefixes(struct cluster *cluster);
/* routed.c: makes rails of the ports whose subnets routers join. */
void match_routed_rails(struct cluster *cluster);
/* models.c: numbers the cards' models. */
void match_models(struct cluster *cluster);

#endif
