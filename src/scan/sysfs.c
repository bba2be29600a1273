/* SPDX-License-Identifier: BSD-2-Clause */
/* What sysfs adds to a device: its place, P_Keys, the names in its GID tables, or all of those. */
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

#include "scan/parts.h"
#include "util/text.h"

#define PORT_FILE SYSFS_DEVICES "/%s/ports/%d/"

/* Such as 0000:3b:00.0; the domain may be longer. */
static bool is_pci_address(const char *name)
{
	const size_t domain = strspn(name, "0123456789abcdef");

	return domain >= 4 && strlen(name) == domain + 8 && name[domain] == ':' &&
	       name[domain + 3] == ':' && name[domain + 6] == '.';
}

void sysfs_pci_place(const char *directory, char address[HOST_PCI_SIZE],
		     char path[HOST_PCI_PATH_SIZE])
{
	char real[PATH_MAX];
	const char *root = realpath(directory, real) ? strstr(real, "/pci") : NULL;

	address[0] = path[0] = '\0';
	/* A subfunction or an auxiliary device hangs below its PCI function. */
	for (char *last = root ? strrchr(root, '/') : NULL; last; last = strrchr(root, '/')) {
		if (is_pci_address(last + 1)) {
			text_copy(address, HOST_PCI_SIZE, last + 1);
			text_copy(path, HOST_PCI_PATH_SIZE, root + 1);
			return;
		}
		*last = '\0';
	}
}

static void read_place(struct host_device *device)
{
	char directory[PATH_MAX];

	snprintf(directory, sizeof(directory), SYSFS_DEVICES "/%s", device->name);
	sysfs_pci_place(directory, device->pci, device->pci_path);
	device->pci_device_id = device->numa_node = -1;
	if (!device->pci[0])
		return;
	device->pci_device_id = sysfs_number("/sys/bus/pci/devices/%s/device", device->pci);
	device->numa_node = sysfs_number("/sys/bus/pci/devices/%s/numa_node", device->pci);
}

static int read_pkeys(const char *device, struct host_port *port)
{
	for (int32_t index = 0; index <= UINT16_MAX; index++) {
		char text[16];
		const int err = sysfs_read(text, sizeof(text), PORT_FILE "pkeys/%d", device,
					   port->number, index);
		const int32_t value = (int32_t)strtol(text, NULL, 0) & UINT16_MAX;

		if (err == -ENOENT || scan_out_of_resources(err))
			return err == -ENOENT ? 0 : err;
		if ((value & 0x7fff) && ARRAY_APPEND(port->pkeys, { index, value }))
			return -ENOMEM;
	}
	return 0;
}

static int add_gid(const char *device, struct host_port *port, struct host_gid entry)
{
	char type[16] = "";
	const int err = port->transport != RDMAMAP_TRANSPORT_ROCE
				? 0
				: sysfs_read(type, sizeof(type), PORT_FILE "gid_attrs/types/%d",
					     device, port->number, entry.index);

	if (err)
		return scan_out_of_resources(err) ? err : 0;
	entry.type = host_gid_type(port, strstr(type, "v2"));
	return ARRAY_APPEND(port->gids, entry);
}

/* A hole reads as zeros or fails, and is not the end: that is where the files end. */
static int read_gids(const char *device, struct host_port *port)
{
	for (int32_t index = 0;; index++) {
		struct host_gid entry = { .index = index };
		char text[48];
		int err = sysfs_read(text, sizeof(text), PORT_FILE "gids/%d", device, port->number,
				     index);

		port->gid_table_size = index;
		if (err == -ENOENT)
			return 0;
		if (gid_parse(entry.gid, text) &&
		    memcmp(entry.gid, (const uint8_t[GID_BYTES]){ 0 }, GID_BYTES) != 0)
			err = add_gid(device, port, entry);
		if (scan_out_of_resources(err))
			return err;
	}
}

/*
 * An ifindex alone could be another namespace's, so an entry whose name cannot be read any more
 * is dropped: it is on its way out.
 */
static int read_gid_names(const char *device, struct host_port *port)
{
	size_t kept = 0;

	ARRAY_FOR_EACH(gid, port->gids) {
		char name[RDMAMAP_NETDEV_SIZE + 1];
		const int err = sysfs_read(name, sizeof(name), PORT_FILE "gid_attrs/ndevs/%d",
					   device, port->number, gid->index);

		if (scan_out_of_resources(err))
			return err;
		TEXT_COPY(gid->netdev, name);
		if (!err || err == -ENOENT || port->transport != RDMAMAP_TRANSPORT_ROCE)
			port->gids.items[kept++] = *gid;
	}
	port->gids.count = kept;
	return 0;
}

int sysfs_read_device(struct host_device *device, bool have_gids)
{
	int err = 0;

	read_place(device);
	ARRAY_FOR_EACH(port, device->ports) {
		if (!err && !have_gids)
			err = read_gids(device->name, port);
		if (!err && port->transport != RDMAMAP_TRANSPORT_IB)
			err = read_gid_names(device->name, port);
		if (!err && port->transport != RDMAMAP_TRANSPORT_IWARP)
			err = read_pkeys(device->name, port);
	}
	return err;
}
