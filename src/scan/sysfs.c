/* SPDX-License-Identifier: BSD-2-Clause */
/* Reads a device's PCI location and its ports' rates, P_Keys and GID tables from sysfs. */
#include <stdio.h>
#include <stdlib.h>

#include "scan/parts.h"
#include "util/text.h"

#define PORT_FILE SYSFS_DEVICES "/%s/ports/%d/"
#define MAX_ENTRIES 65536 /* in a GID or P_Key table */

/* True for a name such as 0000:3b:00.0. The domain may have more digits. */
static bool is_pci_address(const char *name)
{
	const size_t domain = strspn(name, "0123456789abcdef");

	return domain >= 4 && strlen(name) == domain + 8 && name[domain] == ':' &&
	       name[domain + 3] == ':' && name[domain + 6] == '.';
}

void sysfs_pci_place(const char *directory, char address[HOST_PCI_SIZE],
		     char path[HOST_PCI_PATH_SIZE])
{
	char *real = realpath(directory, NULL);
	const char *root = real ? strstr(real, "/pci") : NULL;

	address[0] = path[0] = '\0';
	/* A subfunction or an auxiliary device hangs below its PCI function. */
	for (char *last = root ? strrchr(root, '/') : NULL; last; last = strrchr(root, '/')) {
		if (is_pci_address(last + 1)) {
			text_copy(address, HOST_PCI_SIZE, last + 1);
			text_copy(path, HOST_PCI_PATH_SIZE, root + 1);
			break;
		}
		*last = '\0';
	}
	free(real);
}

/* A VF that is passed through to a guest is a PF to the guest's kernel. */
static void read_function(struct host_device *device)
{
	char link[sizeof(SYSFS_PCI "//physfn") + sizeof(device->pci)];
	char path[HOST_PCI_PATH_SIZE];

	if (sysfs_number(SYSFS_DEVICES "/%s/device/sfnum", device->name) >= 0) {
		device->function = RDMAMAP_FUNCTION_SF;
		TEXT_COPY(device->physfn, device->pci);
		return;
	}
	snprintf(link, sizeof(link), SYSFS_PCI "/%s/physfn", device->pci);
	sysfs_pci_place(link, device->physfn, path);
	device->function = device->physfn[0] ? RDMAMAP_FUNCTION_VF : RDMAMAP_FUNCTION_PF;
}

void sysfs_read_place(struct host_device *device)
{
	char directory[sizeof(SYSFS_DEVICES) + sizeof(device->name)];

	snprintf(directory, sizeof(directory), SYSFS_DEVICES "/%s", device->name);
	sysfs_pci_place(directory, device->pci, device->pci_path);
	device->pci_device_id = device->numa_node = device->function = -1;
	if (!device->pci[0])
		return;
	device->pci_device_id = sysfs_number(SYSFS_PCI "/%s/device", device->pci);
	device->numa_node = sysfs_number(SYSFS_PCI "/%s/numa_node", device->pci);
	read_function(device);
}

/*
 * An Ethernet port's rate is read from its netdev. The RDMA driver has to round the speed to an
 * InfiniBand rate, and mlx5 reports 40 Gb/s for every link mode that it does not know.
 */
static int32_t read_speed(const struct host_port *port, const struct host_link *netdev)
{
	if (!netdev || host_port_works_without_address(port) || host_link_has_members(netdev))
		return -1;
	return sysfs_number("/sys/class/net/%s/speed", netdev->name);
}

/*
 * The file holds a text such as "2.5 Gb/sec (1X SDR)". A link that is down reports a default rate,
 * so it is skipped. Some drivers report no rate.
 */
int sysfs_read_rate(const char *device, struct host_port *port, const struct host_link *netdev)
{
	char text[48];

	if (port->state == RDMAMAP_PORT_DOWN)
		return 0;
	port->rate_mbps = read_speed(port, netdev);
	if (port->rate_mbps > 0)
		return 0;

	const int err = sysfs_read(text, sizeof(text), PORT_FILE "rate", device, port->number);

	port->rate_mbps = sysfs_thousandths(text);
	return scan_out_of_resources(err) && err != -ENOMEM ? err : 0;
}

int sysfs_read_pkeys(const char *device, struct host_port *port)
{
	for (int32_t index = 0; index < MAX_ENTRIES; index++) {
		char text[16];
		const int err = sysfs_read(text, sizeof(text), PORT_FILE "pkeys/%d", device,
					   port->number, index);
		const int32_t value = (int32_t)strtol(text, NULL, 0) & UINT16_MAX;

		/* The card answers this read, so ENOMEM is its failure and not this process's. */
		if (err == -ENOMEM)
			return -EIO;
		if (err)
			return err == -ENOENT ? 0 : err;
		if ((value & PKEY_PARTITION) && ARRAY_APPEND(port->pkeys, { index, value }))
			return -ENOMEM;
	}
	return 0;
}

/* True for the errors that various kernels give for the files of an unused GID entry. */
static bool is_hole(int err)
{
	return err == -EINVAL || err == -ENODATA || err == -EAGAIN;
}

static int add_gid(const char *device, struct host_port *port, struct host_gid entry)
{
	char type[16] = "";
	const int err = port->transport != RDMAMAP_TRANSPORT_ROCE
				? 0
				: sysfs_read(type, sizeof(type), PORT_FILE "gid_attrs/types/%d",
					     device, port->number, entry.index);

	entry.type = host_gid_type(port, strstr(type, "v2"));
	return err ? err : ARRAY_APPEND(port->gids, entry);
}

/* An unused entry reads as zeros or fails. The table ends only at the first missing file. */
static int read_table(const char *device, struct host_port *port)
{
	for (int32_t index = 0; index < MAX_ENTRIES; index++) {
		struct host_gid entry = { .index = index };
		char text[48];
		int err = sysfs_read(text, sizeof(text), PORT_FILE "gids/%d", device, port->number,
				     index);

		if (err == -ENOENT) {
			port->gid_table_size = index;
			return 0;
		}
		if (gid_parse(entry.gid, text) &&
		    memcmp(entry.gid, (const uint8_t[GID_BYTES]){ 0 }, GID_BYTES) != 0)
			err = add_gid(device, port, entry);
		if (err && !is_hole(err))
			return err;
	}
	return -EOVERFLOW;
}

/*
 * Reads the netdev name of each entry. A RoCE entry whose name cannot be read is being removed, and
 * is dropped, because its ifindex alone could be another namespace's.
 */
static int read_names(const char *device, struct host_port *port)
{
	size_t kept = 0;

	ARRAY_FOR_EACH(gid, port->gids) {
		char name[RDMAMAP_NETDEV_SIZE + 1];
		const int err = sysfs_read(name, sizeof(name), PORT_FILE "gid_attrs/ndevs/%d",
					   device, port->number, gid->index);

		if (err && err != -ENOENT && !is_hole(err))
			return err;
		TEXT_COPY(gid->netdev, name);
		if (!is_hole(err) || port->transport != RDMAMAP_TRANSPORT_ROCE)
			port->gids.items[kept++] = *gid;
	}
	port->gids.count = kept;
	return 0;
}

int sysfs_read_gids(const char *device, struct host_port *port)
{
	const int err = port->gid_table_size < 0 ? read_table(device, port) : 0;

	return err || port->transport == RDMAMAP_TRANSPORT_IB ? err : read_names(device, port);
}
