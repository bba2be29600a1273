/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The plug-in through which librdmamap scans without a daemon. A program may load it long after
 * it loaded the library, with an upgrade in between, so its one function never changes.
 */
#ifndef LIB_PLUGIN_H
#define LIB_PLUGIN_H

#include <stddef.h>

#include "snapshot/snapshot.h"

#define PLUGIN_PATH "rdmamap/scan.so" /* beside the library */
#define PLUGIN_SYMBOL "rdmamap_plugin_scan"

/* Stores a snapshot from malloc() in @image, or returns a negative errno and writes @message. */
typedef int plugin_function(void **image, size_t *size, char *message, size_t message_size);
plugin_function rdmamap_plugin_scan;

/* The handle_scanner of rdmamap_open(): it loads the plug-in, and calls that. */
int plugin_scan(void *context, struct snapshot *snapshot, struct error *error);

#endif
