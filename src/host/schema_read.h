/* SPDX-License-Identifier: BSD-2-Clause */
/* From a JSON object to a struct, by a table of its members. */
#ifndef HOST_SCHEMA_READ_H
#define HOST_SCHEMA_READ_H

#include "host/schema.h"
#include "util/json_reader.h"

/* Fills @owner, which is all zeros. A message starts with the way to the fault: ".links[3].mtu". */
int schema_read(const struct schema_member *table, struct json_object *object, void *owner,
		struct error *error);

#endif
