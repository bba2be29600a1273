/* SPDX-License-Identifier: BSD-2-Clause */
/* Contexts, address handles, and the verbs without which ib_core gives a device to no ULP. */
#include "stub.h"

struct stub_context {
	struct ib_ucontext ib;
};

struct stub_pd {
	struct ib_pd ib;
};

static int open_context(struct ib_ucontext *context, struct ib_udata *udata)
{
	return READ_ONCE(stub_card_of(context->device)->out_of_contexts) ? -ENOMEM : 0;
}

static void forget_context(struct ib_ucontext *context)
{
}

static int accept_pd(struct ib_pd *pd, struct ib_udata *udata)
{
	return 0;
}

/* No query tells which entry rdma_cm has chosen; the handle that it sends with does. */
static void note_source(struct stub_source *source, const struct ib_global_route *route)
{
	source->gid_index = route->sgid_attr->index;
	source->gid_type = route->sgid_attr->gid_type;
	source->traffic_class = route->traffic_class;
	smp_store_release(&source->count, source->count + 1);
}

static int create_ah(struct ib_ah *ib, struct rdma_ah_init_attr *init, struct ib_udata *udata)
{
	struct stub_ah *ah = container_of(ib, struct stub_ah, ib);
	const struct rdma_ah_attr *attr = init->ah_attr;

	ah->dlid = rdma_ah_get_dlid(attr);
	ah->port = rdma_ah_get_port_num(attr);
	if (attr->type == RDMA_AH_ATTR_TYPE_ROCE)
		note_source(&stub_card_of(ib->device)->last_source, rdma_ah_read_grh(attr));
	return 0;
}

/* ib_mad drops a response unless the request's handle names the LID that it came from. */
static int query_ah(struct ib_ah *ib, struct rdma_ah_attr *attr)
{
	const struct stub_ah *ah = container_of(ib, struct stub_ah, ib);

	*attr = (struct rdma_ah_attr){ .type = ib->type, .port_num = ah->port };
	rdma_ah_set_dlid(attr, ah->dlid);
	return 0;
}

static int destroy_ah(struct ib_ah *ah, u32 flags)
{
	return 0;
}

static int accept_multicast(struct ib_qp *qp, union ib_gid *gid, u16 lid)
{
	return 0;
}

static struct ib_mr *refuse_dma_mr(struct ib_pd *pd, int access)
{
	return ERR_PTR(-EOPNOTSUPP);
}

#if LINUX_VERSION_CODE >= KERNEL_VERSION(6, 17, 0)
static struct ib_mr *refuse_user_mr(struct ib_pd *pd, u64 start, u64 length, u64 address,
				    int access, struct ib_dmah *handle, struct ib_udata *udata)
#else
static struct ib_mr *refuse_user_mr(struct ib_pd *pd, u64 start, u64 length, u64 address,
				    int access, struct ib_udata *udata)
#endif
{
	return ERR_PTR(-EOPNOTSUPP);
}

static int dereg_mr(struct ib_mr *mr, struct ib_udata *udata)
{
	return 0;
}

const struct ib_device_ops stub_verbs_ops = {
	.alloc_ucontext = open_context,
	.dealloc_ucontext = forget_context,
	/* With this, removal does not wait for programs to close the card. */
	.disassociate_ucontext = forget_context,
	.alloc_pd = accept_pd,
	.dealloc_pd = accept_pd,
	.create_ah = create_ah,
	.query_ah = query_ah,
	.destroy_ah = destroy_ah,
	.attach_mcast = accept_multicast,
	.detach_mcast = accept_multicast,
	.get_dma_mr = refuse_dma_mr,
	.reg_user_mr = refuse_user_mr,
	.dereg_mr = dereg_mr,
	INIT_RDMA_OBJ_SIZE(ib_ucontext, stub_context, ib),
	INIT_RDMA_OBJ_SIZE(ib_pd, stub_pd, ib),
	INIT_RDMA_OBJ_SIZE(ib_ah, stub_ah, ib),
};
