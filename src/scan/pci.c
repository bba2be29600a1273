/* SPDX-License-Identifier: BSD-2-Clause */
/* Reads the PCI tree, and the speed and width of each card's PCIe link. */
#include <dirent.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "scan/parts.h"
#include "util/buffer.h"
#include "util/text.h"

#define PCIE_MAX_LANES 32
#define NVIDIA_GPUS "/proc/driver/nvidia/gpus"
#define NVIDIA_MINOR "Device Minor:"

/* True for storage, network, display, co-processor and accelerator devices. */
static bool is_worth_being_near(int32_t class)
{
	const int32_t base = class >> 16;

	return base == 0x01 || base == 0x02 || base == 0x03 || base == 0x0b || base == 0x12;
}

/*
 * True if NVIDIA's driver is loaded but this process cannot use the GPU. The driver has a directory
 * for each of its GPUs, which gives the number of the GPU's device node.
 */
static bool is_hidden_gpu(const char *address)
{
	struct buffer information = { 0 };
	char path[PATH_MAX];

	if (access(NVIDIA_GPUS, F_OK) < 0)
		return false;
	snprintf(path, sizeof(path), NVIDIA_GPUS "/%s/information", address);

	const char *minor = buffer_read_file(&information, path, 4096)
				    ? NULL
				    : strstr(buffer_text(&information), NVIDIA_MINOR);

	if (minor)
		snprintf(path, sizeof(path), "/dev/nvidia%ld",
			 strtol(minor + strlen(NVIDIA_MINOR), NULL, 10));
	buffer_free(&information);
	return access(path, R_OK) < 0;
}

/*
 * The directory is a link into the tree, and reading it takes one call where realpath() takes ten.
 */
static bool read_path(struct host_pci *device, const char *directory)
{
	char target[PATH_MAX] = "";
	const char *root =
		readlink(directory, target, sizeof(target) - 1) < 0 ? NULL : strstr(target, "/pci");

	if (root)
		TEXT_COPY(device->path, root + 1);
	return root;
}

static int add_pci_device(struct host *host, const char *name)
{
	char directory[PATH_MAX];

	snprintf(directory, sizeof(directory), SYSFS_PCI "/%s", name);

	struct host_pci device = { .class_code = sysfs_number("%s/class", directory) };

	if (!is_worth_being_near(device.class_code))
		return 0;
	device.numa_node = sysfs_number("%s/numa_node", directory);
	device.vendor = sysfs_number("%s/vendor", directory);
	device.hidden = device.class_code >> 16 == 0x03 && is_hidden_gpu(name);
	TEXT_COPY(device.address, name);
	return read_path(&device, directory) ? ARRAY_APPEND(host->pci_devices, device) : 0;
}

int scan_pci_tree(struct host *host)
{
	DIR *directory = opendir(SYSFS_PCI);
	int err = 0;

	host->pci_devices.count = 0;
	if (!directory)
		return 0;
	for (const struct dirent *entry; !err && (entry = readdir(directory));)
		err = entry->d_name[0] == '.' ? 0 : add_pci_device(host, entry->d_name);
	closedir(directory);
	return err;
}

/* Parses a speed such as "16.0 GT/s PCIe". The file may also say "Unknown". */
static int32_t read_speed(const char *address, const char *file)
{
	char text[32];

	sysfs_read(text, sizeof(text), SYSFS_PCI "/%s/%s", address, file);
	return sysfs_thousandths(text);
}

/* A VF has no link of its own and reports a width of 0, so its PF is read instead. */
void scan_pcie_link(struct host_device *device)
{
	const char *address = device->physfn[0] ? device->physfn : device->pci;
	const int32_t width =
		address[0] ? sysfs_number(SYSFS_PCI "/%s/current_link_width", address) : -1;
	const int32_t most = width > 0 ? sysfs_number(SYSFS_PCI "/%s/max_link_width", address) : -1;

	if (most <= 0 || most > PCIE_MAX_LANES || width > PCIE_MAX_LANES)
		return;
	device->pcie_width = width;
	device->pcie_max_width = most;
	device->pcie_speed = read_speed(address, "current_link_speed");
	device->pcie_max_speed = read_speed(address, "max_link_speed");
}
