/* SPDX-License-Identifier: BSD-2-Clause */
/* From the kernel to a host: rtnetlink, RDMA netlink, verbs and sysfs. It needs no privilege. */
#ifndef SCAN_SCAN_H
#define SCAN_SCAN_H

#include "host/host.h"
#include "util/error.h"

enum scan_sources {
	SCAN_LINKS = 1 << 0,
	SCAN_ADDRESSES = 1 << 1,
	SCAN_DEVICES = 1 << 2,
	SCAN_ALL = SCAN_LINKS | SCAN_ADDRESSES | SCAN_DEVICES,
};

struct scan_context {
	struct ibv_context *verbs;
	int32_t index;
};

/* What is kept between scans. All zeros is a scanner that keeps no device open. */
struct scanner {
	struct nl_sock *route;
	struct nl_sock *rdma;
	struct ibv_device **verbs_devices; /* during a scan */
	ARRAY(struct scan_context) contexts;
	int events; /* if holds_devices: an epoll descriptor, readable when a device has events */
	bool holds_devices;
};

void scanner_close(struct scanner *scanner);

/*
 * Replaces the parts of @host that @sources names, and takes each that is done out of @sources.
 * After a failure, scan the rest again. -EAGAIN means that a change interrupted a dump.
 */
int scan_update(struct scanner *scanner, struct host *host, uint32_t *sources, struct error *error);

/* Fills an empty @host, trying again for a few seconds if it is interrupted. Keeps nothing open. */
int scan_host(struct host *host, struct error *error);

/* Adds what only doctor, --near and recordings need: rules, sysctls, the PCI tree and VPD. */
int scan_details(struct host *host, struct error *error);

/*
 * Keeps devices open from now on, since only an open device reports changes of its GID table.
 * An open device cannot be removed: the caller must call scanner_release_devices() as soon as a
 * uevent says that one is going.
 */
int scanner_hold_devices(struct scanner *scanner);
void scanner_release_devices(struct scanner *scanner);
/* Reads the events that wait. Returns whether there was one. */
bool scanner_read_events(struct scanner *scanner);
/* Whether a device that is held open has begun to leave. */
bool scanner_holds_leaving_device(const struct scanner *scanner);
/* Whether each of the host's devices is held open. */
bool scanner_hears_all(const struct scanner *scanner, const struct host *host);

/* Whether a failure says something about this process rather than about what it asked for. */
static inline bool scan_out_of_resources(int err)
{
	return err == -ENOMEM || err == -EMFILE || err == -ENFILE;
}

#endif
