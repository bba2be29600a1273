/* SPDX-License-Identifier: BSD-2-Clause */
/* What is kept between scans, and what only an open device tells. */
#ifndef SCAN_SCANNER_H
#define SCAN_SCANNER_H

#include "host/host.h"
#include "util/error.h"

struct scan_context {
	struct ibv_context *verbs;
	int32_t index;
};

/* All zeros is a scanner that keeps no device open. */
struct scanner {
	struct nl_sock *route;
	struct nl_sock *rdma;
	struct ibv_device **verbs_devices; /* during a scan */
	ARRAY(struct scan_context) contexts;
	int events; /* if holds_devices: an epoll descriptor, readable when a device has events */
	bool holds_devices;
};

/*
 * Fills in the limits, MTUs and GID tables of a device whose ports are listed. Returns 1
 * if it did, and 0 with open_error set if the device cannot be opened.
 */
int verbs_read_device(struct scanner *scanner, struct host_device *device);
/* Ends a scan of devices: closes what is gone, and the rest too unless the scanner holds them. */
void verbs_finish(struct scanner *scanner, const struct host *host);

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
