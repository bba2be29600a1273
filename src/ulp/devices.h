/* SPDX-License-Identifier: BSD-2-Clause */
/* The verbs contexts that a listener's or a worker's caller uses, from arrival to release. */
#ifndef ULP_DEVICES_H
#define ULP_DEVICES_H

#include <rdmamap/listen.h>
#include <stdbool.h>

#include "listen/reporter.h"
#include "ulp/negotiate.h"

enum device_state {
	DEVICE_WAITING, /* the caller has not taken it yet */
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
	int64_t next_offer;	  /* while it is waiting */
	struct ibv_context **pin; /* holds librdmacm's context open; NULL if it is our own */
	struct device *next;
};

struct devices {
	struct rdmamap_callbacks callbacks;
	struct reporter reporter; /* its context is that of every callback */
	struct device *first;
	bool closing;
};

int devices_init(struct devices *devices, const struct rdmamap_callbacks *callbacks,
		 size_t callbacks_size, void *context);
/* Tells the caller to release each device, and forgets it. */
void devices_close(struct devices *devices);

/* For a listener: takes in librdmacm's context of each device. */
void devices_borrow_all(struct devices *devices);
/* The device of a context from librdmacm, or NULL if it is not ready. */
const struct device *devices_borrow(struct devices *devices, const struct ibv_context *verbs);
/* For a worker: the device with this index, opened on first use, or NULL if it is not ready. */
const struct device *devices_open(struct devices *devices, int32_t index);

/* Tells the caller of devices that are going, and offers again those that it did not take. */
void devices_check(struct devices *devices);
/* When to check again: no uevent reaches a user namespace. INT64_MAX if there is no need. */
int64_t devices_next_check(const struct devices *devices);
int devices_release(struct devices *devices, const struct ibv_context *verbs);

/* Gives an answer that did not come from the map what the device itself knows. */
void device_complete_answer(const struct device *device, struct rdmamap_answer *answer);

#endif
