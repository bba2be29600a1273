/* SPDX-License-Identifier: BSD-2-Clause */
/* Finds the ports that are closest to a GPU, another PCI device or a NUMA node. */
#ifndef RAILS_NEAR_H
#define RAILS_NEAR_H

#include "host/host.h"
#include "rails/port.h"
#include "snapshot/lookup.h"

#define VENDOR_NVIDIA 0x10de
#define VENDOR_AMD 0x1002

/* Returns false for a map without PCI class codes, such as an older recording. */
bool gpu_can_tell(const struct host *host);
/* Counts the GPUs that the caller may use. If any GPU is NVIDIA's, only those are counted. */
size_t gpu_count(const struct host *host);
/* Lists those GPUs by PCI address, which is how nvidia-smi numbers them. Returns 0 or -ENOMEM. */
int gpu_list(struct sorted *gpus, const struct host *host);

/* Writes a PCI address as the kernel does. Returns false if @text is not one. */
bool near_read_address(char to[HOST_PCI_SIZE], const char *text);
/* Counts the leading components that two paths in the PCI tree share. */
int32_t near_shared_steps(const char *a, const char *b);

/* What --near, --gpu or --numa asks for. At most one of them is given. */
struct place {
	const char *pci; /* a PCI address, or NULL */
	bool has_gpu;
	bool has_node;
	int32_t number; /* of the GPU or the NUMA node */
};

bool place_is_given(const struct place *place);

/*
 * Keeps the active answers that share the longest part of the PCI tree with @place. The NUMA node
 * breaks a tie. If no answer is active, all are kept.
 *
 * If the device does not exist, it keeps none and sets @why. If the PCI address is malformed, it
 * sets @why and returns -EINVAL. It can also return -ENOMEM.
 */
int near_keep(const struct host *host, const struct place *place, answer_list *answers,
	      struct rdmamap_why *why);

/*
 * Returns the position in @rails of the one that is closest to @gpu. GPUs that are equally close to
 * several rails take them in turn. So do the ranks on one GPU, once @rank exceeds the host's GPUs.
 */
size_t near_pick(const struct host *host, const struct host_pci *gpu, size_t rank,
		 const port_list *rails);

typedef ARRAY(uint32_t) gpu_numbers;

/*
 * Fills the empty @gpus with those GPUs of @all, from gpu_list(), that are closest to the port of
 * @answer, which may be in any state. It stays empty if no GPU shares a bridge or a NUMA node with
 * the port. Returns 0 or -ENOMEM.
 */
int near_find_gpus(const struct host *host, struct sorted all, const struct rdmamap_answer *answer,
		   gpu_numbers *gpus);

#endif
