/* SPDX-License-Identifier: BSD-2-Clause */
/* What each kind of netdev, by its IFLA_INFO_KIND, does with a frame. */
#ifndef KERNEL_LINK_KIND_H
#define KERNEL_LINK_KIND_H

#include <stdint.h>

/* A kind with none of the last three decides for itself what goes on the wire. */
enum link_traits {
	LINK_ON_PARENT =
		1 << 0, /* it sends through its parent; a veth's or a GRE's is no such thing */
	LINK_HAS_MEMBERS = 1 << 1, /* other links can have it as their master */
	LINK_PLAIN = 1 << 2,	   /* it passes a frame on as it is */
	LINK_TAGS = 1 << 3,	   /* it adds a VLAN tag */
	LINK_TUNNEL = 1 << 4,	   /* it wraps the frame */
};

/* @kind is empty for hardware. Returns enum link_traits: 0 for a kind that is not known. */
uint32_t link_traits_of(const char *kind);

#endif
