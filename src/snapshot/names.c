/* SPDX-License-Identifier: BSD-2-Clause */
/* The names of the choices in an answer, and its address as a socket address. */
#include "rdmamap.h"
#include "snapshot/lookup.h"

#define NAME_OF(names, value) ((size_t)(value) < ARRAY_SIZE(names) ? (names)[value] : "")

const char *rdmamap_transport_name(int32_t transport)
{
	static const char names[][8] = { "", "ib", "roce", "iwarp", "other" };

	return NAME_OF(names, transport);
}

const char *rdmamap_gid_type_name(int32_t gid_type)
{
	static const char names[][8] = { "", "ib", "roce-v1", "roce-v2" };

	return NAME_OF(names, gid_type);
}

const char *rdmamap_state_name(int32_t state)
{
	static const char names[][12] = { "", "active", "standby", "down", "unusable" };

	return NAME_OF(names, state);
}

const char *rdmamap_port_state_name(int32_t port_state)
{
	static const char names[][16] = { "", "down", "init", "armed", "active", "active-defer" };

	return NAME_OF(names, port_state);
}

int rdmamap_answer_sockaddr(const struct rdmamap_answer *answer, uint16_t port,
			    struct sockaddr_storage *address)
{
	const struct ip_address local = answer_address(answer);

	if (!ip_length(&local))
		return -EADDRNOTAVAIL;
	return (int)ip_to_sockaddr(&local, answer->ifindex, port, address);
}
