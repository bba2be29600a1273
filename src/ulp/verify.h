/* SPDX-License-Identifier: BSD-2-Clause */
/* Whether a caller's answer can be used, and whether its device still agrees with it. */
#ifndef ULP_VERIFY_H
#define ULP_VERIFY_H

#include <infiniband/verbs.h>

#include "ulp/caller.h"

/* Copies an answer of any release's size. Fails unless it has a device. */
int verify_read_answer(struct rdmamap_answer *answer, const struct rdmamap_answer *given,
		       size_t given_size, struct caller_why why);
/* The same, but fails with the answer's own reason unless it is active. */
int verify_read_active(struct rdmamap_answer *answer, const struct rdmamap_answer *given,
		       size_t given_size, struct caller_why why);

/* These fail with -ESTALE if the device says otherwise than the answer. */

/* The entry of the GID table, if the answer has one. */
int verify_gid(struct ibv_context *verbs, const struct rdmamap_answer *answer,
	       struct caller_why why);
/* The port's state, MTU, LID and P_Key. Fills in @port. */
int verify_port(struct ibv_context *verbs, const struct rdmamap_answer *answer,
		struct ibv_port_attr *port, struct caller_why why);

#endif
