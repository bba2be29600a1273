/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Fuzzes rdma-listend.conf. Whatever is accepted must be within the limits that the daemon relies
 * on.
 */
#include <assert.h>

#include "listend/declarations.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct declarations all = { 0 };
	struct buffer text = { 0 };
	struct error error = { "" };

	buffer_add(&text, data, size);
	if (declarations_parse(&all, "fuzz", &text, &error) || declarations_finish(&all, &error)) {
		assert(error.text[0]);
	} else {
		ARRAY_FOR_EACH(port, all.ports)
			assert(port->port > 0 && port->port <= UINT16_MAX && port->backlog > 0 &&
			       port->wait > 0 && port->addresses.count);
	}
	declarations_free(&all);
	buffer_free(&text);
	return 0;
}
