/* SPDX-License-Identifier: BSD-2-Clause */
/* Lists the kinds of netdev, and what each does with a frame. */
#include "kernel/link_kind.h"

#include <string.h>

#include "util/array.h"

static const struct {
	const char *name;
	uint32_t traits;
} kinds[] = {
	{ "", LINK_PLAIN },
	{ "veth", LINK_PLAIN },
	{ "vlan", LINK_ON_PARENT | LINK_TAGS },
	{ "macvlan", LINK_ON_PARENT | LINK_PLAIN },
	{ "macvtap", LINK_ON_PARENT | LINK_PLAIN },
	{ "ipvlan", LINK_ON_PARENT | LINK_PLAIN },
	{ "ipvtap", LINK_ON_PARENT | LINK_PLAIN },
	{ "macsec", LINK_ON_PARENT | LINK_TUNNEL },
	{ "vxlan", LINK_ON_PARENT | LINK_TUNNEL },
	{ "bond", LINK_HAS_MEMBERS | LINK_PLAIN },
	{ "team", LINK_HAS_MEMBERS | LINK_PLAIN },
	{ "bridge", LINK_HAS_MEMBERS | LINK_PLAIN },
	{ "vrf", LINK_HAS_MEMBERS },
	{ "openvswitch", LINK_HAS_MEMBERS },
	{ "dummy", LINK_PLAIN },
	{ "dsa", LINK_PLAIN },
	{ "tun", LINK_PLAIN },
	{ "geneve", LINK_TUNNEL },
	{ "gretap", LINK_TUNNEL },
	{ "ip6gretap", LINK_TUNNEL },
	{ "erspan", LINK_TUNNEL },
	{ "ip6erspan", LINK_TUNNEL },
};

uint32_t link_traits_of(const char *kind)
{
	for (size_t i = 0; i < ARRAY_SIZE(kinds); i++)
		if (strcmp(kind, kinds[i].name) == 0)
			return kinds[i].traits;
	return 0;
}
