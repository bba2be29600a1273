/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * librdmamap: which RDMA device, port and GID index is behind this address?
 *
 *	struct rdmamap *map;
 *	struct rdmamap_answer best;
 *	int err = rdmamap_open(&map, NULL);
 *	int n = rdmamap_lookup(map, addr, NULL, &best, 1);
 *	if (n > 0)
 *		use(best.device, best.port, best.gid_index);
 *	rdmamap_close(map);
 *
 * Failures are negative errno values. The library never prints, exits or starts a thread, and
 * keeps no file descriptor except in a watch or a router. Structs grow at the end only: the inline
 * wrappers pass their sizes to the functions whose names end in _sized. A thread can be cancelled
 * only at the start of rdmamap_route() and rdmamap_route_select().
 */
#ifndef RDMAMAP_H
#define RDMAMAP_H

#include <stddef.h>
#include <stdint.h>
#include <string.h>
#include <sys/socket.h>

#include "rdmamap/reasons.h"

/* The release that these headers are from. The Makefile reads it here. */
#define RDMAMAP_VERSION_MAJOR 0
#define RDMAMAP_VERSION_MINOR 3
#define RDMAMAP_VERSION_PATCH 0

/* For #if. */
#define RDMAMAP_VERSION_AT_LEAST(major, minor, patch)                                              \
	(RDMAMAP_VERSION_MAJOR * 1000000 + RDMAMAP_VERSION_MINOR * 1000 + RDMAMAP_VERSION_PATCH >= \
	 (major)*1000000 + (minor)*1000 + (patch))

#define RDMAMAP_QUOTE_(major, minor, patch) #major "." #minor "." #patch
#define RDMAMAP_EXPAND_(major, minor, patch) RDMAMAP_QUOTE_(major, minor, patch)
/* As a string, "MAJOR.MINOR.PATCH". */
#define RDMAMAP_VERSION \
	RDMAMAP_EXPAND_(RDMAMAP_VERSION_MAJOR, RDMAMAP_VERSION_MINOR, RDMAMAP_VERSION_PATCH)

#ifdef __cplusplus
extern "C" {
#endif

/* In the four choices below, 0 means "any" in a filter and -1 "does not apply" in an answer. */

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

/* Best first. */
enum rdmamap_state {
	RDMAMAP_STATE_ACTIVE = 1,
	RDMAMAP_STATE_STANDBY = 2, /* under a bond's backup member */
	RDMAMAP_STATE_DOWN = 3,	   /* the port, or a netdev on the path to it, is down */
	RDMAMAP_STATE_UNUSABLE = 4 /* see the answer's reason */
};

/* The values of enum ibv_port_state. */
enum rdmamap_port_state {
	RDMAMAP_PORT_NONE = -1,
	RDMAMAP_PORT_DOWN = 1,
	RDMAMAP_PORT_INIT = 2,
	RDMAMAP_PORT_ARMED = 3,
	RDMAMAP_PORT_ACTIVE = 4,
	RDMAMAP_PORT_ACTIVE_DEFER = 5
};

/* What kind of PCI function a device is: physical, virtual (SR-IOV) or a subfunction. */
enum rdmamap_function {
	RDMAMAP_FUNCTION_NONE = -1,
	RDMAMAP_FUNCTION_PF = 1,
	RDMAMAP_FUNCTION_VF = 2,
	RDMAMAP_FUNCTION_SF = 3
};

/* The name that rdma-mapctl prints for a choice, or "" if the value has none. */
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

/* One address on one port. A field that does not apply is -1 or an empty string. */
struct rdmamap_answer {
	int32_t state;	    /* enum rdmamap_state */
	int32_t transport;  /* enum rdmamap_transport */
	int32_t gid_type;   /* enum rdmamap_gid_type */
	int32_t port_state; /* enum rdmamap_port_state */
	int32_t family;	    /* AF_INET or AF_INET6 */
	int32_t prefix_len;
	int32_t ifindex;
	int32_t ibdev_index; /* as ibv_get_device_index() */
	int32_t port;
	int32_t gid_index;
	int32_t lid;
	int32_t pkey;
	int32_t pkey_index;
	int32_t numa_node;
	int32_t mtu;	  /* the netdev's, in bytes */
	int32_t rdma_mtu; /* the port's active MTU, in bytes */
	/* The device's limits on outstanding RDMA READs and atomics, as in ibv_query_device(). */
	int32_t max_qp_rd_atom;
	int32_t max_qp_init_rd_atom;
	int32_t max_res_rd_atom;
	int8_t carrier;	  /* the netdev's: 1, 0, or -1 without a netdev */
	int8_t ambiguous; /* 1 if the address is on several netdevs */
	uint8_t vlan_count;
	uint8_t mac_len;
	uint16_t vlans[RDMAMAP_MAX_VLANS]; /* the ids, outermost tag first */
	uint8_t address_bytes[16];	   /* network order; IPv4 takes the first four */
	uint8_t gid_bytes[16];		   /* as union ibv_gid */
	uint8_t mac_bytes[RDMAMAP_MAX_MAC_BYTES];
	char device[RDMAMAP_DEVICE_SIZE];
	char netdev[RDMAMAP_NETDEV_SIZE];	/* where the address is */
	char label[RDMAMAP_NETDEV_SIZE];	/* an IPv4 address's label, such as eth0:1 */
	char lower_netdev[RDMAMAP_NETDEV_SIZE]; /* the port's own netdev, at the bottom of the stack
						 */
	char pci[20];
	char reason[RDMAMAP_REASON_SIZE]; /* why the state is not active */
	char address[RDMAMAP_ADDRESS_SIZE];
	char gid[RDMAMAP_ADDRESS_SIZE];
	char mac[RDMAMAP_MAC_SIZE]; /* the netdev's; 20 bytes on IPoIB */
	/* These are not above 0 where they are unknown, as to an older daemon or library. */
	int32_t path_mtu;  /* the largest RDMA MTU that fits the port and each netdev on the path */
	int32_t rate_mbps; /* the link's, while it is up */
	int32_t function;  /* enum rdmamap_function */
};

enum rdmamap_filter_flags {
	/* Count standby, down and unusable answers too. */
	RDMAMAP_ANY_STATE = 1 << 0,
	/* Count local addresses that have no port too: unusable, with a reason and no device. */
	RDMAMAP_UNMAPPED = 1 << 1,
	/* For rdmamap_route(): every rail that can reach the peer, the kernel's choice first. */
	RDMAMAP_ALL_RAILS = 1 << 2,
	/* For rdmamap_select(): fail with -E2BIG if the target is a list. */
	RDMAMAP_ONE_TARGET = 1 << 3
};

/* What to look for. Start from all zeros; an answer must match every member that is set. */
struct rdmamap_filter {
	uint32_t flags;	   /* enum rdmamap_filter_flags */
	int32_t family;	   /* AF_INET or AF_INET6 */
	int32_t transport; /* enum rdmamap_transport */
	int32_t gid_type;  /* enum rdmamap_gid_type */
	int32_t port;
	int32_t ifindex;
	int32_t prefix_len; /* of subnet */
	uint32_t mac_len;   /* of mac: 6, or 20 on IPoIB */
	const struct sockaddr *subnet;
	const char *netdev;
	const char *label;
	const char *device;
	const uint8_t *mac;
	const uint8_t *gid; /* 16 bytes */
};

/*
 * A handle on the map of one network namespace: that of the thread that opened it. Threads may
 * share it, and a forked child may go on using it. fork() waits for a scan that is under way.
 */
struct rdmamap;

/*
 * With @runtime_dir NULL, $RDMAMAP_RUNTIME_DIR names the daemon's directory. With neither, the
 * handle uses the system's daemon while one serves this namespace, and otherwise scans for itself,
 * again whenever its map is 100 ms old. While that daemon is 5 s behind, the process scans at most
 * once a second. With a named directory it never scans: calls fail with -ESTALE while no daemon has
 * a current map there. Opening succeeds either way. A scan that the host's changes defeat fails
 * with -EAGAIN.
 */
int rdmamap_open(struct rdmamap **map, const char *runtime_dir);
/* Close the handle's watches and routers first. NULL is allowed. */
void rdmamap_close(struct rdmamap *map);

int rdmamap_lookup_sized(struct rdmamap *map, const struct sockaddr *address,
			 const struct rdmamap_filter *filter, size_t filter_size,
			 struct rdmamap_answer *answers, size_t answer_size, size_t count);

/*
 * Stores the best @count answers for @address and returns how many exist, which may be more. Only
 * active answers count unless @filter asks for more. Either may be NULL. An IPv4-mapped address
 * means the IPv4 one; sin6_scope_id picks the netdev of a link-local address.
 *
 * While the daemon's map is unchanged this makes no system call and allocates nothing, so ask
 * again for each connection and do not keep a GID index.
 */
static inline int rdmamap_lookup(struct rdmamap *map, const struct sockaddr *address,
				 const struct rdmamap_filter *filter,
				 struct rdmamap_answer *answers, size_t count)
{
	return rdmamap_lookup_sized(map, address, filter, sizeof(*filter), answers,
				    sizeof(*answers), count);
}

/* Shorthands for a lookup with one member of the filter set. */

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

/* @port 0 means any. */
static inline int rdmamap_lookup_device(struct rdmamap *map, const char *device, int32_t port,
					struct rdmamap_answer *answers, size_t count)
{
	struct rdmamap_filter filter;

	memset(&filter, 0, sizeof(filter));
	filter.device = device;
	filter.port = port;
	return rdmamap_lookup(map, NULL, &filter, answers, count);
}

/* The answer's address with @port (host order), scoped if link-local. Returns its length. */
int rdmamap_answer_sockaddr(const struct rdmamap_answer *answer, uint16_t port,
			    struct sockaddr_storage *address);

/*
 * For ULPs that choose a transport. Returns 1 if @address is local and 0 if it is not. @transport
 * (may be NULL) gets that of the best active answer, or RDMAMAP_TRANSPORT_NONE.
 */
int rdmamap_is_local(struct rdmamap *map, const struct sockaddr *address,
		     enum rdmamap_transport *transport);

struct rdmamap_why {
	char reason[RDMAMAP_REASON_SIZE]; /* a stable word, such as "no-gid" */
	char message[488];		  /* the thing, the cause and the way out, for people */
};

/* In C++ the function rdmamap_why() hides the struct's bare name. */
typedef struct rdmamap_why rdmamap_why_t;

int rdmamap_why_sized(struct rdmamap *map, const struct sockaddr *address,
		      const struct rdmamap_filter *filter, size_t filter_size,
		      struct rdmamap_why *why, size_t why_size);

/*
 * Says why the same lookup has no active answer. Returns how many it has: @why is empty if that
 * is above 0. If there is no map, the result is negative and the reason is "no-map".
 */
static inline int rdmamap_why(struct rdmamap *map, const struct sockaddr *address,
			      const struct rdmamap_filter *filter, struct rdmamap_why *why)
{
	return rdmamap_why_sized(map, address, filter, sizeof(*filter), why, sizeof(*why));
}

/* The answers of one lookup, all from the same map, for iteration. */
struct rdmamap_list;

int rdmamap_list_open_sized(struct rdmamap *map, const struct sockaddr *address,
			    const struct rdmamap_filter *filter, size_t filter_size,
			    struct rdmamap_list **list);

/* Returns how many answers the list holds. Unless that is negative, close the list. */
static inline int rdmamap_list_open(struct rdmamap *map, const struct sockaddr *address,
				    const struct rdmamap_filter *filter, struct rdmamap_list **list)
{
	return rdmamap_list_open_sized(map, address, filter, sizeof(*filter), list);
}

int rdmamap_list_next_sized(struct rdmamap_list *list, struct rdmamap_answer *answer,
			    size_t answer_size);

/* Returns 1 with the next answer, best first, and 0 at the end. */
static inline int rdmamap_list_next(struct rdmamap_list *list, struct rdmamap_answer *answer)
{
	return rdmamap_list_next_sized(list, answer, sizeof(*answer));
}

void rdmamap_list_close(struct rdmamap_list *list);

int rdmamap_select_sized(struct rdmamap *map, const char *const *terms, uint32_t flags,
			 struct rdmamap_list **list, struct rdmamap_why *why, size_t why_size);

/*
 * Like rdmamap_list_open(), for a question in words, as rdma-mapctl takes it. @terms holds names
 * and values in turn, up to a NULL: { "target", "mlx5_0:1", "family", "ipv4", NULL }. @why, which
 * may be NULL, says which target has no active answer, or what is wrong with the question.
 */
static inline int rdmamap_select(struct rdmamap *map, const char *const *terms, uint32_t flags,
				 struct rdmamap_list **list, struct rdmamap_why *why)
{
	return rdmamap_select_sized(map, terms, flags, list, why, sizeof(*why));
}

enum rdmamap_rails_flags {
	RDMAMAP_RAILS_NEAR_GPU = 1 << 0,      /* only those closest to the GPU @gpu */
	RDMAMAP_RAILS_ON_NODE = 1 << 1,	      /* only those of @numa_node, if that has any */
	RDMAMAP_RAILS_ALLOW_DEGRADED = 1 << 2 /* those that are left, if some are lost */
};

/* Start from all zeros. Give at most one of the first two flags. */
struct rdmamap_rails_filter {
	uint32_t flags; /* enum rdmamap_rails_flags */
	int32_t gpu;	/* counted from 0 by PCI address, as nvidia-smi does */
	int32_t numa_node;
};

int rdmamap_rails_sized(struct rdmamap *map, const struct rdmamap_rails_filter *filter,
			size_t filter_size, struct rdmamap_answer *answers, size_t answer_size,
			size_t count, struct rdmamap_why *why, size_t why_size);

/*
 * Stores one answer for each of this host's rails, up to @count, and returns how many there are.
 * They are those that rdma-mapctl exec gives a job. Where that refuses, as it does if a rail is
 * lost, this returns 0 and @why has the reason. @filter and @why may be NULL. It reads the host's
 * routes and opens its devices, so call it when a job starts and not for each connection.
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
	uint64_t generation; /* counts one daemon's maps; 0 for a scan */
	uint64_t digest;     /* differs when the answers differ */
};

/* In C++ the function rdmamap_status() hides the struct's bare name. */
typedef struct rdmamap_status rdmamap_status_t;

int rdmamap_status_sized(struct rdmamap *map, struct rdmamap_status *status, size_t status_size);

/* Where answers come from at this moment. */
static inline int rdmamap_status(struct rdmamap *map, struct rdmamap_status *status)
{
	return rdmamap_status_sized(map, status, sizeof(*status));
}

/* A descriptor to poll for changes. One thread at a time may use a watch. */
struct rdmamap_watch;

int rdmamap_watch_open(struct rdmamap *map, struct rdmamap_watch **watch);
/* Readable when the map may have changed. It stays the same through restarts of the daemon. */
int rdmamap_watch_fd(const struct rdmamap_watch *watch);
/*
 * Call when the descriptor is readable; it does not block. Returns 1 if the answers changed since
 * the last call (or since the watch was opened), 0 if not, and a negative errno while there is no
 * map. The watch stays valid then, and returns 1 once a map is back.
 */
int rdmamap_watch_read(struct rdmamap_watch *watch);
void rdmamap_watch_close(struct rdmamap_watch *watch);

/* The first hop towards a peer. */
struct rdmamap_hop {
	int32_t ifindex;      /* of the outgoing netdev */
	uint8_t local;	      /* 1 if the peer is an address of this host */
	uint8_t next_hop_len; /* of next_hop_bytes; 0 if the neighbour table has no MAC */
	uint8_t next_hop_bytes[RDMAMAP_MAX_MAC_BYTES];
	char gateway[RDMAMAP_ADDRESS_SIZE]; /* empty if the peer is on the link */
	char next_hop_mac[RDMAMAP_MAC_SIZE];
	int32_t next_hop_failed; /* 1 if the kernel last asked for that MAC in vain */
};

/* A route handle: it keeps one netlink socket. One thread at a time may use it. */
struct rdmamap_router;

int rdmamap_router_open(struct rdmamap *map, struct rdmamap_router **router);
void rdmamap_router_close(struct rdmamap_router *router);

int rdmamap_route_sized(struct rdmamap_router *router, const struct sockaddr *peer,
			const struct sockaddr *from, const struct rdmamap_filter *filter,
			size_t filter_size, struct rdmamap_answer *answers, size_t answer_size,
			struct rdmamap_hop *hops, size_t hop_size, size_t count);

/*
 * Like rdmamap_lookup(), for the local address from which the kernel's routing reaches @peer.
 * @from fixes the source, as it does for rdma_resolve_addr(). hops[i] belongs to answers[i].
 * @from, @filter and @hops may be NULL; without @hops the neighbour table is not read. Nothing
 * goes on the wire.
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

/* The same for addresses as text, and the filters of rdmamap_select(). @from and @terms may be
 * NULL. */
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

/* Why the router's last rdmamap_route() had no active answer; empty if it had one. */
static inline void rdmamap_route_why(const struct rdmamap_router *router, struct rdmamap_why *why)
{
	rdmamap_route_why_sized(router, why, sizeof(*why));
}

#ifdef __cplusplus
}
#endif

#endif
