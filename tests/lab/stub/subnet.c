/* SPDX-License-Identifier: BSD-2-Clause */
/* A subnet administrator that grants every multicast join: IPoIB has no carrier without one. */
#include <rdma/ib_sa.h>

#include "stub.h"

#define IPOIB_QKEY 0x0b1b
#define FIRST_MULTICAST_LID 0xc000
#define EXACTLY (IB_SA_EQ << 6)
#define STATUS_NO_RECORDS 0x0300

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

bool stub_subnet_respond(struct ib_mad *mad)
{
	struct ib_mad_hdr *header = &mad->mad_hdr;

	if (header->mgmt_class != IB_MGMT_CLASS_SUBN_ADM)
		return false;
	header->method = header->method == IB_SA_METHOD_DELETE ? IB_SA_METHOD_DELETE_RESP
							       : IB_MGMT_METHOD_GET_RESP;
	if (be16_to_cpu(header->attr_id) == IB_SA_ATTR_MC_MEMBER_REC)
		grant((struct member_record *)((struct ib_sa_mad *)mad)->data);
	else
		header->status = cpu_to_be16(STATUS_NO_RECORDS);
	return true;
}
