/* SPDX-License-Identifier: BSD-2-Clause */
/* Refusals. Each public function collects its cause in a struct of its own, and copies it out. */
#ifndef ULP_ETH_REFUSE_H
#define ULP_ETH_REFUSE_H

#include <errno.h>
#include <rdmamap/eth.h>
#include <stdbool.h>

#include "ulp/caller.h"

/* Fills @why and has the value @code: return eth_refuse(why, -EINVAL, "invalid", "..."); */
#define eth_refuse(why, code, ...) \
	caller_fail(((struct caller_why){ why, sizeof(struct rdmamap_why) }), code, __VA_ARGS__)
#define eth_invalid(why, ...) eth_refuse(why, -EINVAL, "invalid", __VA_ARGS__)

/* The same for a system call that failed with the negative errno @code, whose text is added. */
#define eth_failed(why, code, format, ...)                                              \
	({                                                                              \
		const int failed_ = (code);                                             \
		eth_refuse(why, failed_, "system-error", format ": %s.", ##__VA_ARGS__, \
			   strerror(-failed_));                                         \
	})

/* caller_read(), with the cause in @why. */
static inline int eth_read_settings(void *ours, size_t our_size, const void *theirs,
				    size_t their_size, struct rdmamap_why *why)
{
	if (caller_read(ours, our_size, theirs, their_size) == 0)
		return 0;
	return eth_refuse(why, -E2BIG, "invalid",
			  "A setting is newer than this librdmamap-ulp. "
			  "Upgrade the library, or leave the setting zero.");
}

#endif
