/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The inventory holds what the comparison needs from many recordings: a node for each host, and
 * an attachment for each of its addresses. The recordings themselves are not kept.
 */
#ifndef CLUSTER_INVENTORY_H
#define CLUSTER_INVENTORY_H

#include "cluster/common.h"
#include "config/config.h"

struct node {
	struct origin origin;
	const char *name;
	int32_t active_ports;
	int32_t rails;		 /* how many working rails a job would get */
	struct buffer lost;	 /* describes its lost rails, if it has any */
	bool knows_routes;	 /* its recording has the routing tables */
	bool is_reported;	 /* a finding has already said that it lacks a rail */
	bool has_unmatched_port; /* such a port may be on any routed rail */
};

/* The kinds of group within which attachments are compared. */
enum group_kind {
	GROUP_SUBNET,
	GROUP_JOINED, /* a range that the user gave with --subnet */
	GROUP_ROUTED, /* one port of each host, in subnets that routers join */
	GROUP_FABRIC, /* the InfiniBand ports with one subnet prefix */
	GROUP_BARE,   /* the ports of a transport that has no addresses, such as EFA */
};

/* Special values of an attachment's traffic_class. */
#define CLASS_UNKNOWN (-1)
#define CLASS_NOT_FORCED (-2)

struct card {
	int32_t pci_device_id;
	char board_id[sizeof(((struct host_device *)0)->board_id)];
	char firmware[sizeof(((struct host_device *)0)->firmware)];
	char pci[HOST_PCI_SIZE];
	size_t model; /* a number that cards of one model share, or 0 if the model is unknown */
};

/* An address of a host, with the RDMA port behind it if any, or a port that needs no address. */
struct attachment {
	/* These three say which group it is compared in. */
	enum group_kind kind;
	struct range subnet; /* the group's range, or a fabric's subnet prefix */
	size_t rail;	     /* the number of the routed rail */

	struct range link; /* its own subnet, after inventory_match() has corrected an odd prefix */
	size_t node;
	size_t rank; /* its position when it was added: by node, and then the best answer first */
	struct ip_address address;
	int32_t prefix_len;
	int32_t state;
	int32_t ifindex;
	int32_t ibdev_index;
	int32_t port;
	int32_t transport;
	int32_t gid_type;
	int32_t gid_index;
	int32_t mtu;
	int32_t rdma_mtu;
	int32_t pkey;
	int32_t rate_mbps;
	int32_t traffic_class; /* the class that the driver forces */
	int32_t cm_tos;	       /* the default class of rdma_cm */
	uint32_t reported;     /* a bit for each property that a finding has reported */
	uint16_t vlans[RDMAMAP_MAX_VLANS];
	uint8_t vlan_count;
	bool is_primary;  /* it is on a port, and is its netdev's best address in its subnet */
	bool has_gateway; /* some route through its netdev has a gateway */
	bool is_covered;  /* it was compared with another host's, or a finding says why not */
	char device[RDMAMAP_DEVICE_SIZE];
	char netdev[RDMAMAP_NETDEV_SIZE];
	char reason[RDMAMAP_REASON_SIZE];
	struct card card;
	char *pkey_table; /* as text from malloc(); only in GROUP_FABRIC */
};

struct inventory {
	const struct config *config;
	ARRAY(struct range) joined; /* the ranges of --subnet */
	ARRAY(struct node) nodes;
	ARRAY(struct attachment)
	attachments; /* in the order of their nodes, until the checks run */

	/* The checks fill in the rest. */
	struct findings *findings;
	size_t models;			/* one more than the highest model number */
	int32_t usual_ports;		/* the most common number of active ports on a host */
	int32_t usual_rails;		/* the most common number of rails on a host */
	size_t uncompared;		/* the number of rails that match no other host's */
	ARRAY(enum cluster_id) skipped; /* the checks for which some recording lacks the data */
	struct buffer missing_links;	/* names the routed rails that missing-port must mention */
};

/* One host's attachments in a subnet. The best one of each active port comes first. */
struct presence {
	struct node *node;
	struct attachment *items;
	size_t count; /* the number of active ports; any other attachments follow them */
};

/*
 * The attachments that are compared with each other, divided by host. They usually share a subnet,
 * but may instead share a routed rail, an InfiniBand fabric, a card model or a single address.
 */
struct subnet {
	char name[INET6_ADDRSTRLEN + 24];
	const struct attachment *any;
	ARRAY(struct presence) hosts; /* in the order of the nodes */
	size_t usual; /* the most common number of active ports, among hosts that have any */
	size_t active_hosts;
	bool on_port; /* some address is on an RDMA port, whether that is active or not */
};

/* What a struct subnet stands for. That decides which properties are compared in it. */
enum subnet_scope {
	IN_ADDRESSES = 1 << 0, /* an IP subnet or a routed rail */
	IN_FABRIC = 1 << 1,
	IN_BARE_PORTS = 1 << 2,
	IN_LINK = 1 << 3,	 /* a single IP subnet, even if it is part of a routed rail */
	IN_SHARED_LINK = 1 << 4, /* such a subnet that is not point-to-point */
	IN_MODEL = 1 << 5,
};

/* inventory.c */

/* Adds a node for @host. @path and @line are as for origin_init(). */
int inventory_add(struct inventory *inventory, const char *path, size_t line, struct host *host,
		  struct error *error);
/* Gives each node its name. Call it once, after all nodes are added. */
void inventory_name_nodes(struct inventory *inventory);
void inventory_free(struct inventory *inventory);
/* Orders two attachments by their node alone. */
int attachment_compare_nodes(const void *left, const void *right);

/* checks.c */

/* Runs every check, which adds the findings. It reorders the attachments. */
void inventory_check(struct inventory *inventory);

/* match.c */

/* Decides which attachments belong together. They must still be in the order of their nodes. */
void inventory_match(struct inventory *inventory);

/* missing.c */

/* Reports the hosts that lack a rail in @subnet. Returns true if it added a finding. */
bool subnet_check_presence(struct inventory *inventory, const struct subnet *subnet);
/* Reports a rail that is active on no host, unless no host has any active port. */
void subnet_check_outage(struct inventory *inventory, const struct subnet *subnet);
/* Reports the hosts of a routed rail that have no route to the rest of it. */
void subnet_check_gateways(struct inventory *inventory, const struct subnet *subnet);
/* Reports hosts with too few ports or rails that the checks of the subnets have not named. */
void inventory_check_totals(struct inventory *inventory);

/* properties.c */

/* Reports each property in which the hosts' active ports differ. @scopes has enum subnet_scope. */
void subnet_check_properties(struct inventory *inventory, const struct subnet *subnet,
			     uint32_t scopes);

#endif
