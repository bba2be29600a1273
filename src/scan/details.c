/* SPDX-License-Identifier: BSD-2-Clause */
#include "scan/details.h"

#include <dirent.h>
#include <limits.h>
#include <netlink/route/rule.h>
#include <stdio.h>
#include <sys/param.h>

#include "kernel/netlink.h"
#include "scan/parts.h"
#include "util/buffer.h"
#include "util/text.h"

#define SYSFS_PCI "/sys/bus/pci/devices"
#define ARP_IGNORE "/proc/sys/net/ipv4/conf/%s/arp_ignore"

#define VPD_MAX_SIZE 32768
#define VPD_DESCRIPTION 0x82
#define VPD_READ_ONLY 0x90

static int add_rule(struct nl_object *object, void *context)
{
	struct rtnl_rule *from = (struct rtnl_rule *)object;
	const struct nl_addr *source = rtnl_rule_get_src(from);
	struct host *host = context;
	struct host_rule rule = {
		.family = rtnl_rule_get_family(from),
		.priority = (int32_t)MIN(rtnl_rule_get_prio(from), INT32_MAX),
		.table = (int32_t)MIN(rtnl_rule_get_table(from), INT32_MAX),
	};

	if (source) {
		rule.source = ip_from_attribute(rule.family, nl_addr_get_binary_addr(source),
						nl_addr_get_len(source));
		rule.source_len = (int32_t)nl_addr_get_prefixlen(source);
	}
	if (rtnl_rule_get_oif(from))
		TEXT_COPY(rule.oif, rtnl_rule_get_oif(from));
	return ARRAY_APPEND(host->rules, rule);
}

static int read_rules(struct host *host)
{
	const struct fib_rule_hdr body = { .family = AF_UNSPEC };
	const struct netlink_request request = { .type = RTM_GETRULE,
						 .body = &body,
						 .body_size = sizeof(body) };
	struct nl_sock *socket = NULL;

	host->rules.count = 0;

	const int err = netlink_dump_objects(&socket, &request, add_rule, host);

	netlink_close(&socket);
	return err == -EOPNOTSUPP ? 0 : err;
}

/* Storage, network, display, co-processor and accelerator. */
static bool is_worth_being_near(int32_t class)
{
	const int32_t base = class >> 16;

	return base == 0x01 || base == 0x02 || base == 0x03 || base == 0x0b || base == 0x12;
}

static int add_pci_device(struct host *host, const char *name)
{
	char directory[PATH_MAX];

	snprintf(directory, sizeof(directory), SYSFS_PCI "/%s", name);
	if (!is_worth_being_near(sysfs_number("%s/class", directory)))
		return 0;

	struct host_pci device = { .numa_node = sysfs_number("%s/numa_node", directory) };

	sysfs_pci_place(directory, device.address, device.path);
	return device.address[0] ? ARRAY_APPEND(host->pci_devices, device) : 0;
}

static int read_pci_tree(struct host *host)
{
	DIR *directory = opendir(SYSFS_PCI);
	int err = 0;

	host->pci_devices.count = 0;
	if (!directory)
		return 0;
	for (const struct dirent *entry; !err && (entry = readdir(directory));)
		err = add_pci_device(host, entry->d_name);
	closedir(directory);
	return err;
}

static void take_text(char *to, size_t size, const uint8_t *from, size_t length)
{
	while (length && (from[length - 1] == ' ' || !from[length - 1]))
		length--;
	snprintf(to, size, "%.*s", (int)length, (const char *)from);
}

/* Resources are a tag and a 16-bit length; keywords are two letters and an 8-bit length. */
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

/* Only root may read it. */
static void read_vpd(struct host_device *device)
{
	struct buffer data = { 0 };
	char path[PATH_MAX];

	snprintf(path, sizeof(path), SYSFS_PCI "/%s/vpd", device->pci);
	if (device->pci[0] && buffer_read_file(&data, path, VPD_MAX_SIZE) == 0)
		scan_parse_vpd(device, (const uint8_t *)data.data, data.length);
	buffer_free(&data);
}

int scan_details(struct host *host, struct error *error)
{
	const int32_t for_all = sysfs_number(ARP_IGNORE, "all");
	int err = read_rules(host);

	if (err)
		return error_wrap(error, err, "cannot read the routing rules");
	err = read_pci_tree(host);
	if (err)
		return error_wrap(error, err, "cannot read the PCI tree");
	host->arp_ignore_all = for_all < 0 ? 0 : for_all;
	ARRAY_FOR_EACH(link, host->links)
		link->arp_ignore = sysfs_number(ARP_IGNORE, link->name);
	ARRAY_FOR_EACH(device, host->devices)
		read_vpd(device);
	host->has_details = true;
	return 0;
}
