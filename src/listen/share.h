/* SPDX-License-Identifier: BSD-2-Clause */
/* What rdma-mapctl share tells librdmamap-preload, through the environment. */
#ifndef LISTEN_SHARE_H
#define LISTEN_SHARE_H

#include "listen/wire.h"
#include "util/error.h"

struct share_settings {
	int32_t port; /* 0 for all that rdma-listend declares */
	struct wire_selector selector;
};

struct share_key {
	const char *option;
	const char *variable;
	/* Fails with -EINVAL. */
	int (*parse)(struct share_settings *settings, const char *text, struct error *error);
};

/* Ends with one that has no option. */
extern const struct share_key share_keys[];

#endif
