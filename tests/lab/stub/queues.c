/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Queues for the kernel's own users. Each send completes and goes nowhere, and only the responses
 * of subnet.c are received. A program can make no queue.
 */
#include <linux/kfifo.h>

#include "stub.h"

struct stub_cq {
	struct ib_cq ib;
	spinlock_t lock;
	DECLARE_KFIFO_PTR(completions, struct ib_wc);
	bool armed;
	struct work_struct interrupt;
};

struct receive {
	u64 id;
	struct ib_sge buffer;
};

struct stub_qp {
	struct ib_qp ib;
	spinlock_t lock;
	DECLARE_KFIFO_PTR(receives, struct receive);
};

static struct stub_cq *cq_of(struct ib_cq *cq)
{
	return container_of(cq, struct stub_cq, ib);
}

static struct stub_qp *qp_of(struct ib_qp *qp)
{
	return container_of(qp, struct stub_qp, ib);
}

static void *memory_of(const struct ib_sge *buffer)
{
	return (void *)(uintptr_t)buffer->addr;
}

/* Handlers raise soft interrupts, which run when those are enabled again. */
static void interrupt(struct work_struct *work)
{
	struct ib_cq *cq = &container_of(work, struct stub_cq, interrupt)->ib;

	local_bh_disable();
	if (cq->comp_handler)
		cq->comp_handler(cq, cq->cq_context);
	local_bh_enable();
}

#if LINUX_VERSION_CODE >= KERNEL_VERSION(6, 11, 0)
static int create_cq(struct ib_cq *ib, const struct ib_cq_init_attr *attr,
		     struct uverbs_attr_bundle *user)
#else
static int create_cq(struct ib_cq *ib, const struct ib_cq_init_attr *attr, struct ib_udata *user)
#endif
{
	struct stub_cq *cq = cq_of(ib);

	if (user)
		return -EOPNOTSUPP;
	ib->cqe = attr->cqe;
	spin_lock_init(&cq->lock);
	INIT_WORK(&cq->interrupt, interrupt);
	/* IPoIB asks for room for connections that it cannot have here. */
	return kfifo_alloc(&cq->completions, clamp_t(u32, attr->cqe, 2, STUB_MAX_QUEUE),
			   GFP_KERNEL);
}

static int destroy_cq(struct ib_cq *ib, struct ib_udata *udata)
{
	cancel_work_sync(&cq_of(ib)->interrupt);
	kfifo_free(&cq_of(ib)->completions);
	return 0;
}

static void complete_request(struct ib_cq *ib, const struct ib_wc *completion)
{
	struct stub_cq *cq = cq_of(ib);

	guard(spinlock_irqsave)(&cq->lock);
	WARN_ON_ONCE(!kfifo_put(&cq->completions, *completion));
	if (cq->armed)
		schedule_work(&cq->interrupt);
	cq->armed = false;
}

static int poll_cq(struct ib_cq *ib, int most, struct ib_wc *completions)
{
	struct stub_cq *cq = cq_of(ib);

	guard(spinlock_irqsave)(&cq->lock);
	return kfifo_out(&cq->completions, completions, most);
}

static int arm_cq(struct ib_cq *ib, enum ib_cq_notify_flags flags)
{
	struct stub_cq *cq = cq_of(ib);

	guard(spinlock_irqsave)(&cq->lock);
	cq->armed = true;
	return (flags & IB_CQ_REPORT_MISSED_EVENTS) && !kfifo_is_empty(&cq->completions);
}

static u32 new_qp_number(enum ib_qp_type type)
{
	static atomic_t last = ATOMIC_INIT(0x100);

	switch (type) {
	case IB_QPT_SMI:
		return 0;
	case IB_QPT_GSI:
		return 1;
	default:
		return atomic_inc_return(&last);
	}
}

static int create_qp(struct ib_qp *ib, struct ib_qp_init_attr *attr, struct ib_udata *user)
{
	struct stub_qp *qp = qp_of(ib);

	if (user)
		return -EOPNOTSUPP;
	if (attr->cap.max_recv_wr > STUB_MAX_QUEUE)
		return -EINVAL;
	ib->qp_num = new_qp_number(attr->qp_type);
	spin_lock_init(&qp->lock);
	return kfifo_alloc(&qp->receives, max(attr->cap.max_recv_wr, 2U), GFP_KERNEL);
}

#if STUB_ON_5_10
/* There the driver allocates a queue pair, and frees it. */
static struct ib_qp *allocate_qp(struct ib_pd *pd, struct ib_qp_init_attr *attr,
				 struct ib_udata *user)
{
	struct stub_qp *qp = kzalloc(sizeof(*qp), GFP_KERNEL);
	const int err = qp ? create_qp(&qp->ib, attr, user) : -ENOMEM;

	if (err) {
		kfree(qp);
		return ERR_PTR(err);
	}
	qp->ib.port = attr->port_num;
	return &qp->ib;
}
#endif

static int destroy_qp(struct ib_qp *ib, struct ib_udata *udata)
{
	kfifo_free(&qp_of(ib)->receives);
	if (STUB_ON_5_10)
		kfree(qp_of(ib));
	return 0;
}

static bool take_receive(struct stub_qp *qp, struct receive *receive)
{
	guard(spinlock_irqsave)(&qp->lock);
	return kfifo_get(&qp->receives, receive);
}

/* Without the flush, IPoIB waits 5 s whenever its netdev goes down. */
static int modify_qp(struct ib_qp *ib, struct ib_qp_attr *attr, int mask, struct ib_udata *udata)
{
	struct ib_wc flushed = { .qp = ib, .status = IB_WC_WR_FLUSH_ERR, .opcode = IB_WC_RECV };
	struct receive receive;

	if (!(mask & IB_QP_STATE) || attr->qp_state != IB_QPS_ERR)
		return 0;
	while (take_receive(qp_of(ib), &receive)) {
		flushed.wr_id = receive.id;
		complete_request(ib->recv_cq, &flushed);
	}
	return 0;
}

static int post_recv(struct ib_qp *ib, const struct ib_recv_wr *request,
		     const struct ib_recv_wr **bad)
{
	struct stub_qp *qp = qp_of(ib);

	guard(spinlock_irqsave)(&qp->lock);
	for (; request; request = request->next) {
		const struct receive receive = { request->wr_id, request->sg_list[0] };

		if (!kfifo_put(&qp->receives, receive)) {
			*bad = request;
			return -ENOMEM;
		}
	}
	return 0;
}

static void gather(struct ib_mad *mad, const struct ib_send_wr *request)
{
	size_t used = 0;

	for (int i = 0; i < request->num_sge; i++) {
		const size_t length =
			min_t(size_t, request->sg_list[i].length, sizeof(*mad) - used);

		memcpy((u8 *)mad + used, memory_of(&request->sg_list[i]), length);
		used += length;
	}
}

/* A datagram's buffer starts with room for a global route header. */
static void receive_mad(struct ib_qp *ib, const struct ib_mad *mad)
{
	struct ib_wc received = { .qp = ib,
				  .opcode = IB_WC_RECV,
				  .byte_len = sizeof(struct ib_grh) + sizeof(*mad),
				  .src_qp = 1,
				  .slid = stub_port_of(ib->device, ib->port)->settings.sm_lid,
				  .port_num = ib->port };
	struct receive receive;

	if (!take_receive(qp_of(ib), &receive) ||
	    WARN_ON(receive.buffer.length < received.byte_len))
		return;
	memcpy(memory_of(&receive.buffer) + sizeof(struct ib_grh), mad, sizeof(*mad));
	received.wr_id = receive.id;
	complete_request(ib->recv_cq, &received);
}

/* The sender may free its buffers as soon as the send is complete. */
static void send(struct ib_qp *ib, const struct ib_send_wr *request)
{
	const struct ib_wc sent = { .wr_id = request->wr_id, .qp = ib, .opcode = IB_WC_SEND };
	struct ib_mad mad = { 0 };
	u32 dlid = 0;

	if (ib->qp_type == IB_QPT_GSI) {
		gather(&mad, request);
		dlid = container_of(ud_wr(request)->ah, struct stub_ah, ib)->dlid;
	}
	complete_request(ib->send_cq, &sent);
	if (stub_subnet_respond(ib, dlid, &mad))
		receive_mad(ib, &mad);
}

static int post_send(struct ib_qp *ib, const struct ib_send_wr *request,
		     const struct ib_send_wr **bad)
{
	for (; request; request = request->next)
		send(ib, request);
	return 0;
}

const struct ib_device_ops stub_queue_ops = {
	.create_cq = create_cq,
	.destroy_cq = destroy_cq,
	.poll_cq = poll_cq,
	.req_notify_cq = arm_cq,
	.destroy_qp = destroy_qp,
	.modify_qp = modify_qp,
	.post_recv = post_recv,
	.post_send = post_send,
	INIT_RDMA_OBJ_SIZE(ib_cq, stub_cq, ib),
#if STUB_ON_5_10
	.create_qp = allocate_qp,
#else
	.create_qp = create_qp,
	INIT_RDMA_OBJ_SIZE(ib_qp, stub_qp, ib),
#endif
};
