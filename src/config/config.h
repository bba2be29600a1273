/* SPDX-License-Identifier: BSD-2-Clause */
/* rdma-mapd.conf(5): the same for the daemon and for everyone who scans without it. */
#ifndef CONFIG_CONFIG_H
#define CONFIG_CONFIG_H

#include <stdbool.h>
#include <stdint.h>

#include "util/buffer.h"
#include "util/error.h"

#define CONFIG_DEFAULT_PATH "/etc/rdma-mapd.conf"

/* All zeros is the default configuration. */
struct config {
	struct buffer excluded_devices; /* shell patterns, each ended by NUL */
	struct buffer excluded_netdevs;
	bool prefer_roce_v1;
};

/*
 * Fills an empty @config, and leaves it empty if it fails. With @path NULL, $RDMAMAP_CONFIG names
 * the file; with neither it is the default one, which need not exist, and which is about this
 * host and so does not count @for_replay.
 */
int config_load(struct config *config, const char *path, bool for_replay, struct error *error);
int config_parse(struct config *config, const char *name, struct buffer *text, struct error *error);
void config_free(struct config *config);

bool config_excludes_device(const struct config *config, const char *name);
bool config_excludes_netdev(const struct config *config, const char *name);

#endif
