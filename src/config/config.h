/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Holds the settings of rdma-mapd.conf(5), for the daemon and for every program that scans without
 * it.
 */
#ifndef CONFIG_CONFIG_H
#define CONFIG_CONFIG_H

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#include "util/buffer.h"
#include "util/error.h"

#define CONFIG_DEFAULT_PATH "/etc/rdma-mapd.conf"

/* The settings of the [rails] section. A zeroed struct declares nothing. */
struct rails_declaration {
	char use[1024]; /* targets, separated by commas */
	int32_t expect;
};

static inline bool rails_are_declared(const struct rails_declaration *rails)
{
	return rails->use[0] || rails->expect;
}

/* A zeroed struct is the default configuration. */
struct config {
	struct buffer excluded_devices; /* patterns (util/pattern.h), each ended by NUL */
	struct buffer excluded_netdevs;
	bool prefer_roce_v1;
	struct rails_declaration rails;
};

/* Declares @word and points it at each NUL-terminated string in the buffer @words. */
#define CONFIG_FOR_EACH_WORD(word, words)             \
	for (const char *(word) = buffer_text(words); \
	     (word) < buffer_text(words) + (words)->length; (word) += strlen(word) + 1)

/*
 * Fills an empty @config, and leaves it empty on failure. If @path is NULL, $RDMAMAP_CONFIG names
 * the file. If that is not set either, the default file is read if it exists. The default file
 * describes this host, so it is not read @for_replay.
 */
int config_load(struct config *config, const char *path, bool for_replay, struct error *error);
int config_parse(struct config *config, const char *name, struct buffer *text, struct error *error);
void config_free(struct config *config);

bool config_excludes_device(const struct config *config, const char *name);
/* True if a pattern matches the port or its whole device. */
bool config_excludes_port(const struct config *config, const char *device, int32_t port);
bool config_excludes_netdev(const struct config *config, const char *name);

#endif
