/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The plug-in through which librdmamap scans without a daemon. A program may load it long after
 * it loaded the library, with an upgrade in between, so this function never changes.
 */
#ifndef PLUGIN_PLUGIN_H
#define PLUGIN_PLUGIN_H

#include <stddef.h>

#define PLUGIN_PATH "rdmamap/scan.so" /* beside the library */
#define PLUGIN_SYMBOL "rdmamap_plugin_scan"

/* Stores a snapshot from malloc() in @image, or returns a negative errno and writes @message. */
typedef int plugin_function(void **image, size_t *size, char *message, size_t message_size);
plugin_function rdmamap_plugin_scan;

#endif
