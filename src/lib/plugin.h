/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The plug-in through which librdmamap scans without a daemon, and chooses rails. A program may
 * load it long after it loaded the library, with an upgrade in between, so its functions never
 * change.
 */
#ifndef LIB_PLUGIN_H
#define LIB_PLUGIN_H

#include <stddef.h>

#include "snapshot/snapshot.h"

#define PLUGIN_PATH "rdmamap/scan.so" /* beside the library */
#define PLUGIN_SYMBOL "rdmamap_plugin_scan"
#define PLUGIN_RAILS_SYMBOL "rdmamap_plugin_rails"

/* Stores a snapshot from malloc() in @image, or returns a negative errno and writes @message. */
typedef int plugin_function(void **image, size_t *size, char *message, size_t message_size);
plugin_function rdmamap_plugin_scan;

/* The arguments of rdmamap_rails_sized(), and the map that it is to answer from. */
struct plugin_rails_call {
	const struct snapshot *map; /* a daemon's, with its host; or NULL for a scan */
	bool is_here;		    /* the map is of the caller's own namespace */
	struct rdmamap_rails_filter filter;
	struct rdmamap_answer *answers;
	size_t answer_size;
	size_t count;
	struct rdmamap_why why;
};

typedef int plugin_rails_function(struct plugin_rails_call *call);
plugin_rails_function rdmamap_plugin_rails;

/* It loads the plug-in, and calls that. */
int plugin_rails(struct plugin_rails_call *call);

/* One thread scans at a time, between these two, and fork() waits for it. */
void plugin_begin_turn(void);
void plugin_end_turn(void);

/* The handle_scanner of rdmamap_open(): it loads the plug-in, and calls that. It needs a turn. */
int plugin_scan(void *context, struct snapshot *snapshot, struct error *error);

#endif
