/* SPDX-License-Identifier: BSD-2-Clause */
/* What compare keeps of many recordings: a few fields of each rail, not the hosts. */
#ifndef CTL_COMMANDS_COMPARE_CLUSTER_H
#define CTL_COMMANDS_COMPARE_CLUSTER_H

#include <sys/types.h>

#include "config/config.h"
#include "diag/finding.h"
#include "host/host.h"
#include "util/range.h"

struct node {
	const char *path;
	const char *name; /* the hostname, or the path if that does not tell it from the others */
	char hostname[sizeof(((struct host *)0)->hostname)];
	dev_t file_device;
	ino_t file_inode;
	int32_t active_ports;
	bool lacks_rail; /* a finding says so already */
};

/* An address on a port, or an InfiniBand port in its fabric. */
struct attachment {
	struct range subnet; /* for a fabric, its subnet prefix */
	bool is_fabric;
	size_t node;
	size_t rank;
	struct ip_address address;
	int32_t state;
	int32_t ibdev_index;
	int32_t port;
	int32_t transport;
	int32_t gid_type;
	int32_t gid_index;
	int32_t mtu;
	int32_t rdma_mtu;
	int32_t pkey;
	char device[RDMAMAP_DEVICE_SIZE];
	char netdev[RDMAMAP_NETDEV_SIZE];
	char reason[RDMAMAP_REASON_SIZE];
	char *pkey_table; /* of a fabric's port, from malloc() */
};

struct cluster {
	struct config config;
	ARRAY(struct range) joined; /* --subnet */
	ARRAY(struct node) nodes;
	ARRAY(struct attachment) attachments;
	struct findings findings;
};

/* Adds a recording, unless that very file is there already. Returns an exit status. */
int cluster_add(struct cluster *cluster, const char *path);
/* Call it once, when all are added. */
void cluster_name_nodes(struct cluster *cluster);
void cluster_free(struct cluster *cluster);

/* Adds every finding. It reorders the attachments. */
void cluster_check(struct cluster *cluster);

#endif
