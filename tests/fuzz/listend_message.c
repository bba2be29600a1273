/* SPDX-License-Identifier: BSD-2-Clause */
/* Fuzzes a packet of the worker protocol. Whatever passes the check must be safe to use. */
#include <assert.h>
#include <sys/param.h>

#include "listen/selector.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static const struct rdmamap_answer answers[] = {
		{ .family = AF_INET, .port = 1, .device = "r0", .netdev = "e0" },
		{ .family = AF_INET6 },
	};
	char subnet[WIRE_SUBNET_SIZE];
	union wire_message message;
	const size_t length = MIN(size, sizeof(message));

	memcpy(&message, data, length);
	if (!wire_check(&message, length))
		return 0;
	if (message.type == WIRE_VERDICT)
		assert(strlen(message.verdict.message) < sizeof(message.verdict.message));
	if (message.type == WIRE_OFFER)
		assert(strlen(message.offer.answer.device) < sizeof(message.offer.answer.device));
	if (message.type != WIRE_JOIN)
		return 0;

	const struct wire_selector *selector = &message.join.selector;
	const bool takes_both = wire_selector_matches(selector, &answers[0]) &
				wire_selector_matches(selector, &answers[1]);

	assert(takes_both == !wire_selector_rank(selector));
	assert(!*wire_selector_subnet(selector, subnet) == !selector->subnet.family);
	return 0;
}
