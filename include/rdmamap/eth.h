/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * These functions provide Ethernet headers and multicast groups to programs that send UDP through
 * raw packet or UD queue pairs. They are in librdmamap-ulp. See rdmamap-eth(3).
 *
 *	struct rdmamap_eth_request request = { .source = local, .destination = group };
 *	struct rdmamap_eth_udp udp = { .source_port = 5000, .destination_port = 5000 };
 *
 *	err = rdmamap_eth_path_find(map, &request, &path, &answer, &why);
 *	err = rdmamap_eth_prepare(&headers, &path, &udp, &why);
 *	length = rdmamap_eth_build(&headers, frame, sizeof(frame), "hello", 5);
 *
 * On failure, a function returns a negative errno value. @why can always be NULL. Numbers are in
 * host byte order, and byte arrays are in the order in which they are sent. Structs get new members
 * only at the end, as in <rdmamap.h>. The functions share no state, so any thread can call them,
 * provided that it is in the network namespace that the map describes.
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
/* The most bytes that the headers can take: Ethernet, RDMAMAP_MAX_VLANS tags, IPv6 and UDP. */
#define RDMAMAP_ETH_MAX_HEADERS 94

/* One VLAN tag. This struct will never get new members. */
struct rdmamap_eth_tag {
	uint16_t protocol;     /* RDMAMAP_ETH_8021Q or RDMAMAP_ETH_8021AD */
	uint16_t id;	       /* 0 to 4094 */
	uint8_t priority;      /* 0 to 7 */
	uint8_t drop_eligible; /* 0 or 1 */
};

/* Paths */

enum rdmamap_eth_path_flags {
	/*
	 * Succeed even if no Ethernet frame can be built for the path. The path's max_frame_payload
	 * is then -1, and @why has the cause. Use this if you send through a UD queue pair or only
	 * join a group.
	 */
	RDMAMAP_ETH_FRAME_OPTIONAL = 1 << 0,
	/* Assume that the netdevs below this one, in another namespace, add no VLAN tag. */
	RDMAMAP_ETH_NO_HIDDEN_TAGS = 1 << 1,
	/* On InfiniBand, compute the group GID for IPoIB and RDMA_PS_IPOIB, not for RDMA_PS_UDP. */
	RDMAMAP_ETH_PS_IPOIB = 1 << 2
};

/*
 * Says which path to find. Fill it with zeros, and then set @source, @destination or both. Port
 * numbers in the addresses are ignored.
 */
struct rdmamap_eth_request {
	const struct sockaddr *source;	    /* a local address; if NULL, the route chooses one */
	const struct sockaddr *destination; /* unicast, multicast or broadcast */
	uint32_t flags;			    /* enum rdmamap_eth_path_flags */
	int32_t ifindex;		    /* the netdev, if the addresses do not determine it */
	uint32_t priority;   /* like SO_PRIORITY; each VLAN's egress map is applied to it */
	uint32_t resolve_ms; /* how long to wait for ARP or ND; with 0 nothing is sent */
};

enum rdmamap_eth_cast {
	RDMAMAP_ETH_NO_DESTINATION = 0,
	RDMAMAP_ETH_UNICAST = 1,
	RDMAMAP_ETH_MULTICAST = 2,
	RDMAMAP_ETH_BROADCAST = 3
};

/*
 * A path holds everything that a frame needs to leave this host. It is plain data, and it is not
 * updated when the host changes. You can modify it, or fill one in yourself, starting from zeros.
 */
struct rdmamap_eth_path {
	int32_t family;		   /* AF_INET or AF_INET6 */
	int32_t cast;		   /* enum rdmamap_eth_cast */
	int32_t ifindex;	   /* the netdev of the source address */
	int32_t frame_ifindex;	   /* the netdev on which to send the tagged frame, or -1 */
	int32_t max_frame_payload; /* the largest UDP payload of a frame; -1 without a frame */
	int32_t max_ud_payload;	   /* the largest UD message; -1 without an active UD port */
	uint8_t source_bytes[16];  /* IPv4 uses the first four bytes */
	uint8_t destination_bytes[16];
	/* Like union ibv_gid. Zeros if @cast is not multicast, or the port has no GID type. */
	uint8_t group_gid[16];
	uint8_t source_mac[RDMAMAP_ETH_MAC_BYTES];
	uint8_t destination_mac[RDMAMAP_ETH_MAC_BYTES]; /* the MAC address of the next hop */
	uint32_t tag_count;
	struct rdmamap_eth_tag tags[RDMAMAP_MAX_VLANS]; /* in wire order: outermost first */
};

int rdmamap_eth_path_find_sized(struct rdmamap *map, const struct rdmamap_eth_request *request,
				size_t request_size, struct rdmamap_eth_path *path,
				size_t path_size, struct rdmamap_answer *answer, size_t answer_size,
				struct rdmamap_why *why, size_t why_size);

/*
 * Finds the MAC addresses, VLAN tags and size limits for frames from the request's source to its
 * destination. Unless @answer is NULL, it receives the map's best answer for the source, which need
 * not be active. A path is found even for a netdev that has no RDMA port.
 *
 * Fails with -EMEDIUMTYPE if the netdev does not send Ethernet frames, as with IPoIB or a tunnel.
 * Fails with -EHOSTUNREACH if the next hop's MAC address is unknown. If resolve_ms is set, the
 * function first makes the kernel look for that address, by sending an empty UDP datagram to the
 * next hop's discard port.
 */
static inline int rdmamap_eth_path_find(struct rdmamap *map,
					const struct rdmamap_eth_request *request,
					struct rdmamap_eth_path *path,
					struct rdmamap_answer *answer, struct rdmamap_why *why)
{
	return rdmamap_eth_path_find_sized(map, request, sizeof(*request), path, sizeof(*path),
					   answer, sizeof(*answer), why, sizeof(*why));
}

/* The two ways in which a payload can be sent. */
enum rdmamap_eth_carrier {
	RDMAMAP_ETH_RAW_FRAME = 1,
	RDMAMAP_ETH_UD_MESSAGE = 2
};

int rdmamap_eth_check_payload_sized(const struct rdmamap_eth_path *path, size_t path_size,
				    int32_t carrier, size_t length, struct rdmamap_why *why,
				    size_t why_size);

/*
 * Returns 0 if a payload of @length bytes fits into one frame or one UD message on @path. @carrier
 * is an enum rdmamap_eth_carrier that says which of the two you mean. Fails with -EMSGSIZE if the
 * payload is too large, and @why then gives both sizes. Fails with -EMEDIUMTYPE if @path cannot be
 * used in that way.
 */
static inline int rdmamap_eth_check_payload(const struct rdmamap_eth_path *path, int32_t carrier,
					    size_t length, struct rdmamap_why *why)
{
	return rdmamap_eth_check_payload_sized(path, sizeof(*path), carrier, length, why,
					       sizeof(*why));
}

/* Groups */

/* Computes the MAC address of @group. Fails with -EINVAL if @group is not a multicast address. */
int rdmamap_eth_group_mac(const struct sockaddr *group, uint8_t mac[RDMAMAP_ETH_MAC_BYTES]);

/*
 * Computes the GID that rdma_join_multicast() uses for @group. Take @gid_type and @pkey from an
 * answer. @flags is 0 or RDMAMAP_ETH_PS_IPOIB. Fails with -EOPNOTSUPP for RDMAMAP_GID_NONE.
 *
 * @pkey and @flags matter only on InfiniBand. There, prefer the group_gid of a path, which has
 * the scope of the IPoIB netdev. This function always uses link-local scope.
 */
int rdmamap_eth_group_gid(const struct sockaddr *group, int32_t gid_type, int32_t pkey,
			  uint32_t flags, uint8_t gid[16]);

/* The membership of one multicast group. It keeps one socket open, which receives nothing. */
struct rdmamap_eth_membership;

int rdmamap_eth_join_sized(const struct rdmamap_eth_path *path, size_t path_size,
			   const struct sockaddr *group, const struct sockaddr *sender,
			   struct rdmamap_eth_membership **membership, struct rdmamap_why *why,
			   size_t why_size);

/*
 * Joins @group on the netdev of @path. The kernel then sends IGMP or MLD reports and answers
 * queries, so that switches forward the group. If @sender is not NULL, the join is source-specific.
 * The call needs no privilege.
 */
static inline int rdmamap_eth_join(const struct rdmamap_eth_path *path,
				   const struct sockaddr *group, const struct sockaddr *sender,
				   struct rdmamap_eth_membership **membership,
				   struct rdmamap_why *why)
{
	return rdmamap_eth_join_sized(path, sizeof(*path), group, sender, membership, why,
				      sizeof(*why));
}

/*
 * Leaves the group and frees @membership, which can be NULL. This also ends the membership for
 * processes that share it after fork().
 */
void rdmamap_eth_leave(struct rdmamap_eth_membership *membership);

/*
 * Frames. The functions below allocate no memory and make no system call. Buffers can have any
 * alignment.
 */

enum rdmamap_eth_frame_flags {
	/*
	 * Makes rdmamap_eth_prepare() leave out the UDP checksum, which only IPv4 allows. Makes
	 * rdmamap_eth_parse() accept a frame without verifying that checksum.
	 */
	RDMAMAP_ETH_NO_UDP_CHECKSUM = 1 << 0
};

/* The settings for the IP and UDP headers. Fill it with zeros first. */
struct rdmamap_eth_udp {
	uint32_t flags;	     /* enum rdmamap_eth_frame_flags */
	uint32_t flow_label; /* IPv6 only; 20 bits */
	uint16_t source_port;
	uint16_t destination_port;
	uint16_t hop_limit;	/* or TTL, up to 255; 0 means 1 for multicast, otherwise 64 */
	uint16_t traffic_class; /* or TOS, up to 255: DSCP and ECN */
};

/*
 * A template holds prepared headers. It contains no pointers, so you can copy it, and threads can
 * share it. Its size will never change.
 */
struct rdmamap_eth_template {
	uint64_t opaque[24];
};

int rdmamap_eth_prepare_sized(struct rdmamap_eth_template *headers,
			      const struct rdmamap_eth_path *path, size_t path_size,
			      const struct rdmamap_eth_udp *udp, size_t udp_size,
			      struct rdmamap_why *why, size_t why_size);

/*
 * Prepares the headers for datagrams on @path. The path must have a destination, and it must be
 * able to carry Ethernet frames.
 */
static inline int rdmamap_eth_prepare(struct rdmamap_eth_template *headers,
				      const struct rdmamap_eth_path *path,
				      const struct rdmamap_eth_udp *udp, struct rdmamap_why *why)
{
	return rdmamap_eth_prepare_sized(headers, path, sizeof(*path), udp, sizeof(*udp), why,
					 sizeof(*why));
}

/* Returns the size of the headers, which is the offset of the payload in a frame. */
size_t rdmamap_eth_header_size(const struct rdmamap_eth_template *headers);

/*
 * Writes the headers for @payload to @buffer, and returns their length. The payload is not copied.
 * Keep it directly after the headers, or send it from a second scatter/gather entry.
 *
 * Fails with -EMSGSIZE if @length exceeds the path's max_frame_payload, and with -ENOBUFS if
 * @capacity is too small. On failure, nothing is written.
 */
int rdmamap_eth_write_headers(const struct rdmamap_eth_template *headers, void *buffer,
			      size_t capacity, const void *payload, size_t length);

/*
 * Works like rdmamap_eth_write_headers(), but also copies @payload into @frame after the headers.
 * @payload can overlap @frame. Returns the length of the frame. The device adds the FCS, and any
 * padding up to Ethernet's minimum size.
 */
int rdmamap_eth_build(const struct rdmamap_eth_template *headers, void *frame, size_t capacity,
		      const void *payload, size_t length);

/* What rdmamap_eth_parse() found in a frame. */
struct rdmamap_eth_datagram {
	const char *fault;	/* after a failure, a fixed word such as "udp-checksum" */
	const uint8_t *payload; /* points into the frame */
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
 * Parses a received UDP frame, and checks every length and checksum in it. Bytes after the IP
 * packet are ignored as padding. Returns 0 on success, -EBADMSG if the frame is damaged, and
 * -EPROTONOSUPPORT if it is not a complete UDP datagram. After a failure, only @datagram->fault is
 * set.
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
