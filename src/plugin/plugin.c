/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/plugin.h"

#include "plugin/quiet.h"
#include "query/direct.h"
#include "util/text.h"

int rdmamap_plugin_scan(void **image, size_t *size, char *message, size_t message_size)
{
	struct snapshot snapshot = { 0 };
	struct error error;

	quiet_start_verbs();

	const int err = direct_build(&snapshot, NULL, 0, &error);

	if (err)
		text_copy(message, message_size, error.text);
	*image = snapshot.header;
	*size = snapshot.size;
	return err;
}
