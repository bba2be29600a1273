/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The verbs contexts that a listener or a worker gives its caller, and the descriptor that wakes
 * the caller.
 */
#ifndef ULP_DEVICES_H
#define ULP_DEVICES_H

#include <rdmamap/listen.h>
#include <stdbool.h>
#include <stdint.h>

#include "listen/reporter.h"
#include "ulp/negotiate.h"

enum device_state {
	DEVICE_WAITING, /* the caller's device_added() has not accepted it yet */
	DEVICE_READY,
	DEVICE_LEAVING,
};

struct device {
	struct ibv_context *verbs;
	void *data;
	enum device_state state;
	int32_t index;
	struct negotiate_limits limits;
	uint64_t inode;		  /* of its uverbs directory in sysfs; 0 if that is hidden */
	int64_t next_offer;	  /* when to call device_added() again */
	struct ibv_context **pin; /* keeps librdmacm's context open; NULL if we opened it */
	struct device *next;
};

struct devices {
	struct rdmamap_callbacks callbacks;
	struct reporter reporter; /* every callback gets this reporter's context */
	struct device *first;
	bool closing;
};

int devices_init(struct devices *devices, const struct rdmamap_callbacks *callbacks,
		 size_t callbacks_size, void *context);
/* Tells the caller to release each device, and forgets it. */
void devices_close(struct devices *devices);

/* For a listener: adds librdmacm's context of each device. */
void devices_borrow_all(struct devices *devices);
/* Returns the device of a context from librdmacm, or NULL if the device is not ready. */
const struct device *devices_borrow(struct devices *devices, const struct ibv_context *verbs);
/*
 * For a worker: returns the device with this index, which is opened on first use, or NULL if it is
 * not ready.
 */
const struct device *devices_open(struct devices *devices, int32_t index);

/*
 * Tells the caller about devices that are being removed, and offers again those that it did not
 * accept.
 */
void devices_check(struct devices *devices);
/*
 * Returns when to check again, or INT64_MAX. Polling is needed because no uevent reaches a user
 * namespace.
 */
int64_t devices_next_check(const struct devices *devices);
int devices_release(struct devices *devices, const struct ibv_context *verbs);

/* Fills in what the device itself knows, for an answer that did not come from the map. */
void device_complete_answer(const struct device *device, struct rdmamap_answer *answer);

/*
 * The epoll descriptor that a listener or a worker gives its caller. It covers a timer, uevents and
 * one more descriptor.
 */
struct waker {
	int fd;
	int timer;
	int uevents; /* negative if uevents are not available */
	int64_t due;
};

enum waker_cause {
	WAKER_TIME = 1 << 0,
	WAKER_DEVICES = 1 << 1, /* an RDMA device may have come or gone */
	WAKER_INPUT = 1 << 2,	/* the descriptor from waker_add() */
};

/* Call waker_close() even if it fails. */
int waker_open(struct waker *waker);
void waker_close(struct waker *waker);

int waker_add(const struct waker *waker, int fd);
/*
 * Wakes the caller at @due, by clock_now(), unless an earlier time is set. INT64_MAX means never.
 */
void waker_wake_by(struct waker *waker, int64_t due);

/* Returns the pending causes, and clears WAKER_TIME and WAKER_DEVICES. It does not block. */
uint32_t waker_causes(struct waker *waker);

#endif
