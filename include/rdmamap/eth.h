/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * librdmamap-ulp: layer 2 for programs that send UDP through raw packet or UD queue pairs.
 *
 *	struct rdmamap_eth_request request = { .source = local, .destination = group };
 *	struct rdmamap_eth_udp udp = { .source_port = 5000, .destination_port = 5000 };
 *
 *	err = rdmamap_eth_path_find(map, &request, &path, &answer, &why);
 *	err = rdmamap_eth_prepare(&headers, &path, &udp, &why);
 *	length = rdmamap_eth_build(&headers, frame, sizeof(frame), "hello", 5);
 *
 * Failures are negative errno values, and every @why may be NULL. Numbers are in host order and
 * byte arrays in wire order. Structs grow at the end only, as in <rdmamap.h>. There is no shared
 * state: any thread may call anything, from the network namespace that the map describes.
 */
#ifndef RDMAMAP_ETH_H
#define RDMAMAP_ETH_H

#include <rdmamap.h>

#ifdef __cplusplus
extern "C" {
#endif

#define RDMAMAP_ETH_MAC_BYTES 6
#define RDMAMAP_ETH_8021Q 0x8100
#define RDMAMAP_ETH_8021AD 0x88a8
/* Ethernet, RDMAMAP_MAX_VLANS tags, IPv6 and UDP. */
#define RDMAMAP_ETH_MAX_HEADERS 94

/* This struct never grows. */
struct rdmamap_eth_tag {
	uint16_t protocol;     /* RDMAMAP_ETH_8021Q or RDMAMAP_ETH_8021AD */
	uint16_t id;	       /* 0 to 4094 */
	uint8_t priority;      /* 0 to 7 */
	uint8_t drop_eligible; /* 0 or 1 */
};

/* Paths */

enum rdmamap_eth_path_flags {
	/*
	 * For UD, or to join a group: a path that has no Ethernet frame is no failure. Its
	 * max_frame_payload is -1, and @why has the cause.
	 */
	RDMAMAP_ETH_FRAME_OPTIONAL = 1 << 0,
	/* The caller knows that the netdevs below, in another namespace, add no VLAN tag. */
	RDMAMAP_ETH_NO_HIDDEN_TAGS = 1 << 1,
	/* On InfiniBand: the group GID of IPoIB and RDMA_PS_IPOIB, not that of RDMA_PS_UDP. */
	RDMAMAP_ETH_PS_IPOIB = 1 << 2
};

/* Start from all zeros, and set one address or both. Their ports are not used. */
struct rdmamap_eth_request {
	const struct sockaddr *source;	    /* a local address; NULL leaves it to the route */
	const struct sockaddr *destination; /* unicast, multicast or broadcast */
	uint32_t flags;			    /* enum rdmamap_eth_path_flags */
	int32_t ifindex;		    /* the netdev, where the addresses leave it open */
	uint32_t priority;   /* as SO_PRIORITY; each VLAN's egress map makes its tag's from it */
	uint32_t resolve_ms; /* how long to wait for ARP or ND; with 0 nothing is sent */
};

enum rdmamap_eth_cast {
	RDMAMAP_ETH_NO_DESTINATION = 0,
	RDMAMAP_ETH_UNICAST = 1,
	RDMAMAP_ETH_MULTICAST = 2,
	RDMAMAP_ETH_BROADCAST = 3
};

/* Plain data, true when it was found. The caller may change it, or fill one in from zeros. */
struct rdmamap_eth_path {
	int32_t family;		   /* AF_INET or AF_INET6 */
	int32_t cast;		   /* enum rdmamap_eth_cast */
	int32_t ifindex;	   /* the netdev of the source address */
	int32_t frame_ifindex;	   /* where a packet socket sends the tagged frame, or -1 */
	int32_t max_frame_payload; /* UDP payload bytes in one frame; -1 if there is no frame */
	int32_t max_ud_payload;	   /* bytes in one UD message; -1 without an active UD port */
	uint8_t source_bytes[16];  /* IPv4 takes the first four */
	uint8_t destination_bytes[16];
	uint8_t group_gid[16]; /* as union ibv_gid; zeros without a group or a GID type */
	uint8_t source_mac[RDMAMAP_ETH_MAC_BYTES];
	uint8_t destination_mac[RDMAMAP_ETH_MAC_BYTES]; /* the next hop's */
	uint32_t tag_count;
	struct rdmamap_eth_tag tags[RDMAMAP_MAX_VLANS]; /* in wire order: outermost first */
};

int rdmamap_eth_path_find_sized(struct rdmamap *map, const struct rdmamap_eth_request *request,
				size_t request_size, struct rdmamap_eth_path *path,
				size_t path_size, struct rdmamap_answer *answer, size_t answer_size,
				struct rdmamap_why *why, size_t why_size);

/*
 * Finds what a frame needs to leave this host. @answer (may be NULL) gets the map's best answer
 * for the source, in any state: a netdev that has no RDMA port has a path too. Fails with
 * -EMEDIUMTYPE where there is no Ethernet frame (IPoIB, a tunnel), and with -EHOSTUNREACH where
 * the next hop's MAC is not known. To resolve it, an empty datagram goes to its discard port.
 */
static inline int rdmamap_eth_path_find(struct rdmamap *map,
					const struct rdmamap_eth_request *request,
					struct rdmamap_eth_path *path,
					struct rdmamap_answer *answer, struct rdmamap_why *why)
{
	return rdmamap_eth_path_find_sized(map, request, sizeof(*request), path, sizeof(*path),
					   answer, sizeof(*answer), why, sizeof(*why));
}

enum rdmamap_eth_carrier {
	RDMAMAP_ETH_RAW_FRAME = 1,
	RDMAMAP_ETH_UD_MESSAGE = 2
};

int rdmamap_eth_check_payload_sized(const struct rdmamap_eth_path *path, size_t path_size,
				    int32_t carrier, size_t length, struct rdmamap_why *why,
				    size_t why_size);

/*
 * Returns 0 if @length bytes fit one @carrier (enum rdmamap_eth_carrier) on @path, -EMSGSIZE with
 * both sizes in @why if not, and -EMEDIUMTYPE if the path has no such carrier.
 */
static inline int rdmamap_eth_check_payload(const struct rdmamap_eth_path *path, int32_t carrier,
					    size_t length, struct rdmamap_why *why)
{
	return rdmamap_eth_check_payload_sized(path, sizeof(*path), carrier, length, why,
					       sizeof(*why));
}

/* Groups */

/* Fails with -EINVAL if @group is not a multicast address. */
int rdmamap_eth_group_mac(const struct sockaddr *group, uint8_t mac[RDMAMAP_ETH_MAC_BYTES]);

/*
 * The GID that rdma_join_multicast() gives @group. @gid_type and @pkey are those of an answer.
 * @pkey and @flags (0 or RDMAMAP_ETH_PS_IPOIB) count on InfiniBand only, where the scope is taken
 * to be link-local; a path's group_gid has the scope of the IPoIB netdev. Fails with -EOPNOTSUPP
 * for RDMAMAP_GID_NONE.
 */
int rdmamap_eth_group_gid(const struct sockaddr *group, int32_t gid_type, int32_t pkey,
			  uint32_t flags, uint8_t gid[16]);

/* One membership of one group. It keeps one socket, which receives nothing. */
struct rdmamap_eth_membership;

int rdmamap_eth_join_sized(const struct rdmamap_eth_path *path, size_t path_size,
			   const struct sockaddr *group, const struct sockaddr *sender,
			   struct rdmamap_eth_membership **membership, struct rdmamap_why *why,
			   size_t why_size);

/*
 * Joins @group on the netdev of @path, so that the kernel sends IGMP or MLD reports and answers
 * queries. With @sender the join is source-specific. Needs no privilege.
 */
static inline int rdmamap_eth_join(const struct rdmamap_eth_path *path,
				   const struct sockaddr *group, const struct sockaddr *sender,
				   struct rdmamap_eth_membership **membership,
				   struct rdmamap_why *why)
{
	return rdmamap_eth_join_sized(path, sizeof(*path), group, sender, membership, why,
				      sizeof(*why));
}

/* Ends and frees the membership, also for processes that share it by fork(). NULL is allowed. */
void rdmamap_eth_leave(struct rdmamap_eth_membership *membership);

/* Frames. Nothing below allocates or makes a system call, and buffers may have any alignment. */

enum rdmamap_eth_frame_flags {
	/* To prepare: send no UDP checksum (IPv4 only). To parse: do not verify it. */
	RDMAMAP_ETH_NO_UDP_CHECKSUM = 1 << 0
};

/* Start from all zeros. */
struct rdmamap_eth_udp {
	uint32_t flags;	     /* enum rdmamap_eth_frame_flags */
	uint32_t flow_label; /* IPv6 only; 20 bits */
	uint16_t source_port;
	uint16_t destination_port;
	uint16_t hop_limit;	/* or TTL, up to 255; 0 means 1 for multicast and else 64 */
	uint16_t traffic_class; /* or TOS, up to 255: DSCP and ECN */
};

/* Prepared headers. It holds no pointer and never grows; threads may share it or copy it. */
struct rdmamap_eth_template {
	uint64_t opaque[24];
};

int rdmamap_eth_prepare_sized(struct rdmamap_eth_template *headers,
			      const struct rdmamap_eth_path *path, size_t path_size,
			      const struct rdmamap_eth_udp *udp, size_t udp_size,
			      struct rdmamap_why *why, size_t why_size);

/* Prepares the headers of datagrams on @path, which needs a destination and a frame. */
static inline int rdmamap_eth_prepare(struct rdmamap_eth_template *headers,
				      const struct rdmamap_eth_path *path,
				      const struct rdmamap_eth_udp *udp, struct rdmamap_why *why)
{
	return rdmamap_eth_prepare_sized(headers, path, sizeof(*path), udp, sizeof(*udp), why,
					 sizeof(*why));
}

/* Where the payload starts in a frame. */
size_t rdmamap_eth_header_size(const struct rdmamap_eth_template *headers);

/*
 * Writes the headers for @payload to @buffer and returns their length. The payload stays where it
 * is: right after them, or in another scatter/gather entry. Fails with -EMSGSIZE beyond the path's
 * max_frame_payload and with -ENOBUFS if @capacity is too small, and then writes nothing.
 */
int rdmamap_eth_write_headers(const struct rdmamap_eth_template *headers, void *buffer,
			      size_t capacity, const void *payload, size_t length);

/*
 * The same, but also moves @payload, which may overlap @frame, behind the headers. Returns the
 * frame's length. Padding to Ethernet's minimum and the FCS are left to the device.
 */
int rdmamap_eth_build(const struct rdmamap_eth_template *headers, void *frame, size_t capacity,
		      const void *payload, size_t length);

struct rdmamap_eth_datagram {
	const char *fault;	/* after a failure, a stable word such as "udp-checksum" */
	const uint8_t *payload; /* inside the frame */
	uint32_t payload_length;
	int32_t family;
	uint32_t flow_label;
	uint32_t tag_count;
	uint16_t source_port;
	uint16_t destination_port;
	uint16_t hop_limit;
	uint16_t traffic_class;
	uint32_t checksum_verified; /* 1 if there was a UDP checksum and it was verified */
	uint8_t source_mac[RDMAMAP_ETH_MAC_BYTES];
	uint8_t destination_mac[RDMAMAP_ETH_MAC_BYTES];
	uint8_t source_bytes[16];
	uint8_t destination_bytes[16];
	struct rdmamap_eth_tag tags[RDMAMAP_MAX_VLANS];
};

int rdmamap_eth_parse_sized(const void *frame, size_t length, uint32_t flags,
			    struct rdmamap_eth_datagram *datagram, size_t datagram_size);

/*
 * Checks every length and checksum of a UDP frame; bytes after the IP packet are padding. Returns
 * 0, -EBADMSG for a damaged frame, or -EPROTONOSUPPORT for one that is not a whole UDP datagram.
 * After a failure only @datagram->fault is set.
 */
static inline int rdmamap_eth_parse(const void *frame, size_t length, uint32_t flags,
				    struct rdmamap_eth_datagram *datagram)
{
	return rdmamap_eth_parse_sized(frame, length, flags, datagram, sizeof(*datagram));
}

#ifdef __cplusplus
}
#endif

#endif
