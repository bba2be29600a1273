/* SPDX-License-Identifier: BSD-2-Clause */
/* Fuzzes targets and filters. The input has a line for each, in the order of the keys below. */
#include "harness.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static const char *const keys[] = { "target", "device",	   "gid",      "netdev",
					    "label",  "transport", "gid_type", "family" };
	char *text = strndup((const char *)data, size);
	char *rest = text;
	struct selector selector = { 0 };
	struct rdmamap_why why = { 0 };

	for (size_t i = 0; rest && i < ARRAY_SIZE(keys); i++) {
		const char *value = strsep(&rest, "\n");
		struct error error = { "" };

		if (selector_set(&selector, keys[i], value, &error))
			assert(error.text[0]);
	}
	if (ask(sample_map(), &selector, &why))
		assert(why.message[0]);
	free(text);
	return 0;
}
