/* SPDX-License-Identifier: BSD-2-Clause */
/* Fuzzes the parser of a card's Vital Product Data, which the card's firmware writes. */
#include "scan/vpd.h"
#include "harness.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct host_device device = { 0 };

	scan_parse_vpd(&device, data, size);
	assert(memchr(device.part_number, '\0', sizeof(device.part_number)) &&
	       memchr(device.description, '\0', sizeof(device.description)));
	return 0;
}
