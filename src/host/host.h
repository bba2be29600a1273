/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * What the kernel says about one network namespace, as plain data with no conclusions drawn. Where
 * a value is unknown or does not apply, a number is -1, an ifindex is 0 and a text is empty.
 *
 * The map does not need the members that are marked as details or as activity, so the daemon does
 * not read them. scan/details.h reads them for the commands that do.
 */
#ifndef HOST_HOST_H
#define HOST_HOST_H

#include "config/config.h"
#include "host/bridges.h"
#include "host/flaps.h"
#include "host/nvmet.h"
#include "host/qos.h"
#include "host/sample.h"
#include "kernel/process.h"
#include "rdmamap.h"
#include "util/address.h"
#include "util/array.h"

#define HOST_PCI_SIZE 20
#define HOST_PCI_PATH_SIZE 256

enum host_qos_reading {
	HOST_QOS_UNREAD,
	HOST_QOS_READ,
	HOST_QOS_ABSENT, /* the netdev has no DCB */
};

struct host_link {
	int32_t ifindex;
	char name[RDMAMAP_NETDEV_SIZE];
	char kind[16]; /* "vlan", "bond" and so on; empty for hardware */
	char pci[HOST_PCI_SIZE];
	struct mac_address mac;
	struct mac_address broadcast; /* IPoIB only: it holds the P_Key */
	int32_t mtu;
	int32_t parent; /* IFLA_LINK: the lower netdev, a veth's peer or a VXLAN's underlay */
	int32_t master;
	int32_t vlan_id;
	int32_t bond_mode;
	int32_t bond_active; /* the active member, in the modes that have one */
	int32_t vrf_table;
	int32_t arp_ignore;  /* activity */
	bool parent_foreign; /* the parent's ifindex belongs to another namespace */
	bool up;
	bool carrier;
	bool member_backup;  /* its bond holds it in reserve, or its bridge blocks it */
	bool member_failed;  /* its bond's link monitor has marked it as down */
	struct host_qos qos; /* read only for the lowest netdevs of RoCE ports */
	enum host_qos_reading qos_reading; /* this is not recorded */
};

enum host_probe {
	HOST_PROBE_NONE,
	HOST_PROBE_BOUND,
	HOST_PROBE_REFUSED,
};

struct host_address {
	int32_t ifindex;
	struct ip_address address;
	struct ip_address peer; /* the far end of a point-to-point address */
	int32_t prefix_len;
	char label[RDMAMAP_NETDEV_SIZE];
	/* The result of a trial bind with rdma_cm, if one was made. */
	int32_t probe; /* enum host_probe */
	int32_t probe_device;
	int32_t probe_port;
	/* The result holds until the netdev or its devices change. This is not recorded. */
	bool probe_lasts;
	bool secondary; /* for IPv6, this means temporary */
	bool deprecated;
	bool tentative;
	bool duplicate; /* duplicate address detection failed */
};

typedef ARRAY(struct host_address) host_address_list;

/* A GID table has the entries of all namespaces, so the netdev may not be one of ours. */
struct host_gid {
	int32_t index;
	uint8_t gid[GID_BYTES];
	int32_t type; /* enum rdmamap_gid_type */
	int32_t ifindex;
	char netdev[RDMAMAP_NETDEV_SIZE];
};

#define PKEY_FULL_MEMBER 0x8000
#define PKEY_PARTITION 0x7fff

struct host_pkey {
	int32_t index;
	int32_t pkey;
};

/* The PortPhysicalState of the InfiniBand specification, which Ethernet ports imitate. */
enum host_phys_state {
	HOST_PHYS_SLEEP = 1,
	HOST_PHYS_POLLING,
	HOST_PHYS_DISABLED,
	HOST_PHYS_TRAINING,
	HOST_PHYS_LINK_UP,
	HOST_PHYS_ERROR_RECOVERY,
	HOST_PHYS_TEST,
};

/* The state of a queue pair. It is enum ibv_qp_state plus one, so that 0 means unknown. */
enum host_qp_state {
	HOST_QP_UNKNOWN,
	HOST_QP_RESET,
	HOST_QP_INIT,
	HOST_QP_RTR,
	HOST_QP_RTS,
	HOST_QP_SQD,
	HOST_QP_SQE,
	HOST_QP_ERR,
	HOST_QP_MISSING, /* there is no such queue pair */
};

struct host_port {
	int32_t number;
	int32_t transport;  /* enum rdmamap_transport */
	int32_t state;	    /* enum rdmamap_port_state */
	int32_t ifindex;    /* the port's own netdev, if it is in this namespace */
	int32_t phys_state; /* enum host_phys_state */
	int32_t rate_mbps;
	int32_t lid;
	int32_t sm_lid; /* the subnet manager's LID */
	int32_t active_mtu;
	int32_t max_mtu;
	int32_t gid_table_size;
	ARRAY(struct host_gid) gids; /* sorted by index, without the empty entries */
	ARRAY(struct host_pkey) pkeys;
	int32_t cm_tos;	       /* rdma_cm's default type of service */
	int32_t traffic_class; /* what the driver forces when the kernel sets up a queue pair */
	bool can_force_class;  /* the driver has a setting for that; this is not recorded */
	struct host_flaps flaps;
	/* Details. */
	int32_t cm_gid_type; /* what rdma_cm uses: enum rdmamap_gid_type */
	/* Activity. */
	int32_t gsi_state; /* enum host_qp_state; read only for soft-RoCE */
	struct host_sample sample;
};

/* An rdma_cm listen on one IP address. */
struct host_listen {
	int32_t port; /* the device's port */
	struct ip_address address;
	int32_t scope; /* the ifindex of a link-local address */
	int32_t service_port;
	struct resource_owner owner;
};

/* Whether a job would get libibverbs, and the provider for a device. */
enum host_library {
	HOST_LIBRARY_UNCHECKED,
	HOST_LIBRARY_FOUND,
	HOST_LIBRARY_UNSURE,
	HOST_LIBRARY_MISSING,
};

#define HOST_LIBRARY_FIX                                                                      \
	"Install libibverbs1 and ibverbs-providers (libibverbs on RHEL) where the job runs, " \
	"or add the directory that has them to LD_LIBRARY_PATH."

struct host_device {
	int32_t index;
	char name[RDMAMAP_DEVICE_SIZE];
	char node_guid[24];
	char firmware[64];
	char pci[HOST_PCI_SIZE];
	char pci_path[HOST_PCI_PATH_SIZE]; /* "pci0000:00/0000:00:01.0/0000:01:00.0" */
	int32_t pci_device_id;
	int32_t numa_node;
	int32_t max_qp_rd_atom;
	int32_t max_qp_init_rd_atom;
	int32_t max_res_rd_atom;
	int32_t function;	    /* enum rdmamap_function */
	char physfn[HOST_PCI_SIZE]; /* the PF of a VF or an SF */
	bool management_only;	    /* it carries no data */
	char open_error[64];	    /* why the scanning user could not open the device, or empty */
	ARRAY(struct host_port) ports;
	/* Details. */
	char board_id[32];     /* the card's model, as its firmware names it */
	char part_number[64];  /* from the card's vital product data (VPD) */
	char description[128]; /* from the VPD */
	/* Activity. */
	int32_t pcie_speed; /* the speed of the card's PCIe link, in MT/s */
	int32_t pcie_width;
	int32_t pcie_max_speed; /* what the card could do */
	int32_t pcie_max_width;
	bool soft_roce;	  /* meaningful only with host.has_qp_states */
	bool has_listens; /* the list below is complete */
	ARRAY(struct host_listen) listens;
	int32_t library;       /* enum host_library; checked only with host.own_providers */
	char library_why[288]; /* a sentence, if it is missing or unsure */
};

/* A policy routing rule. */
struct host_rule {
	int32_t family;
	int32_t priority;
	int32_t table;
	struct ip_address source;
	int32_t source_len;
	char oif[RDMAMAP_NETDEV_SIZE];
};

/* One next hop of a unicast route. */
struct host_route {
	int32_t table;
	struct ip_address destination;
	int32_t prefix_len;
	struct ip_address gateway;
	int32_t ifindex;
	int32_t metric;
};

/* A PCI function that a job may want a nearby rail for: a GPU, an accelerator, a disk or a NIC. */
struct host_pci {
	char address[HOST_PCI_SIZE];
	char path[HOST_PCI_PATH_SIZE];
	int32_t numa_node;
	int32_t class_code; /* base class, subclass and interface */
	int32_t vendor;
	bool hidden; /* a GPU that this container or job may not use */
};

#define HOST_MEMLOCK_UNLIMITED INT32_MAX

struct host {
	char hostname[72];
	char kernel[72];
	char recorded_at[24];
	char note[512];
	bool synthetic;		       /* made up, not read from a machine */
	ARRAY(struct host_link) links; /* sorted by ifindex */
	host_address_list addresses;
	ARRAY(struct host_device) devices; /* sorted by index */
	struct rails_declaration rails;	   /* from the host's configuration, not from the kernel */
	/* Details. */
	bool has_details;
	ARRAY(struct host_rule) rules;
	ARRAY(struct host_pci) pci_devices;
	bool has_routes;
	ARRAY(struct host_route) routes; /* all default routes, and a few others for each netdev */
	int32_t memlock_kib;		 /* how much memory the scanning process may lock */
	int32_t memlock_max_kib;	 /* its hard limit */
	int32_t peer_memory;		 /* 1 if a module for GPU peer memory is loaded, else 0 */
	/* Activity. */
	int32_t arp_ignore_all;
	struct host_bridges bridges;
	struct host_nvmet nvmet;
	bool has_qp_states;	/* soft_roce and gsi_state were asked for */
	bool rdma_cm_tried;	/* the scanning process tried to open rdma_cm */
	char rdma_cm_error[64]; /* why that failed, or empty */
	bool own_providers;	/* a static program scanned, with its own verbs providers */
};

/* A host that is all zeros is empty. host_free() leaves it in that state. */
void host_free(struct host *host);
void host_free_ports(struct host_device *device);

/* Copies the [rails] section of @config to @host, if it declares any. */
void host_declare_rails(struct host *host, const struct config *config);

/* Appends "KEY = PATTERN" to the list @unused for each exclusion that matches nothing on @host. */
void host_list_unused_exclusions(const struct host *host, const struct config *config,
				 struct buffer *unused);

/* Merges @added into the addresses, in the order of host_address_place(). Returns 0 or -ENOMEM. */
int host_merge_addresses(struct host *host, const host_address_list *added);

/* Sorts links, devices, ports, GIDs and P_Keys by number, which the searches below rely on. */
void host_sort(struct host *host);

/* These return NULL if there is none. */
const struct host_link *host_find_link(const struct host *host, int32_t ifindex);
const struct host_link *host_find_link_by_name(const struct host *host, const char *name);
/* The link of a GID entry. If its ifindex and name do not agree here, it is another namespace's. */
const struct host_link *host_find_link_of_gid(const struct host *host,
					      const struct host_gid *entry);
const struct host_device *host_find_device(const struct host *host, int32_t index);
const struct host_port *host_find_port(const struct host_device *device, int32_t number);

/* Gives the order of a scanned host's addresses: IPv4 first, and then by netdev. */
static inline int64_t host_address_place(const struct host_address *address)
{
	return (int64_t)(address->address.family == AF_INET6) << 32 | address->ifindex;
}

/* Finds the link of @address. In a loop, pass the previous result as @likely to save the search. */
static inline const struct host_link *host_link_of_address(const struct host *host,
							   const struct host_address *address,
							   const struct host_link *likely)
{
	return likely && likely->ifindex == address->ifindex
		       ? likely
		       : host_find_link(host, address->ifindex);
}

/*
 * Returns a flag for each address, set if another netdev has it too. Free it. NULL without memory.
 */
bool *host_find_shared_addresses(const struct host *host);

/* These return "" for an unknown state. */
const char *host_phys_state_name(int32_t phys_state);
const char *host_qp_state_name(int32_t state);

/* The first half of an InfiniBand port's GID, or 0. */
uint64_t host_port_subnet_prefix(const struct host_port *port);
/* True for an Ethernet port with no GID table: RoCE is off, or it belongs to an embedded switch. */
bool host_port_lacks_roce(const struct host_port *port);
/* The port's entry for the partition of @pkey, or NULL. A full membership beats a limited one. */
const struct host_pkey *host_find_pkey(const struct host_port *port, int32_t pkey);
/* True for a RoCE port that has no room for another GID. */
bool host_port_table_is_full(const struct host_port *port);
bool host_port_is_active(const struct host_port *port);
/* True for InfiniBand and EFA, which carry verbs traffic without a working netdev. */
bool host_port_works_without_address(const struct host_port *port);
/* The enum rdmamap_gid_type of an entry on @port. @v2 is true if the kernel calls it RoCE v2. */
int32_t host_gid_type(const struct host_port *port, bool v2);
/* True if the address is secondary or deprecated, or has a label other than the name of @link. */
bool host_address_is_alias(const struct host_address *address, const struct host_link *link);

/* True if a trial bind put @address on a port other than the given one. */
bool host_probe_chose_other(const struct host_address *address, int32_t device, int32_t port);

/* True if the link sends through its parent, as a VLAN does. A veth or an IP tunnel does not. */
bool host_link_is_on_parent(const struct host_link *link);
/* True if the link sends through a parent that is in another namespace. */
bool host_link_is_on_foreign_parent(const struct host_link *link);
/* Whether other links can be its members: a bond, a team, a bridge or a VRF. */
bool host_link_has_members(const struct host_link *link);
/* True for a bond or a team, which may send a packet through any of its members. */
bool host_link_is_bond(const struct host_link *link);
/* Returns the bond or team that @link is a member of, or NULL. */
const struct host_link *host_bond_above(const struct host *host, const struct host_link *link);
bool host_link_is_ipoib(const struct host_link *link);
bool host_link_is(const struct host_link *link, const char *kind);
/* "active-backup" and so on, or "" if @link is no bond. */
const char *host_bond_mode_name(const struct host_link *link);

/* Whether the attempt to open @device failed with the positive errno @err. */
bool host_open_failed_with(const struct host_device *device, int err);

/* Orders PCI addresses so that the functions of one card are equal. */
int host_compare_cards(const char *a, const char *b);
/* Whether two PCI addresses are functions of one card. */
bool host_same_card(const char *a, const char *b);

#endif
