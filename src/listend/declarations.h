/* SPDX-License-Identifier: BSD-2-Clause */
/* The ports that the administrator declared, in rdma-listend.conf(5) or on the command line. */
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

/* All the declared ports. Start with all zeros, and free it even after a failure. */
struct declarations {
	ARRAY(struct declaration) ports;
};

int declarations_read(struct declarations *all, const char *path, struct error *error);
int declarations_parse(struct declarations *all, const char *name, struct buffer *text,
		       struct error *error);
/* Adds a port that listens on every address, with the default settings. */
int declarations_add(struct declarations *all, int32_t protocol, const char *number,
		     struct error *error);
/* Fills in the defaults, and checks the ports against each other. Call it after all are added. */
int declarations_finish(struct declarations *all, struct error *error);
void declarations_free(struct declarations *all);

/* Returns "rdma" or "tcp". */
const char *declaration_protocol_name(int32_t protocol);

#endif
