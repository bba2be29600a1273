/* SPDX-License-Identifier: BSD-2-Clause */
/* Refusals. Each public function collects its cause in a struct of its own, and copies it out. */
#ifndef ULP_ETH_REFUSE_H
#define ULP_ETH_REFUSE_H

#include <rdmamap/eth.h>

#include "snapshot/reason.h"
#include "util/sized.h"

#define eth_invalid(why, ...) why_fail(why, -EINVAL, REASON_INVALID, __VA_ARGS__)

/* The same for a system call that failed with the negative errno @code, whose text is added. */
#define eth_failed(why, code, format, ...)                                                 \
	({                                                                                 \
		const int failed_ = (code);                                                \
		why_fail(why, failed_, REASON_SYSTEM_ERROR, format ": %s.", ##__VA_ARGS__, \
			 strerror(-failed_));                                              \
	})

/* sized_read(), with the cause in @why. */
static inline int eth_read_settings(void *ours, size_t our_size, const void *theirs,
				    size_t their_size, struct rdmamap_why *why)
{
	if (!theirs)
		return eth_invalid(why, "A struct that the call needs is NULL.");
	if (sized_read(ours, our_size, theirs, their_size) == 0)
		return 0;
	return why_fail(why, -E2BIG, REASON_INVALID,
			"A setting is newer than this librdmamap-ulp. "
			"Upgrade the library, or leave the setting zero.");
}

#endif
