/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Holds the state that is kept between scans: which parts of the host are stale, and which devices
 * are open. A part is one netdev, one netdev's addresses, or one device.
 */
#ifndef SCAN_SCANNER_H
#define SCAN_SCANNER_H

#include <sys/types.h>

#include "config/config.h"
#include "host/host.h"
#include "util/error.h"

/* If more netdevs than this are stale, one dump of all netdevs is cheaper. */
#define SCAN_MAX_NETDEVS 256

struct ifindex_set {
	int32_t items[SCAN_MAX_NETDEVS];
	uint32_t count;
	bool all;
};

struct scan_device {
	int32_t index;
	int32_t node_type;
	struct ibv_context *verbs; /* NULL unless the device is open */
	ino_t inode;		   /* for verbs_is_leaving() */
	bool stale;
	bool stale_pkeys;
	bool known;  /* it has been read */
	bool failed; /* the last reading was incomplete */
	bool excluded;
	bool unsettled; /* it is new or its netdevs changed, and it sends no events */
};

struct scanner {
	const struct config *config;
	struct nl_sock *route;
	struct nl_sock *rdma;
	struct ibv_device **verbs_devices; /* libibverbs' list, kept during a scan */
	int verbs_error;		   /* the error for a device that the list lacks */
	bool verbs_devices_whole;
	ARRAY(struct scan_device) devices; /* one for each of the host's, in that order */
	ARRAY(int32_t) near_ports;	   /* sorted: the netdevs whose changes can affect a port */
	struct ifindex_set stale_links;
	struct ifindex_set stale_addresses;
	bool stale_device_list;
	bool stale_probes;
	bool stale_qos;
	bool unsettled;	  /* a device became unsettled; the caller clears this */
	size_t most_held; /* the most devices to keep open */
	int events;	  /* an epoll descriptor for their events, valid unless most_held is 0 */
	uint64_t interrupted_dumps;
	uint64_t device_reads;
	uint64_t device_opens;
};

enum scan_devices {
	SCAN_DEVICES_ALL,
	SCAN_DEVICES_POLLED, /* devices that send no events and are not excluded */
	SCAN_DEVICES_UNSETTLED,
	SCAN_DEVICES_SILENT, /* devices of which some part can change with no event */
};

void ifindex_set_add(struct ifindex_set *set, int32_t ifindex);
bool ifindex_set_has(const struct ifindex_set *set, int32_t ifindex);

/* Marks the devices that @which selects as stale. Returns true if there was any. */
bool scanner_mark_devices(struct scanner *scanner, const struct host *host,
			  enum scan_devices which);
bool scanner_is_polling(const struct scanner *scanner);
bool scanner_is_near_port(const struct scanner *scanner, int32_t ifindex);
/* Clears the unsettled flag of every device. */
void scanner_settle(struct scanner *scanner);

/* True if @err means that this process lacks memory or descriptors. */
static inline bool scan_out_of_resources(int err)
{
	return err == -ENOMEM || err == -EMFILE || err == -ENFILE;
}

/*
 * Returns a flag for each of the host's links: true if the link can be stacked together with a port
 * of @transport, or with any port if that is 0. The caller frees the result, which is NULL if
 * memory ran out.
 *
 * The reach functions only choose what to read, so they may say yes too often. The map says what is
 * really stacked on what.
 */
bool *reach_find_links(const struct host *host, int32_t transport);

/* Marks as stale the devices that a change of @netdevs can affect. Returns 0 or -ENOMEM. */
int reach_mark_devices(struct scanner *scanner, const struct host *host,
		       const struct ifindex_set *netdevs);
/* Updates scanner->near_ports. Returns 0 or -ENOMEM. */
int reach_list_near_ports(struct scanner *scanner, const struct host *host);

#endif
