/* SPDX-License-Identifier: BSD-2-Clause */
#include "diag/consumer.h"

#include <stdlib.h>
#include <sys/param.h>

#define IB_AND_ROCE (PORT_IB | PORT_ROCE)
#define NOT_IWARP (IB_AND_ROCE | PORT_EFA | PORT_OTHER)

static const struct consumer_variables nccl = {
	.list = "NCCL_IB_HCA",
	.dialect = LIST_PREFIXES,
	.index = "NCCL_IB_GID_INDEX",
	.range = "NCCL_IB_ADDR_RANGE",
	.family = "NCCL_IB_ADDR_FAMILY",
	.version = "NCCL_IB_ROCE_VERSION_NUM",
	.pkey = "NCCL_IB_PKEY",
	.pkey_value = "NCCL_IB_PKEY_VALUE",
	.traffic_class = "NCCL_IB_TC",
};

static const struct consumer_variables ucx = {
	.list = "UCX_NET_DEVICES",
	.dialect = LIST_UCX,
	.index = "UCX_IB_GID_INDEX",
	.range = "UCX_IB_ROCE_SUBNETS",
	.pkey = "UCX_IB_PKEY",
	.pkey_by_value = true,
	.traffic_class = "UCX_IB_TRAFFIC_CLASS",
};

static const struct consumer_variables nvshmem = {
	.list = "NVSHMEM_HCA_LIST",
	.dialect = LIST_EXACT,
	.index = "NVSHMEM_IB_GID_INDEX",
	.range = "NVSHMEM_IB_ADDR_RANGE",
	.family = "NVSHMEM_IB_ADDR_FAMILY",
	.version = "NVSHMEM_IB_ROCE_VERSION_NUM",
	.pkey = "NVSHMEM_IB_PKEY_INDEX",
	.traffic_class = "NVSHMEM_IB_TRAFFIC_CLASS",
};

static const struct consumer_variables libfabric = {
	.list = "FI_VERBS_DEVICE_NAME",
	.dialect = LIST_DEVICE_PREFIXES,
	.index = "FI_VERBS_GID_IDX",
};

static const struct consumer_variables mooncake = {
	.list = "MC_TE_FILTERS",
	.dialect = LIST_DEVICES,
	.exclude = "MC_TE_FILTERS_EXCLUDE",
	.index = "MC_GID_INDEX",
	.pkey = "MC_PKEY_INDEX",
	.traffic_class = "MC_IB_TC",
};

static const struct consumer_variables none;

const struct consumer consumers[CONSUMERS] = {
	{ "nccl", &nccl, CONSUMER_NCCL, .uses = IB_AND_ROCE | PORT_EFA },
	{ "rccl", &nccl, CONSUMER_RCCL, .uses = IB_AND_ROCE | PORT_EFA },
	{ "ucx", &ucx, CONSUMER_UCX, .uses = NOT_IWARP, .mixes = NOT_IWARP },
	{ "openmpi", &ucx, CONSUMER_OPENMPI, .uses = IB_AND_ROCE | PORT_EFA, .mixes = IB_AND_ROCE },
	{ "nvshmem", &nvshmem, CONSUMER_NVSHMEM, .uses = IB_AND_ROCE },
	{ "libfabric", &libfabric, CONSUMER_LIBFABRIC, .uses = IB_AND_ROCE | PORT_IWARP | PORT_EFA,
	  .mixes = IB_AND_ROCE | PORT_IWARP, .needs_address = true, .needs_index = true },
	{ "mooncake", &mooncake, CONSUMER_MOONCAKE, .uses = IB_AND_ROCE, .needs_index = true },
	{ "perftest", &none, CONSUMER_PERFTEST, .uses = NOT_IWARP, .mixes = NOT_IWARP },
};

/* Of the devices with no transport of their own, EFA alone has a node GUID of zero. */
enum port_kind port_kind_of(const struct host_device *device, const struct host_port *port)
{
	switch (port->transport) {
	case RDMAMAP_TRANSPORT_IB:
		return PORT_IB;
	case RDMAMAP_TRANSPORT_ROCE:
		return PORT_ROCE;
	case RDMAMAP_TRANSPORT_IWARP:
		return PORT_IWARP;
	default:
		return strcmp(device->node_guid, "0000:0000:0000:0000") == 0 ? PORT_EFA
									     : PORT_OTHER;
	}
}

const char *port_kind_name(enum port_kind kind)
{
	switch (kind) {
	case PORT_IB:
		return "InfiniBand";
	case PORT_ROCE:
		return "RoCE";
	case PORT_IWARP:
		return "iWARP";
	case PORT_EFA:
		return "EFA";
	default:
		return "another transport";
	}
}

struct device_list consumer_exclusion(const struct consumer *consumer)
{
	const struct consumer_variables *variables = consumer->variables;
	struct device_list list = device_list_read(
		variables->exclude ? variables->exclude : variables->list, variables->dialect);

	list.negated |= variable_text(variables->exclude) != NULL;
	return list;
}

const char *variable_text(const char *variable)
{
	const char *value = variable ? getenv(variable) : NULL;

	return value && *value ? value : NULL;
}

int32_t variable_number(const char *variable)
{
	const char *value = variable_text(variable);
	char *end = NULL;
	const long number = value ? strtol(value, &end, 0) : -1;

	return end == value || number < 0 ? -1 : (int32_t)MIN(number, INT32_MAX);
}
