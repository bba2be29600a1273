/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The rest of an InfiniBand subnet. Its administrator grants every multicast join, since IPoIB has
 * no carrier without one. It knows paths to made-up peers, whose connection managers refuse every
 * datagram service.
 */
#include <rdma/ib_sa.h>

#include "stub.h"

#define IPOIB_QKEY 0x0b1b
#define FIRST_MULTICAST_LID 0xc000
#define EXACTLY (IB_SA_EQ << 6)
#define STATUS_NO_RECORDS 0x0300
#define SIDR_REQUEST 0x0017
#define SIDR_REPLY 0x0018
#define SIDR_UNSUPPORTED 1

/* The last byte but one of a peer's GID says what it plays. It is also the peer's LID. */
enum peer_kind {
	PEER_UNKNOWN,	 /* the administrator has no path to it */
	PEER_UNANSWERED, /* the administrator ignores the query */
	PEER_SILENT,
	PEER_ALIVE,
};

/* The start of a PathRecord. */
struct path_record {
	__be64 service_id;
	u8 dgid[16];
	u8 sgid[16];
	__be16 dlid;
	__be16 slid;
	__be32 flow;
	u8 traffic_class;
	u8 reversible;
	__be16 pkey;
	__be16 service_level;
	u8 mtu;
	u8 rate;
} __packed;

/* The start of an MCMemberRecord. */
struct member_record {
	u8 mgid[16];
	u8 port_gid[16];
	__be32 qkey;
	__be16 mlid;
	u8 mtu;
	u8 traffic_class;
	__be16 pkey;
	u8 rate;
} __packed;

static void grant(struct member_record *record)
{
	record->qkey = cpu_to_be32(IPOIB_QKEY);
	record->mlid = cpu_to_be16(FIRST_MULTICAST_LID);
	record->mtu = EXACTLY | IB_MTU_2048;
	record->rate = EXACTLY | IB_RATE_10_GBPS;
}

static void count_query(struct stub_card *card)
{
	const u64 now = ktime_get_ns();
	const u64 before = atomic64_xchg(&card->last_path_query, now);

	if (atomic_inc_return(&card->path_queries) > 1)
		card->least_path_gap = min(card->least_path_gap ?: U64_MAX, now - before);
}

static bool find_path(struct ib_qp *qp, struct ib_sa_mad *mad)
{
	struct path_record *record = (struct path_record *)mad->data;
	const u8 kind = record->dgid[14];

	/* rdma_cm's queries name a service, and IPoIB's do not. */
	if (record->service_id)
		count_query(stub_card_of(qp->device));
	if (kind == PEER_UNKNOWN)
		mad->mad_hdr.status = cpu_to_be16(STATUS_NO_RECORDS);
	record->dlid = cpu_to_be16(kind);
	record->slid = cpu_to_be16(stub_port_of(qp->device, qp->port)->settings.lid);
	record->mtu = EXACTLY | IB_MTU_2048;
	record->rate = EXACTLY | IB_RATE_10_GBPS;
	return kind != PEER_UNANSWERED;
}

/* The reply starts with the request's number, and its status follows. */
static bool refuse_service(struct ib_mad *mad)
{
	if (be16_to_cpu(mad->mad_hdr.attr_id) != SIDR_REQUEST)
		return false;
	mad->mad_hdr.attr_id = cpu_to_be16(SIDR_REPLY);
	memset(mad->data + sizeof(u32), 0, sizeof(mad->data) - sizeof(u32));
	mad->data[sizeof(u32)] = SIDR_UNSUPPORTED;
	return true;
}

bool stub_subnet_respond(struct ib_qp *qp, u32 dlid, struct ib_mad *mad)
{
	struct ib_mad_hdr *header = &mad->mad_hdr;

	if (header->mgmt_class == IB_MGMT_CLASS_CM)
		return dlid == PEER_ALIVE && refuse_service(mad);
	if (header->mgmt_class != IB_MGMT_CLASS_SUBN_ADM)
		return false;
	header->method = header->method == IB_SA_METHOD_DELETE ? IB_SA_METHOD_DELETE_RESP
							       : IB_MGMT_METHOD_GET_RESP;
	if (be16_to_cpu(header->attr_id) == IB_SA_ATTR_PATH_REC)
		return find_path(qp, (struct ib_sa_mad *)mad);
	if (be16_to_cpu(header->attr_id) == IB_SA_ATTR_MC_MEMBER_REC)
		grant((struct member_record *)((struct ib_sa_mad *)mad)->data);
	else
		header->status = cpu_to_be16(STATUS_NO_RECORDS);
	return true;
}
