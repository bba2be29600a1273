/* SPDX-License-Identifier: BSD-2-Clause */
/* Finds a job's GPUs, and what stands between them and its rails: a long way, or no peer memory. */
#ifndef CONSUMER_GPUS_H
#define CONSUMER_GPUS_H

#include "consumer/plan.h"

#define GPUS_VISIBLE "CUDA_VISIBLE_DEVICES"

typedef ARRAY(const struct host_pci *) gpu_pointers;

/* The GPUs of a job. */
struct job_gpus {
	gpu_pointers all; /* those that the process may use, by PCI address */
	gpu_pointers own; /* by their numbers in the job, as far as CUDA_VISIBLE_DEVICES is clear */
	/* The variable that selects the job's GPUs in a way that we cannot follow, or NULL. */
	const char *unclear_by;
	bool are_nvidias;
	bool has_uuid;	   /* in CUDA_VISIBLE_DEVICES, a UUID follows the numbers */
	bool has_stranger; /* something follows them that is no GPU of this process */
};

/* Sets *@failed if memory runs out. Free the result in any case. */
struct job_gpus gpus_read(const struct host *host, const struct environment *environment,
			  bool *failed);
void gpus_free(struct job_gpus *gpus);
/* Refuses the job if it has no GPU, or asks for one that does not exist. */
void gpus_require(struct job_plan *plan, const struct job_gpus *gpus);

/* True if a port in @used is on the NUMA node of one of the job's GPUs. */
bool gpus_have_near_port(const struct job_gpus *gpus, const port_list *used);

/*
 * Returns a rail among @ports that is on the NUMA node of one of the job's GPUs, if the rails in
 * @used are all on other nodes than that. Then it also appends a sentence that says so. Returns
 * NULL in every other case, and if a position is not known.
 */
const struct rail_port *gpus_find_nearer_rail(const struct job_gpus *gpus, const port_list *used,
					      const port_list *ports, struct buffer *sentence);

/* True if there is a GPU, one of the @rails is a card, and no module for peer memory is loaded. */
bool gpus_lack_peer_memory(const struct host *host, const port_list *rails);

#endif
