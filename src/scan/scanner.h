/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * What is kept between scans: which parts of the host are stale, and the devices that are held
 * open. A part is one netdev, one netdev's addresses, or one device.
 */
#ifndef SCAN_SCANNER_H
#define SCAN_SCANNER_H

#include <sys/types.h>

#include "config/config.h"
#include "host/host.h"
#include "util/error.h"

/* Beyond so many netdevs, one dump of them all is cheaper. */
#define SCAN_MAX_NETDEVS 256

struct ifindex_set {
	int32_t items[SCAN_MAX_NETDEVS];
	uint32_t count;
	bool all;
};

struct scan_device {
	int32_t index;
	int32_t node_type;
	struct ibv_context *verbs; /* while it is open */
	ino_t inode;		   /* for verbs_is_leaving() */
	bool stale;
	bool stale_pkeys;
	bool known;  /* it has been read */
	bool failed; /* the last time, not all of it could be */
	bool excluded;
	bool unsettled; /* it is new or its netdevs changed, and no event will say what follows */
};

struct scanner {
	const struct config *config;
	struct nl_sock *route;
	struct nl_sock *rdma;
	struct ibv_device **verbs_devices; /* during a scan */
	int verbs_error;		   /* for a device that is not among them */
	bool verbs_devices_whole;
	ARRAY(struct scan_device) devices; /* one for each of the host's, in that order */
	ARRAY(int32_t) near_ports;	   /* in order: netdevs whose changes can reach a port */
	struct ifindex_set stale_links;
	struct ifindex_set stale_addresses;
	bool stale_device_list;
	bool stale_probes;
	bool unsettled;	  /* set when a device becomes so, for the caller to clear */
	size_t most_held; /* devices to keep open */
	int events;	  /* if there are any: an epoll descriptor, readable when one has events */
	uint64_t interrupted_dumps;
	uint64_t device_reads;
};

enum scan_devices {
	SCAN_DEVICES_ALL,
	SCAN_DEVICES_POLLED, /* those that send no events, and are not excluded */
	SCAN_DEVICES_UNSETTLED,
	SCAN_DEVICES_SILENT, /* those that can change in some way with no event */
};

void ifindex_set_add(struct ifindex_set *set, int32_t ifindex);
bool ifindex_set_has(const struct ifindex_set *set, int32_t ifindex);

/* Makes such devices of @host stale, and returns whether there is one. */
bool scanner_mark_devices(struct scanner *scanner, const struct host *host,
			  enum scan_devices which);
bool scanner_is_polling(const struct scanner *scanner);
bool scanner_is_near_port(const struct scanner *scanner, int32_t ifindex);
/* No device is unsettled any more. */
void scanner_settle(struct scanner *scanner);

/* Whether a failure says something about this process rather than about what it asked for. */
static inline bool scan_out_of_resources(int err)
{
	return err == -ENOMEM || err == -EMFILE || err == -ENFILE;
}

#endif
