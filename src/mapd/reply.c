/* SPDX-License-Identifier: BSD-2-Clause */
#include "mapd/reply.h"

struct json_writer reply_begin(struct buffer *out)
{
	struct json_writer json = { .buffer = out };

	json_begin_object(&json, NULL);
	json_begin_object(&json, "parameters");
	return json;
}

static void end_message(struct json_writer *json)
{
	json_end_object(json);
	buffer_add(json->buffer, "", 1);
}

void reply_end(struct json_writer *json, bool continues)
{
	json_end_object(json);
	if (continues)
		json_add_bool(json, "continues", true);
	end_message(json);
}

void reply_error(struct buffer *out, const char *name, const char *key, const char *value,
		 const char *message)
{
	struct json_writer json = reply_begin(out);

	if (key)
		json_add_text(&json, key, value);
	if (message)
		json_add_text(&json, "message", message);
	json_end_object(&json);
	json_add_text(&json, "error", name);
	end_message(&json);
}

void reply_invalid_parameter(struct buffer *out, const char *parameter, const char *message)
{
	reply_error(out, SERVICE_INTERFACE ".InvalidParameter", "parameter", parameter, message);
}

void reply_limit(struct buffer *out, const char *message)
{
	reply_error(out, METHODS_INTERFACE ".LimitExceeded", NULL, NULL, message);
}
