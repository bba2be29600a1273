/* SPDX-License-Identifier: BSD-2-Clause */
#include "diag/predict.h"

#include <stdlib.h>
#include <strings.h>

const struct host_gid *entry_at(const struct host_port *port, int32_t index)
{
	ARRAY_FOR_EACH(entry, port->gids)
		if (entry->index == index)
			return entry;
	return NULL;
}

bool range_holds(const struct range *range, const struct host_gid *entry)
{
	const struct ip_address address = ip_from_gid(entry->gid);

	return ip_in_subnet(&address, &range->network, range->prefix_len);
}

/*
 * It starts from index 0, where a hole counts as IPv6. It leaves an entry of the wrong family for
 * any in range, and one that is link-local or of the wrong version for a good one in range.
 */
int32_t predict_nccl(const struct host_port *port, const struct range *range, int32_t gid_type)
{
	const struct host_gid *held = entry_at(port, 0);

	ARRAY_FOR_EACH(entry, port->gids) {
		const int32_t family = held ? ip_from_gid(held->gid).family : AF_INET6;
		const bool content =
			held && !gid_is_link_local(held->gid) && held->type == gid_type;

		if (range_holds(range, entry) &&
		    (family != range->network.family ||
		     (!content && !gid_is_link_local(entry->gid) && entry->type == gid_type)))
			held = entry;
	}
	return held ? held->index : 0;
}

static bool any_holds(const struct range *subnets, size_t count, const struct host_gid *entry)
{
	for (size_t i = 0; i < count; i++)
		if (range_holds(&subnets[i], entry))
			return true;
	return count == 0;
}

/* v2 before v1, then IPv4 before IPv6; recent releases then put link-local entries last. */
static int32_t ucx_rank(const struct host_gid *entry, bool recent)
{
	return 4 * (entry->type != RDMAMAP_GID_ROCE_V2) +
	       2 * (ip_from_gid(entry->gid).family != AF_INET) +
	       (recent && gid_is_link_local(entry->gid));
}

static int32_t ucx_choice(const struct host_port *port, const struct range *subnets, size_t count,
			  bool recent)
{
	const struct host_gid *best = NULL;

	ARRAY_FOR_EACH(entry, port->gids)
		if (any_holds(subnets, count, entry) &&
		    (!best || ucx_rank(entry, recent) < ucx_rank(best, recent)))
			best = entry;
	return best ? best->index : -1;
}

int32_t predict_ucx(const struct host_port *port, const struct range *subnets, size_t count)
{
	const int32_t index = ucx_choice(port, subnets, count, true);

	/* Given no index, it takes a port whose entry 0 it cannot read for one with no address. */
	return entry_at(port, 0) && index == ucx_choice(port, subnets, count, false) ? index : -1;
}

/* Whether UCX_TLS leaves a transport that uses RDMA ports. */
static bool allows_verbs(const char *list)
{
	static const char *const verbs[] = { "all", "ib", "rc", "ud", "dc", "srd" };
	const bool negated = *list == '^';

	for (const char *at = list + negated; *at; at += *at == ',') {
		at += *at == '\\';

		const size_t length = strcspn(at, negated ? "," : ",_:");

		for (size_t i = 0; i < ARRAY_SIZE(verbs); i++)
			if (length == strlen(verbs[i]) && memcmp(at, verbs[i], length) == 0 &&
			    (!negated || strcmp(verbs[i], "ib") == 0))
				return !negated;
		at += strcspn(at, ",");
	}
	return negated;
}

static const char *ucx_without_rdma(void)
{
	const char *transports = getenv("UCX_TLS");

	return transports && !allows_verbs(transports) ? "UCX_TLS" : NULL;
}

/* On EFA it goes through a plug-in, and its own InfiniBand transport plays no part. */
static const char *nccl_without_rdma(enum port_kind kind)
{
	const char *disable = getenv("NCCL_IB_DISABLE");
	const char *net = getenv("NCCL_NET");

	if (kind != PORT_EFA && disable && strtoll(disable, NULL, 0) != 0)
		return "NCCL_IB_DISABLE";
	if (net &&
	    (strcasecmp(net, "Socket") == 0 || (kind == PORT_EFA && strcasecmp(net, "IB") == 0)))
		return "NCCL_NET";
	return NULL;
}

/* Utility providers, whose names begin with ofi_, run above a core one and rule none out. */
bool predict_allows_provider(const char *name)
{
	const char *providers = variable_text("FI_PROVIDER");
	const bool negated = providers && *providers == '^';
	bool names_core = false;

	for (const char *at = providers ? providers + negated : ""; *at; at += *at != '\0') {
		const size_t length = strcspn(at, ",;");

		if (length == strlen(name) && strncasecmp(at, name, length) == 0)
			return !negated;
		names_core |= strncasecmp(at, "ofi_", strlen("ofi_")) != 0;
		at += length;
	}
	return negated || !names_core;
}

static const char *libfabric_without_rdma(enum port_kind kind)
{
	return predict_allows_provider(kind == PORT_EFA ? "efa" : "verbs") ? NULL : "FI_PROVIDER";
}

const char *predict_without_rdma(const struct consumer *consumer, enum port_kind kind)
{
	switch (consumer->id) {
	case CONSUMER_NCCL:
	case CONSUMER_RCCL:
		return nccl_without_rdma(kind);
	case CONSUMER_UCX:
		return ucx_without_rdma();
	case CONSUMER_OPENMPI:
		return kind == PORT_EFA ? NULL : ucx_without_rdma();
	case CONSUMER_LIBFABRIC:
		return libfabric_without_rdma(kind);
	case CONSUMER_MOONCAKE:
		return getenv("MC_FORCE_TCP") ? "MC_FORCE_TCP" : NULL;
	default:
		return NULL;
	}
}

bool predict_mooncake_prefers_nccl(void)
{
	return getenv("MC_USE_TENT") || getenv("MC_USE_TEV1");
}
