/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * This header has a constant for each word that can be the reason in a struct rdmamap_answer or a
 * struct rdmamap_why. <rdmamap.h> includes it. Compare reasons as strings:
 *
 *	if (strcmp(why.reason, RDMAMAP_REASON_NO_GID) == 0)
 *
 * A later release can return words that are not listed here. Each group below names the manual page
 * that explains its words. A function can also return a word from another group.
 */
#ifndef RDMAMAP_REASONS_H
#define RDMAMAP_REASONS_H

/* Why an answer is not active. See rdma-mapctl(8). */
#define RDMAMAP_REASON_NETDEV_DOWN "netdev-down"
#define RDMAMAP_REASON_NO_CARRIER "no-carrier"
#define RDMAMAP_REASON_PORT_DOWN "port-down"
#define RDMAMAP_REASON_BACKUP_MEMBER "backup-member"
#define RDMAMAP_REASON_NO_GID "no-gid"
#define RDMAMAP_REASON_GID_TABLE_FULL "gid-table-full"
#define RDMAMAP_REASON_ROCE_DISABLED "roce-disabled"
#define RDMAMAP_REASON_GID_AMBIGUOUS "gid-ambiguous"
#define RDMAMAP_REASON_DUPLICATE_ADDRESS "duplicate-address"
#define RDMAMAP_REASON_TENTATIVE "tentative"
#define RDMAMAP_REASON_IWARP_STACKED "iwarp-stacked"
#define RDMAMAP_REASON_BIND_REFUSED "bind-refused"
#define RDMAMAP_REASON_STALE_GID "stale-gid"
#define RDMAMAP_REASON_SHADOWED "shadowed"
#define RDMAMAP_REASON_NO_RDMA_CM "no-rdma-cm"
#define RDMAMAP_REASON_NO_PKEY "no-pkey"
#define RDMAMAP_REASON_NO_ADDRESS "no-address"
#define RDMAMAP_REASON_NO_RDMA_DEVICE "no-rdma-device"
#define RDMAMAP_REASON_LOOPBACK "loopback"
#define RDMAMAP_REASON_MANAGEMENT_ONLY "management-only"
#define RDMAMAP_REASON_EXCLUDED "excluded"

/* Why a lookup or a route has no answer. See rdma-mapctl(8). */
#define RDMAMAP_REASON_NOT_LOCAL "not-local"
#define RDMAMAP_REASON_NOT_FOUND "not-found"
#define RDMAMAP_REASON_NO_MATCH "no-match"
#define RDMAMAP_REASON_NO_ROUTE "no-route"
#define RDMAMAP_REASON_NO_SCOPE "no-scope"
#define RDMAMAP_REASON_SOURCE_ELSEWHERE "source-elsewhere"
#define RDMAMAP_REASON_TOO_FEW_PORTS "too-few-ports"
#define RDMAMAP_REASON_NO_MAP "no-map"
#define RDMAMAP_REASON_BAD_INPUT "bad-input"

/* Why env, exec or rdmamap_rails() refuses to choose ports. See rdma-mapctl-env(8). */
#define RDMAMAP_REASON_LINK_LOCAL_ONLY "link-local-only"
#define RDMAMAP_REASON_OTHER_GID "other-gid"
#define RDMAMAP_REASON_PORTS_DIFFER "ports-differ"
#define RDMAMAP_REASON_UNSUPPORTED "unsupported"
#define RDMAMAP_REASON_UNSAFE_NAME "unsafe-name"
#define RDMAMAP_REASON_CONFLICTING_SETTING "conflicting-setting"
#define RDMAMAP_REASON_NO_VERBS_ACCESS "no-verbs-access"
#define RDMAMAP_REASON_AMBIGUOUS_FABRIC "ambiguous-fabric"
#define RDMAMAP_REASON_MIXED_FABRICS "mixed-fabrics"
#define RDMAMAP_REASON_RAIL_DOWN "rail-down"
#define RDMAMAP_REASON_MTU_TOO_SMALL "mtu-too-small"
#define RDMAMAP_REASON_CANNOT_PRELOAD "cannot-preload"
#define RDMAMAP_REASON_NO_LIBIBVERBS "no-libibverbs"

/* Why a multicast test failed. See rdma-mapctl-mcast(8). */
#define RDMAMAP_REASON_NO_MULTICAST "no-multicast"
#define RDMAMAP_REASON_CANNOT_JOIN "cannot-join"
#define RDMAMAP_REASON_STOPPED "stopped"
#define RDMAMAP_REASON_NOTHING_RECEIVED "nothing-received"
#define RDMAMAP_REASON_LOST "lost"

/* Why a connect request has no answer from the map. See rdmamap-listen(3). */
#define RDMAMAP_REASON_NOT_IN_MAP "not-in-map"

/* Why a connection could not be made, accepted or rejected. See rdmamap-conn(3). */
#define RDMAMAP_REASON_NOT_PENDING "not-pending"
#define RDMAMAP_REASON_NO_QUEUE_PAIR "no-queue-pair"
#define RDMAMAP_REASON_NO_LIMITS "no-limits"
#define RDMAMAP_REASON_BAD_ARGUMENT "bad-argument"
#define RDMAMAP_REASON_BAD_TRANSPORT "bad-transport"
#define RDMAMAP_REASON_PRIVATE_DATA_TOO_LONG "private-data-too-long"
#define RDMAMAP_REASON_RDMA_CM_FAILED "rdma-cm-failed"

/* Why a queue pair cannot be set up without rdma_cm. See rdmamap-qp(3). */
#define RDMAMAP_REASON_NO_DEVICE "no-device"
#define RDMAMAP_REASON_NO_MTU "no-mtu"
#define RDMAMAP_REASON_NO_LID "no-lid"
#define RDMAMAP_REASON_OTHER_SUBNET "other-subnet"
#define RDMAMAP_REASON_FAMILY_MISMATCH "family-mismatch"
#define RDMAMAP_REASON_GID_TYPE_MISMATCH "gid-type-mismatch"
#define RDMAMAP_REASON_GID_INDEX_TOO_HIGH "gid-index-too-high"

/* Why no Ethernet path was found, or why a received frame was refused. See rdmamap-eth(3). */
#define RDMAMAP_REASON_INVALID "invalid"
#define RDMAMAP_REASON_SYSTEM_ERROR "system-error"
#define RDMAMAP_REASON_REPLAY "replay"
#define RDMAMAP_REASON_STALE "stale"
#define RDMAMAP_REASON_AMBIGUOUS "ambiguous"
#define RDMAMAP_REASON_NO_SOURCE "no-source"
#define RDMAMAP_REASON_OTHER_NETDEV "other-netdev"
#define RDMAMAP_REASON_LOCAL "local"
#define RDMAMAP_REASON_DOWN "down"
#define RDMAMAP_REASON_NO_NEIGHBOUR "no-neighbour"
#define RDMAMAP_REASON_IPOIB "ipoib"
#define RDMAMAP_REASON_TUNNEL "tunnel"
#define RDMAMAP_REASON_NOT_ETHERNET "not-ethernet"
#define RDMAMAP_REASON_HIDDEN_PARENT "hidden-parent"
#define RDMAMAP_REASON_UNKNOWN_FRAMING "unknown-framing"
#define RDMAMAP_REASON_NO_FRAME "no-frame"
#define RDMAMAP_REASON_NO_UD "no-ud"
#define RDMAMAP_REASON_TOO_LARGE "too-large"
#define RDMAMAP_REASON_TRUNCATED "truncated"
#define RDMAMAP_REASON_TOO_MANY_TAGS "too-many-tags"
#define RDMAMAP_REASON_NOT_IP "not-ip"
#define RDMAMAP_REASON_NOT_UDP "not-udp"
#define RDMAMAP_REASON_FRAGMENT "fragment"
#define RDMAMAP_REASON_IP_VERSION "ip-version"
#define RDMAMAP_REASON_IP_LENGTH "ip-length"
#define RDMAMAP_REASON_IP_CHECKSUM "ip-checksum"
#define RDMAMAP_REASON_UDP_LENGTH "udp-length"
#define RDMAMAP_REASON_UDP_CHECKSUM "udp-checksum"

#endif
