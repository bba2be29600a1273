/* SPDX-License-Identifier: BSD-2-Clause */
/* Tells what each kind of netdev (IFLA_INFO_KIND) does with a frame. */
#ifndef KERNEL_LINK_KIND_H
#define KERNEL_LINK_KIND_H

#include <stdint.h>

/* If a kind is not LINK_PLAIN, LINK_TAGS or LINK_TUNNEL, its frames cannot be predicted. */
enum link_traits {
	LINK_ON_PARENT =
		/*
		 * It sends through its parent; the IFLA_LINK of a veth or a GRE link is not a
		 * parent in this sense.
		 */
		1 << 0,
	LINK_HAS_MEMBERS = 1 << 1, /* other links can have it as their master */
	LINK_PLAIN = 1 << 2,	   /* it passes a frame on as it is */
	LINK_TAGS = 1 << 3,	   /* it adds a VLAN tag */
	LINK_TUNNEL = 1 << 4,	   /* it wraps the frame */
};

/* Returns the enum link_traits of @kind, or 0 if it is unknown. Hardware has the kind "". */
uint32_t link_traits_of(const char *kind);

#endif
