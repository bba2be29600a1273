/* SPDX-License-Identifier: BSD-2-Clause */
/* Fetches the report of rdma-listend, for the commands listeners and metrics. */
#ifndef CTL_COMMON_LISTEND_REPORT_H
#define CTL_COMMON_LISTEND_REPORT_H

#include "util/buffer.h"
#include "util/json_reader.h"

/* Returns the report, which the caller frees, or NULL. Its raw text is appended to @text. */
struct json_object *listeners_fetch(const char *runtime_dir, struct buffer *text,
				    struct error *error);

/* These read a member of an object. For a missing or null one, they return "-", 0 or NULL. */
const char *listeners_text(const struct json_object *object, const char *key);
int64_t listeners_number(const struct json_object *object, const char *key);
struct json_object *listeners_item(const struct json_object *object, const char *key, size_t index);

#endif
