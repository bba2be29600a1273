/* SPDX-License-Identifier: BSD-2-Clause */
/* Who uses the devices: the kernel's resources as rows. */
#ifndef DIAG_USERS_H
#define DIAG_USERS_H

#include "diag/verdict.h"

enum user_kind {
	USER_LISTEN,
	USER_CONNECTION, /* any other rdma_cm id */
	USER_QP,	 /* one owner's queue pairs on a port that belong to no id */
};

/* It points into the resources and the map. */
struct user_row {
	enum user_kind kind;
	const struct nldev_device *device;
	const struct resource *resource; /* the id, or the first of the queue pairs */
	const struct resource_owner *owner;
	uint32_t count;
	uint32_t qp_states; /* a bit for each */
	struct verdict verdict;
};

typedef ARRAY(struct user_row) user_list;

/* Fills an empty @users, by owner and then by device. Returns 0 or -ENOMEM; free it either way. */
int users_collect(user_list *users, const resource_devices *devices, const struct host *host,
		  const struct snapshot *map);

/* Keeps those that use, or may use, what @target asks for. Returns 0 or -ENOMEM. */
int users_select(user_list *users, const struct host *host, const struct snapshot *map,
		 const struct lookup *target);

const char *user_kind_name(enum user_kind kind);

/* An id's, or those of the queue pairs with commas between them. Returns @text. */
#define USER_TEXT_SIZE 96
const char *user_state_format(const struct user_row *user, char text[USER_TEXT_SIZE]);

/* "10.0.0.1:4420" or "[fe80::1%eth0]:4420"; empty if there is none. Returns @text. */
const char *user_end_format(const struct user_row *user, const struct resource_end *end,
			    const struct host *host, char text[USER_TEXT_SIZE]);
#define USER_LOCAL_TEXT(user, host) \
	user_end_format(user, &(user)->resource->local, host, (char[USER_TEXT_SIZE]){ 0 })

#endif
