/* SPDX-License-Identifier: BSD-2-Clause */
/* Checks of a caller's answer: that it can be used, and that the device still agrees with it. */
#ifndef ULP_VERIFY_H
#define ULP_VERIFY_H

#include <infiniband/verbs.h>

#include "ulp/caller.h"

/*
 * Copies a caller's answer. Fields that the caller's header lacks become "does not apply". Fails
 * unless the answer has a device.
 */
int verify_read_answer(struct rdmamap_answer *answer, const struct rdmamap_answer *given,
		       size_t given_size, struct caller_why why);
/*
 * Like verify_read_answer(), but also fails, with the answer's own reason, unless the answer is
 * active.
 */
int verify_read_active(struct rdmamap_answer *answer, const struct rdmamap_answer *given,
		       size_t given_size, struct caller_why why);

/* The next two functions fail with -ESTALE if the device disagrees with the answer. */

/* Checks the answer's entry in the GID table, if it has one. */
int verify_gid(struct ibv_context *verbs, const struct rdmamap_answer *answer,
	       struct caller_why why);
/* Checks the port's state, MTU, LID and P_Key, and fills in @port. */
int verify_port(struct ibv_context *verbs, const struct rdmamap_answer *answer,
		struct ibv_port_attr *port, struct caller_why why);

#endif
