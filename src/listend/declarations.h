/* SPDX-License-Identifier: BSD-2-Clause */
/* The ports that the administrator declared: rdma-listend.conf(5), and the command line. */
#ifndef LISTEND_DECLARATIONS_H
#define LISTEND_DECLARATIONS_H

#include "listen/plan.h"
#include "util/buffer.h"
#include "util/error.h"

#define DECLARATIONS_DEFAULT_PATH "/etc/rdma-listend.conf"
#define DECLARATIONS_MAX_PORTS 256
#define DECLARATION_MAX_ITEMS 256 /* addresses, users or groups */

typedef ARRAY(uint32_t) id_list;

struct declaration {
	char name[64];
	int32_t protocol; /* enum rdmamap_protocol */
	int32_t port;
	int32_t backlog; /* for the kernel's queue, and for ours */
	int32_t wait;	 /* seconds for which a request may wait for a worker */
	uint32_t given;	 /* a bit for each key that the file has set */
	ARRAY(struct plan_target) addresses;
	id_list users;
	id_list groups;
};

/* All zeros is no ports. Free it after a failure too. */
struct declarations {
	ARRAY(struct declaration) ports;
};

int declarations_read(struct declarations *all, const char *path, struct error *error);
int declarations_parse(struct declarations *all, const char *name, struct buffer *text,
		       struct error *error);
/* A port on every address, with the defaults. */
int declarations_add(struct declarations *all, int32_t protocol, const char *number,
		     struct error *error);
/* Call last: fills in the defaults, and checks the ports against each other. */
int declarations_finish(struct declarations *all, struct error *error);
void declarations_free(struct declarations *all);

/* "rdma" or "tcp". */
const char *declaration_protocol_name(int32_t protocol);

#endif
