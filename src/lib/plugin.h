/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The plug-in through which librdmamap scans the host and chooses rails.
 *
 * Its interface is private to one release. A program may load the plug-in long after it loaded the
 * library, with an upgrade in between, so the library checks the version. Raise PLUGIN_VERSION
 * whenever a struct here changes, and whenever RUNTIME_VERSION does, since snapshots pass through.
 */
#ifndef LIB_PLUGIN_H
#define LIB_PLUGIN_H

#include <stddef.h>

#include "snapshot/snapshot.h"

#define PLUGIN_VERSION 4
#define PLUGIN_PATH "rdmamap/scan.so" /* relative to the library's directory */
#define PLUGIN_SYMBOL "rdmamap_plugin"

/* The arguments of rdmamap_rails_sized(), and the map that it is to answer from. */
struct plugin_rails_call {
	const struct snapshot *map; /* a daemon's map with its host, or NULL to scan */
	bool is_here;		    /* true if the map describes the caller's own namespace */
	struct rdmamap_rails_filter filter;
	struct rdmamap_answer *answers;
	size_t answer_size;
	size_t count;
	struct rdmamap_why why;
};

struct plugin {
	uint32_t version; /* always the first member */
	/* Fills an empty @snapshot from a scan of the caller's network namespace. */
	int (*scan)(struct snapshot *snapshot, struct error *error);
	/* Returns what rdmamap_rails_sized() returns. */
	int (*rails)(struct plugin_rails_call *call);
};

/* The one symbol that the plug-in exports. */
extern const struct plugin rdmamap_plugin;

/* Loads the plug-in, and has it choose the rails. */
int plugin_rails(struct plugin_rails_call *call);

/* Call these two around a scan. Only one thread scans at a time, and fork() waits for it. */
void plugin_begin_turn(void);
void plugin_end_turn(void);

/*
 * The handle_scanner of rdmamap_open(): it loads the plug-in, and has it scan. Call it during a
 * turn.
 */
int plugin_scan(void *context, struct snapshot *snapshot, struct error *error);

#endif
