/* SPDX-License-Identifier: BSD-2-Clause */
/* How much it matters that values differ. These fit the assess member of a struct property. */
#ifndef CTL_COMMANDS_COMPARE_SEVERITY_H
#define CTL_COMMANDS_COMPARE_SEVERITY_H

#include "ctl/commands/compare/subnet.h"

/* A fault only where subnets overlap, and an error if one of those leaves out a host. */
bool assess_prefixes(const struct cluster *cluster, const struct subnet *subnet,
		     enum severity *severity);
/* An error for two tags. A switch may put untagged frames on the VLAN that others tag. */
bool assess_vlans(const struct cluster *cluster, const struct subnet *subnet,
		  enum severity *severity);
/* A note if only unlike cards differ. */
bool assess_rates(const struct cluster *cluster, const struct subnet *subnet,
		  enum severity *severity);
/* Notes if only the ECN bits differ. */
bool assess_forced_classes(const struct cluster *cluster, const struct subnet *subnet,
			   enum severity *severity);
bool assess_cm_classes(const struct cluster *cluster, const struct subnet *subnet,
		       enum severity *severity);

#endif
