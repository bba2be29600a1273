/* SPDX-License-Identifier: BSD-2-Clause */
/* How much one message carries. */
#ifndef ULP_ETH_LIMITS_H
#define ULP_ETH_LIMITS_H

#include <rdmamap.h>

/* The largest UD message from @answer's address, or -1 if it has no active port with UD. */
int32_t eth_max_ud_payload(const struct rdmamap_answer *answer);

#endif
