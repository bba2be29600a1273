/* SPDX-License-Identifier: BSD-2-Clause */
/* Reads a card's part number and description from its PCI Vital Product Data. */
#include "scan/vpd.h"

#include <limits.h>
#include <stdio.h>

#include "kernel/sysfs.h"
#include "util/buffer.h"

#define VPD_MAX_SIZE 32768
#define VPD_DESCRIPTION 0x82
#define VPD_READ_ONLY 0x90

static void take_text(char *to, size_t size, const uint8_t *from, size_t length)
{
	while (length && (from[length - 1] == ' ' || !from[length - 1]))
		length--;
	snprintf(to, size, "%.*s", (int)length, (const char *)from);
}

/*
 * Each resource starts with a tag and a 16-bit length. Each keyword inside one starts with two
 * letters and an 8-bit length.
 */
void scan_parse_vpd(struct host_device *device, const uint8_t *data, size_t size)
{
	while (size >= 3 && (data[0] & 0x80)) {
		const size_t length = (size_t)(data[1] | data[2] << 8);
		const uint8_t *body = data + 3;

		if (length > size - 3)
			return;
		if (data[0] == VPD_DESCRIPTION)
			take_text(device->description, sizeof(device->description), body, length);
		for (size_t at = 0; data[0] == VPD_READ_ONLY && at + 3 <= length &&
				    at + 3 + body[at + 2] <= length;
		     at += 3U + body[at + 2])
			if (memcmp(body + at, "PN", 2) == 0)
				take_text(device->part_number, sizeof(device->part_number),
					  body + at + 3, body[at + 2]);
		data = body + length;
		size -= 3 + length;
	}
}

static void read_vpd(struct host_device *device)
{
	struct buffer data = { 0 };
	char path[PATH_MAX];

	snprintf(path, sizeof(path), SYSFS_PCI "/%s/vpd", device->pci);
	if (device->pci[0] && buffer_read_file(&data, path, VPD_MAX_SIZE) == 0)
		scan_parse_vpd(device, (const uint8_t *)data.data, data.length);
	buffer_free(&data);
}

void scan_vpd(struct host *host)
{
	ARRAY_FOR_EACH(device, host->devices)
		read_vpd(device);
}
