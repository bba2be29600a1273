/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Holds COUNT queue pairs on the first port of the first device, until standard input ends.
 *
 * Usage: queue_pairs COUNT
 */
#include <err.h>
#include <infiniband/verbs.h>
#include <stdio.h>
#include <stdlib.h>

static void add_queue_pair(struct ibv_pd *domain, struct ibv_cq *queue)
{
	struct ibv_qp_init_attr wanted = {
		.send_cq = queue, .recv_cq = queue, .cap = { 1, 1, 1, 1, 0 }, .qp_type = IBV_QPT_RC
	};
	struct ibv_qp_attr init = { .qp_state = IBV_QPS_INIT, .port_num = 1 };
	struct ibv_qp *qp = ibv_create_qp(domain, &wanted);

	if (!qp ||
	    ibv_modify_qp(qp, &init,
			  IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS))
		err(1, "cannot make a queue pair");
}

int main(int argc, char **argv)
{
	struct ibv_device **devices = ibv_get_device_list(NULL);
	struct ibv_context *context = devices && *devices ? ibv_open_device(*devices) : NULL;
	struct ibv_pd *domain = context ? ibv_alloc_pd(context) : NULL;
	struct ibv_cq *queue = domain ? ibv_create_cq(context, 1, NULL, NULL, 0) : NULL;

	if (argc != 2 || !queue)
		errx(1, "needs a count and a device");
	for (long left = strtol(argv[1], NULL, 10); left > 0; left--)
		add_queue_pair(domain, queue);
	puts("ready");
	fflush(stdout);
	while (getchar() != EOF)
		;
	return 0;
}
