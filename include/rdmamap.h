/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * librdmamap finds the RDMA device, port and GID index behind an address. For the full reference,
 * run "man 3 rdmamap".
 *
 *	struct rdmamap *map;
 *	struct rdmamap_answer best;
 *
 *	if (rdmamap_open(&map, NULL) < 0)
 *		return;
 *	if (rdmamap_lookup(map, address, NULL, &best, 1) > 0)
 *		use(best.device, best.port, best.gid_index);
 *	rdmamap_close(map);
 *
 * On failure, a function returns a negative errno value. The library never prints, exits or starts
 * a thread. Only struct rdmamap_watch and struct rdmamap_router keep a file descriptor open. A
 * thread can be cancelled only at the start of rdmamap_route() and rdmamap_route_select().
 *
 * Do not call the functions whose names end in _sized; call the inline wrapper below each one. The
 * wrapper passes the sizes of your structs, so your program keeps working when a later release adds
 * members at the end of a struct.
 */
#ifndef RDMAMAP_H
#define RDMAMAP_H

#include <stddef.h>
#include <stdint.h>
#include <string.h>
#include <sys/socket.h>

#include "rdmamap/reasons.h"

/* The release that these headers belong to. Every package takes its version from these lines. */
#define RDMAMAP_VERSION_MAJOR 0
#define RDMAMAP_VERSION_MINOR 3
#define RDMAMAP_VERSION_PATCH 0

/* True if these headers belong to the given release or a later one. Use it in an #if. */
#define RDMAMAP_VERSION_AT_LEAST(major, minor, patch)                                              \
	(RDMAMAP_VERSION_MAJOR * 1000000 + RDMAMAP_VERSION_MINOR * 1000 + RDMAMAP_VERSION_PATCH >= \
	 (major)*1000000 + (minor)*1000 + (patch))

#define RDMAMAP_QUOTE_(major, minor, patch) #major "." #minor "." #patch
#define RDMAMAP_EXPAND_(major, minor, patch) RDMAMAP_QUOTE_(major, minor, patch)
/* The release as a string, "MAJOR.MINOR.PATCH". */
#define RDMAMAP_VERSION \
	RDMAMAP_EXPAND_(RDMAMAP_VERSION_MAJOR, RDMAMAP_VERSION_MINOR, RDMAMAP_VERSION_PATCH)

#ifdef __cplusplus
extern "C" {
#endif

/*
 * The next five enums are the values of an answer's fields. A value of -1 means that the field does
 * not apply. In a filter, 0 matches any value.
 */

enum rdmamap_transport {
	RDMAMAP_TRANSPORT_NONE = -1,
	RDMAMAP_TRANSPORT_IB = 1,
	RDMAMAP_TRANSPORT_ROCE = 2,
	RDMAMAP_TRANSPORT_IWARP = 3,
	RDMAMAP_TRANSPORT_OTHER = 4
};

enum rdmamap_gid_type {
	RDMAMAP_GID_NONE = -1,
	RDMAMAP_GID_IB = 1,
	RDMAMAP_GID_ROCE_V1 = 2,
	RDMAMAP_GID_ROCE_V2 = 3
};

/* Whether an answer can be used. A lower value is better. */
enum rdmamap_state {
	RDMAMAP_STATE_ACTIVE = 1,
	RDMAMAP_STATE_STANDBY = 2, /* the port belongs to a backup member of a bond */
	RDMAMAP_STATE_DOWN = 3,	   /* the port is down, or a netdev on the way to it is */
	RDMAMAP_STATE_UNUSABLE = 4 /* the answer's reason says what is wrong */
};

/* The state of a port. The values are those of enum ibv_port_state. */
enum rdmamap_port_state {
	RDMAMAP_PORT_NONE = -1,
	RDMAMAP_PORT_DOWN = 1,
	RDMAMAP_PORT_INIT = 2,
	RDMAMAP_PORT_ARMED = 3,
	RDMAMAP_PORT_ACTIVE = 4,
	RDMAMAP_PORT_ACTIVE_DEFER = 5
};

/* The kind of PCI function that a device is: physical, virtual (SR-IOV) or a subfunction. */
enum rdmamap_function {
	RDMAMAP_FUNCTION_NONE = -1,
	RDMAMAP_FUNCTION_PF = 1,
	RDMAMAP_FUNCTION_VF = 2,
	RDMAMAP_FUNCTION_SF = 3
};

/* These return the name of an enum value, such as "roce", or "" if the value has no name. */
const char *rdmamap_transport_name(int32_t transport);
const char *rdmamap_gid_type_name(int32_t gid_type);
const char *rdmamap_state_name(int32_t state);
const char *rdmamap_port_state_name(int32_t port_state);
const char *rdmamap_function_name(int32_t function);

#define RDMAMAP_NETDEV_SIZE 16
#define RDMAMAP_DEVICE_SIZE 64
#define RDMAMAP_ADDRESS_SIZE 46
#define RDMAMAP_MAC_SIZE 60
#define RDMAMAP_REASON_SIZE 24
#define RDMAMAP_MAX_MAC_BYTES 20
#define RDMAMAP_MAX_VLANS 8

/*
 * An answer is one address on one RDMA port, with one entry of that port's GID table. A field that
 * does not apply is -1 or an empty string. A netdev is a network interface.
 */
struct rdmamap_answer {
	int32_t state;	    /* enum rdmamap_state */
	int32_t transport;  /* enum rdmamap_transport */
	int32_t gid_type;   /* enum rdmamap_gid_type */
	int32_t port_state; /* enum rdmamap_port_state */
	int32_t family;	    /* AF_INET or AF_INET6 */
	int32_t prefix_len;
	int32_t ifindex;
	int32_t ibdev_index; /* the index that ibv_get_device_index() returns */
	int32_t port;
	int32_t gid_index;
	int32_t lid;
	int32_t pkey;
	int32_t pkey_index;
	int32_t numa_node;
	int32_t mtu;	  /* the netdev's MTU, in bytes */
	int32_t rdma_mtu; /* the port's active MTU, in bytes */
	/* The device's limits on outstanding RDMA READs and atomics, as in ibv_query_device(). */
	int32_t max_qp_rd_atom;
	int32_t max_qp_init_rd_atom;
	int32_t max_res_rd_atom;
	int8_t carrier;	  /* 1 if the netdev has a carrier, 0 if not, -1 without a netdev */
	int8_t ambiguous; /* 1 if several netdevs have this address */
	uint8_t vlan_count;
	uint8_t mac_len;
	uint16_t vlans[RDMAMAP_MAX_VLANS]; /* the VLAN ids, outermost tag first */
	uint8_t address_bytes[16];	   /* in network order; IPv4 uses the first four bytes */
	uint8_t gid_bytes[16];		   /* laid out like union ibv_gid */
	uint8_t mac_bytes[RDMAMAP_MAX_MAC_BYTES];
	char device[RDMAMAP_DEVICE_SIZE];
	char netdev[RDMAMAP_NETDEV_SIZE];	/* the netdev that has the address */
	char label[RDMAMAP_NETDEV_SIZE];	/* an IPv4 address's label, such as eth0:1 */
	char lower_netdev[RDMAMAP_NETDEV_SIZE]; /* the port's own netdev: eth0 for eth0.100 */
	char pci[20];
	char reason[RDMAMAP_REASON_SIZE]; /* why the state is not active */
	char address[RDMAMAP_ADDRESS_SIZE];
	char gid[RDMAMAP_ADDRESS_SIZE];
	char mac[RDMAMAP_MAC_SIZE]; /* the netdev's MAC address; it has 20 bytes on IPoIB */
	/* If one of the next three values is unknown, it is 0 or -1. */
	int32_t path_mtu;  /* the largest RDMA MTU that fits the port and each netdev on the path */
	int32_t rate_mbps; /* the rate of the link in Mb/s, while it is up */
	int32_t function;  /* enum rdmamap_function */
	/*
	 * What the host is set up for on RoCE, for grh.traffic_class and sl of struct ibv_ah_attr.
	 * Each is -1 if the host does not say, and on other transports.
	 */
	int32_t traffic_class;
	int32_t service_level;
};

enum rdmamap_filter_flags {
	/* Also find answers that are standby, down or unusable. */
	RDMAMAP_ANY_STATE = 1 << 0,
	/* Also find local addresses without an RDMA port. They are unusable and have a reason. */
	RDMAMAP_UNMAPPED = 1 << 1,
	/*
	 * Make rdmamap_route() find every port that can reach the peer. The port that the kernel
	 * would choose comes first.
	 */
	RDMAMAP_ALL_RAILS = 1 << 2,
	/* Make rdmamap_select() fail with -E2BIG if it gets several targets with commas. */
	RDMAMAP_ONE_TARGET = 1 << 3
};

/*
 * The conditions of a lookup. Fill it with zeros, and then set the members that you need. An answer
 * must match every member that is set.
 */
struct rdmamap_filter {
	uint32_t flags;	   /* enum rdmamap_filter_flags */
	int32_t family;	   /* AF_INET or AF_INET6 */
	int32_t transport; /* enum rdmamap_transport */
	int32_t gid_type;  /* enum rdmamap_gid_type */
	int32_t port;
	int32_t ifindex;
	int32_t prefix_len; /* the prefix length of @subnet */
	uint32_t mac_len;   /* the length of @mac: 6, or 20 on IPoIB */
	const struct sockaddr *subnet;
	const char *netdev;
	const char *label;
	const char *device;
	const uint8_t *mac;
	const uint8_t *gid; /* 16 bytes */
};

/*
 * A handle for the map, which is all the answers of one network namespace. The namespace is that of
 * the thread that opened the handle. Threads can share a handle, and a child process can keep using
 * it after fork(). If the library is reading the kernel's tables in another thread, fork() waits up
 * to 5 seconds for it.
 */
struct rdmamap;

/*
 * Opens a handle. This succeeds whether or not a daemon is running.
 *
 * Usually @runtime_dir is NULL. The handle then uses rdma-mapd while that daemon serves this
 * namespace. Otherwise, or if the daemon's map is out of date, the handle scans: it builds the map
 * itself. rdmamap(3) says how often. A call fails with -EAGAIN if the host changes too fast for a
 * scan.
 *
 * If @runtime_dir or $RDMAMAP_RUNTIME_DIR names a directory, the handle uses only the daemon of
 * that directory and never scans. Calls fail with -ESTALE while that daemon has no current map.
 */
int rdmamap_open(struct rdmamap **map, const char *runtime_dir);
/* Frees the handle. Close its watches and routers first. @map can be NULL. */
void rdmamap_close(struct rdmamap *map);

int rdmamap_lookup_sized(struct rdmamap *map, const struct sockaddr *address,
			 const struct rdmamap_filter *filter, size_t filter_size,
			 struct rdmamap_answer *answers, size_t answer_size, size_t count);

/*
 * Finds the answers for the local @address, or for every address if that is NULL. Stores up to
 * @count of them, best first, and returns how many exist, which can be more than @count. Only
 * active answers are found, unless the flags of @filter ask for more. @filter can be NULL.
 *
 * An IPv4-mapped address is treated as the IPv4 address. For a link-local address, sin6_scope_id
 * selects the netdev.
 *
 * A GID index can change, so look it up again for each connection. That is cheap: while the
 * daemon's map is unchanged, a repeated lookup makes no system call and allocates no memory.
 */
static inline int rdmamap_lookup(struct rdmamap *map, const struct sockaddr *address,
				 const struct rdmamap_filter *filter,
				 struct rdmamap_answer *answers, size_t count)
{
	return rdmamap_lookup_sized(map, address, filter, sizeof(*filter), answers,
				    sizeof(*answers), count);
}

/* The next five functions are shorthands for rdmamap_lookup() with one condition in the filter. */

static inline int rdmamap_lookup_subnet(struct rdmamap *map, const struct sockaddr *subnet,
					int32_t prefix_len, struct rdmamap_answer *answers,
					size_t count)
{
	struct rdmamap_filter filter;

	memset(&filter, 0, sizeof(filter));
	filter.subnet = subnet;
	filter.prefix_len = prefix_len;
	return rdmamap_lookup(map, NULL, &filter, answers, count);
}

static inline int rdmamap_lookup_netdev(struct rdmamap *map, const char *netdev,
					struct rdmamap_answer *answers, size_t count)
{
	struct rdmamap_filter filter;

	memset(&filter, 0, sizeof(filter));
	filter.netdev = netdev;
	return rdmamap_lookup(map, NULL, &filter, answers, count);
}

static inline int rdmamap_lookup_mac(struct rdmamap *map, const uint8_t *mac, uint32_t mac_len,
				     struct rdmamap_answer *answers, size_t count)
{
	struct rdmamap_filter filter;

	memset(&filter, 0, sizeof(filter));
	filter.mac = mac;
	filter.mac_len = mac_len;
	return rdmamap_lookup(map, NULL, &filter, answers, count);
}

static inline int rdmamap_lookup_gid(struct rdmamap *map, const uint8_t gid[16],
				     struct rdmamap_answer *answers, size_t count)
{
	struct rdmamap_filter filter;

	memset(&filter, 0, sizeof(filter));
	filter.gid = gid;
	return rdmamap_lookup(map, NULL, &filter, answers, count);
}

/* A @port of 0 matches any port of the device. */
static inline int rdmamap_lookup_device(struct rdmamap *map, const char *device, int32_t port,
					struct rdmamap_answer *answers, size_t count)
{
	struct rdmamap_filter filter;

	memset(&filter, 0, sizeof(filter));
	filter.device = device;
	filter.port = port;
	return rdmamap_lookup(map, NULL, &filter, answers, count);
}

/*
 * Builds a socket address from the answer's address and @port, which is in host byte order. For a
 * link-local address it sets the scope too. Returns the length of the socket address.
 */
int rdmamap_answer_sockaddr(const struct rdmamap_answer *answer, uint16_t port,
			    struct sockaddr_storage *address);

/*
 * Returns 1 if @address belongs to this namespace, and 0 if it does not. Unless @transport is NULL,
 * it receives the transport of the best active answer, or RDMAMAP_TRANSPORT_NONE if there is no
 * such answer. A program can use this to choose between RDMA and TCP.
 */
int rdmamap_is_local(struct rdmamap *map, const struct sockaddr *address,
		     enum rdmamap_transport *transport);

/* Why there is no active answer, or why a call failed. */
struct rdmamap_why {
	char reason[RDMAMAP_REASON_SIZE]; /* a fixed word for programs, such as "no-gid" */
	char message[488];		  /* the cause and the fix, in words for people */
};

/* In C++ the function rdmamap_why() hides the name of the struct, so use this typedef. */
typedef struct rdmamap_why rdmamap_why_t;

int rdmamap_why_sized(struct rdmamap *map, const struct sockaddr *address,
		      const struct rdmamap_filter *filter, size_t filter_size,
		      struct rdmamap_why *why, size_t why_size);

/*
 * Says why rdmamap_lookup() finds no active answer for @address and @filter. Returns the number of
 * active answers, and leaves @why empty if there are any. If no map is available, the result is
 * negative and the reason is "no-map".
 */
static inline int rdmamap_why(struct rdmamap *map, const struct sockaddr *address,
			      const struct rdmamap_filter *filter, struct rdmamap_why *why)
{
	return rdmamap_why_sized(map, address, filter, sizeof(*filter), why, sizeof(*why));
}

/* A list holds all the answers of one lookup. Later changes of the map do not affect it. */
struct rdmamap_list;

int rdmamap_list_open_sized(struct rdmamap *map, const struct sockaddr *address,
			    const struct rdmamap_filter *filter, size_t filter_size,
			    struct rdmamap_list **list);

/*
 * Does a lookup and opens a list of its answers. Returns the number of answers. Unless the result
 * is negative, you must free the list with rdmamap_list_close().
 */
static inline int rdmamap_list_open(struct rdmamap *map, const struct sockaddr *address,
				    const struct rdmamap_filter *filter, struct rdmamap_list **list)
{
	return rdmamap_list_open_sized(map, address, filter, sizeof(*filter), list);
}

int rdmamap_list_next_sized(struct rdmamap_list *list, struct rdmamap_answer *answer,
			    size_t answer_size);

/* Stores the next answer, best first, and returns 1. Returns 0 at the end of the list. */
static inline int rdmamap_list_next(struct rdmamap_list *list, struct rdmamap_answer *answer)
{
	return rdmamap_list_next_sized(list, answer, sizeof(*answer));
}

/* Frees the list. @list can be NULL. */
void rdmamap_list_close(struct rdmamap_list *list);

int rdmamap_select_sized(struct rdmamap *map, const char *const *terms, uint32_t flags,
			 struct rdmamap_list **list, struct rdmamap_why *why, size_t why_size);

/*
 * Works like rdmamap_list_open(), but takes the target and the filters as text, in the syntax of
 * rdma-mapctl(8). @terms is an array of names and values that ends with NULL:
 *
 *	{ "target", "mlx5_0:1", "family", "ipv4", NULL }
 *
 * Unless @why is NULL, it says which target has no active answer, or what is wrong with @terms.
 */
static inline int rdmamap_select(struct rdmamap *map, const char *const *terms, uint32_t flags,
				 struct rdmamap_list **list, struct rdmamap_why *why)
{
	return rdmamap_select_sized(map, terms, flags, list, why, sizeof(*why));
}

/* Flags for rdmamap_rails(). A rail is an RDMA port that carries a job's traffic. */
enum rdmamap_rails_flags {
	RDMAMAP_RAILS_NEAR_GPU = 1 << 0,      /* keep the rails that are closest to @gpu */
	RDMAMAP_RAILS_ON_NODE = 1 << 1,	      /* keep the rails of @numa_node, if it has any */
	RDMAMAP_RAILS_ALLOW_DEGRADED = 1 << 2 /* leave out the rails that do not work */
};

/*
 * Narrows the choice of rails. Fill it with zeros first. You cannot combine RDMAMAP_RAILS_NEAR_GPU
 * with RDMAMAP_RAILS_ON_NODE.
 */
struct rdmamap_rails_filter {
	uint32_t flags; /* enum rdmamap_rails_flags */
	int32_t gpu;	/* numbered from 0 in the order of PCI addresses, as in nvidia-smi */
	int32_t numa_node;
};

int rdmamap_rails_sized(struct rdmamap *map, const struct rdmamap_rails_filter *filter,
			size_t filter_size, struct rdmamap_answer *answers, size_t answer_size,
			size_t count, struct rdmamap_why *why, size_t why_size);

/*
 * Finds this host's rails, which are the ports that "rdma-mapctl exec" gives to a job. Stores one
 * answer for each, up to @count, and returns the number of rails. If exec would refuse to start a
 * job, for example because a rail is down, this returns 0 and @why has the reason. @filter and @why
 * can be NULL.
 *
 * Each call reads the host's routes and opens its devices. Call it once when a job starts, and not
 * for each connection.
 */
static inline int rdmamap_rails(struct rdmamap *map, const struct rdmamap_rails_filter *filter,
				struct rdmamap_answer *answers, size_t count,
				struct rdmamap_why *why)
{
	return rdmamap_rails_sized(map, filter, sizeof(*filter), answers, sizeof(*answers), count,
				   why, sizeof(*why));
}

enum rdmamap_source {
	RDMAMAP_SOURCE_DAEMON = 1,
	RDMAMAP_SOURCE_SCAN = 2
};

struct rdmamap_status {
	int32_t source;	     /* enum rdmamap_source */
	int32_t replay;	     /* 1 if the daemon serves a recorded host */
	uint64_t generation; /* the number of the daemon's current map; 0 for a scan */
	uint64_t digest;     /* a hash that changes when the answers change */
};

/* In C++ the function rdmamap_status() hides the name of the struct, so use this typedef. */
typedef struct rdmamap_status rdmamap_status_t;

int rdmamap_status_sized(struct rdmamap *map, struct rdmamap_status *status, size_t status_size);

/* Says where the answers come from at this moment: from the daemon or from a scan. */
static inline int rdmamap_status(struct rdmamap *map, struct rdmamap_status *status)
{
	return rdmamap_status_sized(map, status, sizeof(*status));
}

/* A watch tells you when the map changes. Only one thread at a time can use it. */
struct rdmamap_watch;

int rdmamap_watch_open(struct rdmamap *map, struct rdmamap_watch **watch);
/*
 * Returns a file descriptor that becomes readable when the map may have changed. The descriptor
 * stays the same when the daemon restarts.
 */
int rdmamap_watch_fd(const struct rdmamap_watch *watch);
/*
 * Call this when the watch's descriptor is readable. It does not block. Returns 1 if the answers
 * have changed since the previous call, or since the watch was opened, and 0 if they have not.
 * While no map is available it returns a negative errno. Keep using the watch then: it returns 1
 * when a map is available again.
 */
int rdmamap_watch_read(struct rdmamap_watch *watch);
void rdmamap_watch_close(struct rdmamap_watch *watch);

/* The first hop towards a peer. */
struct rdmamap_hop {
	int32_t ifindex;      /* the outgoing netdev */
	uint8_t local;	      /* 1 if the peer is an address of this host */
	uint8_t next_hop_len; /* the length of next_hop_bytes; 0 if the MAC address is unknown */
	uint8_t next_hop_bytes[RDMAMAP_MAX_MAC_BYTES];
	char gateway[RDMAMAP_ADDRESS_SIZE]; /* empty if the peer is on the link */
	char next_hop_mac[RDMAMAP_MAC_SIZE];
	int32_t next_hop_failed; /* 1 if the kernel's last attempt to find the MAC failed */
};

/*
 * A router finds the local port that reaches a peer. It keeps one netlink socket open. Only one
 * thread at a time can use it.
 */
struct rdmamap_router;

int rdmamap_router_open(struct rdmamap *map, struct rdmamap_router **router);
void rdmamap_router_close(struct rdmamap_router *router);

int rdmamap_route_sized(struct rdmamap_router *router, const struct sockaddr *peer,
			const struct sockaddr *from, const struct rdmamap_filter *filter,
			size_t filter_size, struct rdmamap_answer *answers, size_t answer_size,
			struct rdmamap_hop *hops, size_t hop_size, size_t count);

/*
 * Asks the kernel which local address reaches @peer, and then works like rdmamap_lookup() for that
 * address. No packet is sent. @from sets the source address, as it does in rdma_resolve_addr().
 * hops[i] receives the first hop of answers[i].
 *
 * @from, @filter and @hops can be NULL. Without @hops, the neighbour table is not read.
 */
static inline int rdmamap_route(struct rdmamap_router *router, const struct sockaddr *peer,
				const struct sockaddr *from, const struct rdmamap_filter *filter,
				struct rdmamap_answer *answers, struct rdmamap_hop *hops,
				size_t count)
{
	return rdmamap_route_sized(router, peer, from, filter, sizeof(*filter), answers,
				   sizeof(*answers), hops, sizeof(*hops), count);
}

int rdmamap_route_select_sized(struct rdmamap_router *router, const char *peer, const char *from,
			       const char *const *terms, uint32_t flags,
			       struct rdmamap_answer *answers, size_t answer_size,
			       struct rdmamap_hop *hops, size_t hop_size, size_t count);

/*
 * Works like rdmamap_route(), but takes the addresses as text, and the filters as the @terms of
 * rdmamap_select(). @from and @terms can be NULL.
 */
static inline int rdmamap_route_select(struct rdmamap_router *router, const char *peer,
				       const char *from, const char *const *terms, uint32_t flags,
				       struct rdmamap_answer *answers, struct rdmamap_hop *hops,
				       size_t count)
{
	return rdmamap_route_select_sized(router, peer, from, terms, flags, answers,
					  sizeof(*answers), hops, sizeof(*hops), count);
}

void rdmamap_route_why_sized(const struct rdmamap_router *router, struct rdmamap_why *why,
			     size_t why_size);

/* Says why the router's last route had no active answer. @why is empty if it had one. */
static inline void rdmamap_route_why(const struct rdmamap_router *router, struct rdmamap_why *why)
{
	rdmamap_route_why_sized(router, why, sizeof(*why));
}

#ifdef __cplusplus
}
#endif

#endif
