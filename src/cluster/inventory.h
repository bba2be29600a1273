/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The inventory holds what the comparison needs from many recordings: a node for each host, and
 * an attachment for each of its addresses. The recordings themselves are not kept.
 */
#ifndef CLUSTER_INVENTORY_H
#define CLUSTER_INVENTORY_H

#include "cluster/common.h"
#include "map/class.h"

struct json_object;
struct survey;

/* The kinds of fault that both the comparison and doctor can find. */
enum topic {
	TOPIC_PRESENCE = 1 << 0, /* a rail or a port is missing */
	TOPIC_ROUTE = 1 << 1,
	TOPIC_DUPLICATE = 1 << 2,
	TOPIC_MTU = 1 << 3,
	TOPIC_GID_INDEX = 1 << 4,
	TOPIC_RATE = 1 << 5,
	TOPIC_CLASS = 1 << 6,
};

struct node {
	struct origin origin;
	const char *name;
	int32_t active_ports;
	int32_t rails;		/* how many working rails a job would get */
	struct buffer lost;	/* describes its lost rails, if it has any */
	struct findings health; /* what doctor finds on it */
	uint32_t
		reported; /* each enum topic on which a finding has named it, even an ignored one */
	struct buffer
		places; /* a list with attachment_write_place() of each port that has an address */
	struct buffer facts; /* what history.c needs to say what changed */
	char recorded_at[sizeof(((struct host *)0)->recorded_at)];
	int64_t time;		 /* @recorded_at in seconds, or 0 if that is no time */
	bool is_outdated;	 /* a newer recording shows the same host */
	bool has_closed_port;	 /* the user who recorded it cannot open an active port */
	bool knows_routes;	 /* its recording has the routing tables */
	bool has_unmatched_port; /* such a port may be on any routed rail */
};

/* The kinds of group within which attachments are compared. */
enum group_kind {
	GROUP_SUBNET,
	GROUP_JOINED, /* a range that the user gave with --subnet */
	GROUP_ROUTED, /* one port of each host, in subnets that routers join */
	GROUP_CABLE,  /* a subnet that joins two hosts of a ring */
	GROUP_FABRIC, /* the InfiniBand ports with one subnet prefix */
	GROUP_BARE,   /* the ports of a transport that has no addresses, such as EFA */
};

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
	struct port_class class;
	uint32_t reported; /* a bit for each property that a finding has reported */
	uint16_t vlans[RDMAMAP_MAX_VLANS];
	uint8_t vlan_count;
	bool is_primary;   /* it is on a port, and is its netdev's best address in its subnet */
	bool has_gateway;  /* some route through its netdev has a gateway */
	bool is_covered;   /* it was compared with another host's, or a finding says why not */
	bool is_closed;	   /* the user who made the recording cannot open its device */
	bool is_classless; /* it is known to lack a class of the kind that another host has */
	bool leads_port;   /* in the present pass, it is the best one of an active port */
	bool is_aside;	   /* only rails are compared, and a job would not use this */
	char device[RDMAMAP_DEVICE_SIZE];
	char netdev[RDMAMAP_NETDEV_SIZE];
	char reason[RDMAMAP_REASON_SIZE];
	struct card card;
	char *pkey_table; /* as text from malloc(); only in GROUP_FABRIC */
};

/* A MAC or a GUID, by which a host is recognised in another recording. */
struct mark {
	char text[RDMAMAP_MAC_SIZE];
	size_t node;
	bool is_of_port;
	struct ip_address address; /* the port's best routable one, if it has any */
};

struct inventory {
	ARRAY(struct range) joined; /* the ranges of --subnet */
	bool only_rails;	    /* see cluster_limit_to_rails() */
	bool pins_gid_index;
	ARRAY(struct node) nodes;
	ARRAY(struct attachment)
	attachments; /* in the order of their nodes, until the checks run */
	ARRAY(struct mark) marks;
	finding_id_list skipped; /* the checks for which some recording lacks the data */

	/* The checks fill in the rest. */
	struct findings *findings;
	size_t models;		     /* one more than the highest model number */
	int32_t usual_ports;	     /* the most common number of active ports on a host */
	int32_t usual_rails;	     /* the most common number of rails on a host */
	size_t uncompared;	     /* the number of rails that match no other host's */
	struct buffer missing_links; /* names the routed rails that missing-port must mention */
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
	bool matters; /* some attachment is not aside */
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

/*
 * Adds a node for the host of @survey, with its attachments. @path and @line are as for
 * origin_init().
 */
int inventory_add(struct inventory *inventory, const char *path, size_t line,
		  const struct survey *survey, struct error *error);
/* Works like class_of_answer(), but allows for a recording that has no details. */
struct port_class inventory_class_of(const struct survey *survey,
				     const struct rdmamap_answer *answer);
/* Notes that a check lacked data. @id must live as long as the inventory. */
int inventory_mark_skipped(struct inventory *inventory, const char *id);
/* Gives each node that is not outdated its name. Call it once, after all nodes are added. */
void inventory_name_nodes(struct inventory *inventory);
/* Removes the outdated nodes. The attachments must still be in the order of their nodes. */
void inventory_drop_outdated(struct inventory *inventory);
void inventory_free(struct inventory *inventory);
#define PLACE_SIZE (HOST_PCI_SIZE + RDMAMAP_NETDEV_SIZE)
/* Writes the PCI address and the netdev, and returns @text. Without a card, it is empty. */
const char *attachment_write_place(const struct attachment *each, char text[PLACE_SIZE]);
/* True if it is active, and takes part in the comparison. */
bool attachment_counts(const struct attachment *each);
/* Orders two attachments by their node alone. */
int attachment_compare_nodes(const void *left, const void *right);

/* checks.c */

/* Runs every check, which adds the findings. It reorders the attachments. */
void inventory_check(struct inventory *inventory);

/* health.c */

/* These give @node its health: by running doctor, or from the document of doctor --json. */
int health_examine(struct inventory *inventory, struct node *node, const struct survey *survey,
		   struct error *error);
int health_read(struct inventory *inventory, struct node *node, struct json_object *root,
		struct error *error);
/* Reports doctor's findings, except those on a topic on which the checks have named the node. */
void health_report(const struct inventory *inventory);

/* history.c */

/* Notes what the newest node is like. Its attachments start at the index @first. */
int history_note(struct inventory *inventory, size_t first, const struct survey *survey);
/* Names the nodes, reports what changed on each host, and drops all but its newest recording. */
void history_check(struct inventory *inventory);

/* match.c */

/* Decides which attachments belong together. They must still be in the order of their nodes. */
void inventory_match(struct inventory *inventory);

/* missing.c */

/* Reports the hosts that lack a rail in @subnet. Returns true if it added a finding. */
bool subnet_check_presence(struct inventory *inventory, const struct subnet *subnet);
/* Reports the hosts that cannot open a port of @subnet, which the others will use. */
void subnet_check_access(struct inventory *inventory, const struct subnet *subnet);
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
