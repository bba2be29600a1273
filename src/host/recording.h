/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Reads and writes a recording, which is a host as JSON. docs/programming.md describes the format.
 */
#ifndef HOST_RECORDING_H
#define HOST_RECORDING_H

#include "host/host.h"
#include "util/buffer.h"
#include "util/error.h"

struct json_object;

/* Choosing the rails compares every pair of ports, so this limit bounds the time it takes. */
#define RECORDING_MAX_PORTS 16384
#define RECORDING_MAX_SIZE (32 << 20)
#define RECORDING_TOO_LARGE "larger than 32 MiB, the limit for a recording"

/* Appends the recording to @out. It takes one line unless @indented is set. */
void recording_write(const struct host *host, struct buffer *out, bool indented);

/* These fill an empty @host, and leave it empty if they fail. The path "-" is standard input. */
int recording_read(struct host *host, struct json_object *root, struct error *error);
int recording_parse(struct host *host, const char *text, size_t length, struct error *error);
int recording_load(struct host *host, const char *path, struct error *error);

/* These write and read some of a host's addresses by themselves, for the crowd of a snapshot. */
void recording_write_addresses(const host_address_list *addresses, struct buffer *out);
int recording_add_addresses(struct host *host, const char *text, size_t length,
			    struct error *error);

#endif
