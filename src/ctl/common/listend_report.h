/* SPDX-License-Identifier: BSD-2-Clause */
/* rdma-listend's report, for the listeners and metrics commands. */
#ifndef CTL_COMMON_LISTEND_REPORT_H
#define CTL_COMMON_LISTEND_REPORT_H

#include "util/buffer.h"
#include "util/json_reader.h"

/* Returns the report, for json_object_put(), or NULL. Appends it to @text as it was sent. */
struct json_object *listeners_fetch(const char *runtime_dir, struct buffer *text,
				    struct error *error);

/* Members of the report's objects. One that is missing or null is "-", 0 or NULL. */
const char *listeners_text(const struct json_object *object, const char *key);
int64_t listeners_number(const struct json_object *object, const char *key);
struct json_object *listeners_item(const struct json_object *object, const char *key, size_t index);

/* Only rdmamap_listend_up if rdma-listend does not answer. */
void listeners_metrics(struct buffer *out, const char *runtime_dir);

#endif
