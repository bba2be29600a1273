/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Numbers a host's GPUs, and measures how close each port is to a GPU, a PCI device or a NUMA node.
 */
#include "rails/near.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>

#include "snapshot/reason.h"

#define CLASS_VGA 0x0300
#define CLASS_3D 0x0302
#define CLASS_OTHER_DISPLAY 0x0380
#define CLASS_ACCELERATOR 0x1200

/* A server's management controller is a VGA device too, so for that class the vendor decides. */
static bool is_gpu(const struct host_pci *device)
{
	switch (device->class_code / 0x100) {
	case CLASS_3D:
	case CLASS_OTHER_DISPLAY:
		return true;
	case CLASS_VGA:
	case CLASS_ACCELERATOR:
		return device->vendor == VENDOR_NVIDIA || device->vendor == VENDOR_AMD;
	default:
		return false;
	}
}

/* This includes a GPU that is hidden from the caller. */
static bool is_for_jobs(const struct host *host, const struct host_pci *device)
{
	if (!is_gpu(device))
		return false;
	ARRAY_FOR_EACH(other, host->pci_devices)
		if (other->vendor == VENDOR_NVIDIA && is_gpu(other))
			return device->vendor == VENDOR_NVIDIA;
	return true;
}

/* Compares PCI addresses. A domain has four digits or more, so a longer address comes later. */
static int compare_addresses(const void *left, const void *right)
{
	const char *a = ((const struct host_pci *)left)->address;
	const char *b = ((const struct host_pci *)right)->address;

	return strlen(a) != strlen(b) ? COMPARE(strlen(a), strlen(b)) : strcmp(a, b);
}

bool gpu_can_tell(const struct host *host)
{
	ARRAY_FOR_EACH(device, host->pci_devices)
		if (device->class_code < 0)
			return false;
	return host->has_details;
}

size_t gpu_count(const struct host *host)
{
	size_t count = 0;

	ARRAY_FOR_EACH(device, host->pci_devices)
		count += !device->hidden && is_for_jobs(host, device);
	return count;
}

static bool is_visible_gpu(const void *item)
{
	const struct host_pci *device = item;

	return !device->hidden && is_gpu(device);
}

int gpu_list(struct sorted *gpus, const struct host *host)
{
	const int err = SORTED_BUILD(gpus, host->pci_devices, is_visible_gpu, compare_addresses);
	size_t kept = 0;

	SORTED_FOR_EACH(struct host_pci, gpu, *gpus)
		if (is_for_jobs(host, gpu))
			gpus->items[kept++] = gpu;
	gpus->count = kept;
	return err;
}

/* A position in the machine, to which the distance of a port is measured. */
struct spot {
	const struct host *host; /* NULL if only the NUMA node is compared */
	const char *path;
	int32_t numa_node;
};

static bool take_hex(const char **text, unsigned long max, char separator, unsigned long *number)
{
	char *end = NULL;

	if (!isxdigit((unsigned char)**text))
		return false;
	*number = strtoul(*text, &end, 16);
	*text = end + 1;
	return *number <= max && *end == separator;
}

/* lspci leaves the domain out, and nvidia-smi gives it eight digits in upper case. */
bool near_read_address(char to[HOST_PCI_SIZE], const char *text)
{
	unsigned long parts[4] = { 0 };

	if ((strchr(text, ':') != strrchr(text, ':') &&
	     !take_hex(&text, UINT32_MAX, ':', &parts[0])) ||
	    !take_hex(&text, 0xff, ':', &parts[1]) || !take_hex(&text, 0x1f, '.', &parts[2]) ||
	    !take_hex(&text, 7, '\0', &parts[3]))
		return false;
	snprintf(to, HOST_PCI_SIZE, "%04x:%02x:%02x.%x", (uint32_t)parts[0], (uint8_t)parts[1],
		 (uint8_t)parts[2], (uint8_t)parts[3]);
	return true;
}

int32_t near_shared_steps(const char *a, const char *b)
{
	int32_t steps = 0;

	for (; *a && *a == *b; a++, b++)
		steps += (a[1] == '/' || !a[1]) && (b[1] == '/' || !b[1]);
	return steps;
}

/* A higher result is closer. One shared step of the PCI tree outweighs a shared NUMA node. */
static int32_t closeness(const struct spot *spot, const struct rdmamap_answer *answer)
{
	const struct host_device *device =
		spot->host ? host_find_device(spot->host, answer->ibdev_index) : NULL;

	return 2 * (device ? near_shared_steps(spot->path, device->pci_path) : 0) +
	       (spot->numa_node >= 0 && spot->numa_node == answer->numa_node);
}

static void keep_closest(const struct spot *spot, answer_list *answers)
{
	int32_t best = -1;
	size_t kept = 0;

	ARRAY_FOR_EACH(answer, *answers)
		if (answer_is_active(answer) && closeness(spot, answer) > best)
			best = closeness(spot, answer);
	if (best < 0)
		return;
	ARRAY_FOR_EACH(answer, *answers)
		if (answer_is_active(answer) && closeness(spot, answer) == best)
			answers->items[kept++] = *answer;
	answers->count = kept;
}

static int keep_near_device(const struct host *host, const char *address, answer_list *answers,
			    struct rdmamap_why *why)
{
	struct spot spot = { .host = host };
	char wanted[HOST_PCI_SIZE];

	if (!near_read_address(wanted, address))
		return why_fail(why, -EINVAL, REASON_BAD_INPUT,
				"--near: \"%.200s\" is not a PCI address such as 0000:3b:00.0",
				address);
	ARRAY_FOR_EACH(device, host->devices)
		if (strcmp(device->pci, wanted) == 0)
			spot = (struct spot){ host, device->pci_path, device->numa_node };
	ARRAY_FOR_EACH(device, host->pci_devices)
		if (strcmp(device->address, wanted) == 0)
			spot = (struct spot){ host, device->path, device->numa_node };
	if (spot.path) {
		keep_closest(&spot, answers);
		return 0;
	}
	answers->count = 0;
	why_set(why, REASON_NOT_FOUND,
		host->has_details ? "There is no GPU, accelerator, disk or NIC at PCI address %s. "
				    "To list the addresses, run: lspci -D"
				  : "This map does not include the PCI tree, so the position of %s "
				    "is not known.",
		wanted);
	return 0;
}

static void tell_no_gpu(const struct host *host, size_t number, struct rdmamap_why *why)
{
	if (gpu_can_tell(host))
		why_set(why, REASON_NOT_FOUND,
			"There is no GPU %zu. This process has %zu, and they are numbered from 0.",
			number, gpu_count(host));
	else
		why_set(why, REASON_NOT_FOUND,
			"This map does not say which PCI devices are GPUs. Give the GPU's PCI "
			"address with --near instead.");
}

static int keep_near_gpu(const struct host *host, size_t number, answer_list *answers,
			 struct rdmamap_why *why)
{
	struct sorted gpus;

	if (gpu_list(&gpus, host))
		return -ENOMEM;
	if (number < gpus.count) {
		const struct host_pci *gpu = gpus.items[number];

		keep_closest(&(const struct spot){ host, gpu->path, gpu->numa_node }, answers);
	} else {
		answers->count = 0;
		tell_no_gpu(host, number, why);
	}
	sorted_free(&gpus);
	return 0;
}

int near_find_gpus(const struct host *host, struct sorted all, const struct rdmamap_answer *answer,
		   gpu_numbers *gpus)
{
	int32_t best = 1;

	for (uint32_t number = 0; number < all.count; number++) {
		const struct host_pci *gpu = all.items[number];
		const int32_t found =
			closeness(&(const struct spot){ host, gpu->path, gpu->numa_node }, answer);

		if (found > best) {
			best = found;
			gpus->count = 0;
		}
		if (found == best && ARRAY_APPEND(*gpus, number))
			return -ENOMEM;
	}
	return 0;
}

/* The rails that are closest to one GPU. */
struct nearest {
	struct spot spot;
	int32_t closeness;
	size_t first;
	size_t count;
};

static struct nearest find_nearest(const struct host *host, const struct host_pci *gpu,
				   const port_list *rails)
{
	struct nearest nearest = { { host, gpu->path, gpu->numa_node }, .closeness = -1 };

	for (size_t i = 0; i < rails->count; i++) {
		const int32_t found = closeness(&nearest.spot, rails->items[i].answer);

		if (found > nearest.closeness)
			nearest = (struct nearest){ nearest.spot, found, .first = i };
		nearest.count += found == nearest.closeness;
	}
	return nearest;
}

/* Hidden GPUs take their turns too, so that jobs which each see one GPU get different rails. */
size_t near_pick(const struct host *host, const struct host_pci *gpu, size_t rank,
		 const port_list *rails)
{
	const struct nearest nearest = find_nearest(host, gpu, rails);
	size_t gpus = 0;
	size_t rivals = 0;
	size_t turn = 0;

	ARRAY_FOR_EACH(other, host->pci_devices) {
		if (!is_for_jobs(host, other))
			continue;

		const bool is_rival = find_nearest(host, other, rails).first == nearest.first;

		gpus++;
		rivals += is_rival;
		turn += is_rival && compare_addresses(other, gpu) < 0;
	}
	if (!gpus || !nearest.count)
		return 0;
	turn = (turn + rivals * (rank / gpus)) % nearest.count;

	size_t position = nearest.first;

	while (closeness(&nearest.spot, rails->items[position].answer) != nearest.closeness ||
	       turn--)
		position++;
	return position;
}

bool place_is_given(const struct place *place)
{
	return place->pci || place->has_gpu || place->has_node;
}

int near_keep(const struct host *host, const struct place *place, answer_list *answers,
	      struct rdmamap_why *why)
{
	if (place->has_gpu)
		return keep_near_gpu(host, (size_t)place->number, answers, why);
	if (place->has_node)
		keep_closest(&(const struct spot){ .numa_node = place->number }, answers);
	return place->pci ? keep_near_device(host, place->pci, answers, why) : 0;
}
