/* SPDX-License-Identifier: BSD-2-Clause */
/* Names the values in an answer, and clears, checks and compares answers. */
#include "snapshot/answer.h"

#include <errno.h>

#include "util/array.h"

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

const char *rdmamap_function_name(int32_t function)
{
	static const char names[][4] = { "", "pf", "vf", "sf" };

	return NAME_OF(names, function);
}

int rdmamap_answer_sockaddr(const struct rdmamap_answer *answer, uint16_t port,
			    struct sockaddr_storage *address)
{
	if (!answer || !address)
		return -EINVAL;

	const struct ip_address local = answer_address(answer);

	if (!ip_length(&local))
		return -EADDRNOTAVAIL;
	return (int)ip_to_sockaddr(&local, answer->ifindex, port, address);
}

#define TEXT(member)                                                 \
	{                                                            \
		offsetof(struct rdmamap_answer, member),             \
			sizeof(((struct rdmamap_answer *)0)->member) \
	}

static const struct {
	uint16_t offset;
	uint16_t size;
} texts[] = { TEXT(device), TEXT(netdev),  TEXT(label), TEXT(lower_netdev), TEXT(pci),
	      TEXT(reason), TEXT(address), TEXT(gid),	TEXT(mac) };

/* Numbers become -1 and texts empty. The counts and bytes from "ambiguous" to "device" become 0. */
void answer_clear(struct rdmamap_answer *answer)
{
	const size_t bytes = offsetof(struct rdmamap_answer, ambiguous);

	memset(answer, 0xff, sizeof(*answer));
	memset((char *)answer + bytes, 0, offsetof(struct rdmamap_answer, device) - bytes);
	for (size_t i = 0; i < ARRAY_SIZE(texts); i++)
		memset((char *)answer + texts[i].offset, 0, texts[i].size);
}

bool answer_is_sound(const struct rdmamap_answer *answer)
{
	for (size_t i = 0; i < ARRAY_SIZE(texts); i++)
		if (((const char *)answer)[texts[i].offset + texts[i].size - 1])
			return false;
	return answer->vlan_count <= RDMAMAP_MAX_VLANS && answer->mac_len <= RDMAMAP_MAX_MAC_BYTES;
}

struct ip_address answer_address(const struct rdmamap_answer *answer)
{
	return ip_from_bytes(answer->family > 0 ? answer->family : 0, answer->address_bytes);
}

bool answer_subnet_has(const struct rdmamap_answer *answer, const struct ip_address *other)
{
	const struct ip_address address = answer_address(answer);

	return ip_in_subnet(other, &address, answer->prefix_len);
}

bool answer_same_port(const struct rdmamap_answer *a, const struct rdmamap_answer *b)
{
	return a->ibdev_index == b->ibdev_index && a->port == b->port;
}

bool answer_is_active(const struct rdmamap_answer *answer)
{
	return answer->state == RDMAMAP_STATE_ACTIVE;
}

bool answer_is_routable(const struct rdmamap_answer *answer)
{
	const struct ip_address address = answer_address(answer);

	return address.family && !ip_is_link_local(&address);
}

int32_t roce_mtu_within(int32_t netdev_mtu, int32_t limit)
{
	while (limit > ROCE_SMALLEST_MTU && limit > netdev_mtu - ROCE_OVERHEAD)
		limit /= 2;
	return limit;
}
