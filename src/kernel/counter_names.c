/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The table of the drivers' counters. A counter that is not listed is never read. The counters of
 * flushed completions are left out on purpose, because they rise whenever a program ends.
 */
#include "kernel/counter_names.h"

#include <ctype.h>
#include <string.h>

#include "rdmamap.h"

#define ROW(text, from, means) .name = (text), .source = (from), .meaning = MEANS_##means
#define RDMA(text, means) ROW(text, FROM_RDMA, means)
#define ETHTOOL(text, means) ROW(text, FROM_ETHTOOL, means)
#define PORT(text, means) ROW(text, FROM_PORT, means)
#define INFINIBAND(text, means) PORT(text, means), .transport = RDMAMAP_TRANSPORT_IB
#define NETDEV(text, means) ROW(text, FROM_NETDEV, means)

const struct counter_name counter_names[] = {
	/*
	 * mlx5. An implied NAK is an acknowledgement that overtakes the response to an RDMA READ.
	 * So the peer got the request, and its response was lost on the way to this port.
	 */
	{ RDMA("out_of_sequence", LOSS_IN) },
	{ RDMA("implied_nak_seq_err", LOSS_IN) },
	{ RDMA("packet_seq_err", LOSS_OUT) },
	{ RDMA("rx_icrc_encapsulated", DAMAGED_IN) },
	{ RDMA("roce_adp_retrans", RESENT) },
	{ RDMA("local_ack_timeout_err", TIMEOUTS) },
	{ RDMA("req_transport_retries_exceeded", GAVE_UP) },
	{ RDMA("out_of_buffer", NOT_READY_HERE) },
	{ RDMA("rnr_nak_retry_err", NOT_READY_PEER) },
	{ RDMA("req_rnr_retries_exceeded", NOT_READY_GAVE_UP) },
	{ RDMA("np_ecn_marked_roce_packets", CONGESTION_IN) },
	{ RDMA("np_cnp_sent", CONGESTION_IN) },
	{ RDMA("rp_cnp_handled", CONGESTION_OUT) },
	{ RDMA("rp_cnp_ignored", CONGESTION_OUT) },
	{ RDMA("duplicate_request", OTHER_ERROR) },
	{ RDMA("req_remote_access_errors", OTHER_ERROR) },
	{ RDMA("resp_remote_access_errors", OTHER_ERROR) },
	{ RDMA("req_remote_invalid_request", OTHER_ERROR) },
	{ RDMA("resp_local_length_error", OTHER_ERROR) },
	{ RDMA("roce_adp_retrans_to", OTHER_ERROR) },

	/* mlx5's netdev. */
	{ ETHTOOL("tx_vport_rdma_unicast_bytes", TX_BYTES) },
	{ ETHTOOL("tx_vport_rdma_multicast_bytes", TX_BYTES) },
	{ ETHTOOL("rx_vport_rdma_unicast_bytes", RX_BYTES) },
	{ ETHTOOL("rx_vport_rdma_multicast_bytes", RX_BYTES) },
	{ ETHTOOL("tx_vport_rdma_unicast_packets", TX_PACKETS) },
	{ ETHTOOL("tx_vport_rdma_multicast_packets", TX_PACKETS) },
	{ ETHTOOL("rx_vport_rdma_unicast_packets", RX_PACKETS) },
	{ ETHTOOL("rx_vport_rdma_multicast_packets", RX_PACKETS) },
	{ ETHTOOL("rx_crc_errors_phy", LINK_ERRORS) },
	{ ETHTOOL("rx_symbol_err_phy", LINK_ERRORS) },
	{ ETHTOOL("rx_pcs_symbol_err_phy", LINK_ERRORS) },
	{ ETHTOOL("rx_prio#_pause", PAUSE_RECEIVED) },
	{ ETHTOOL("rx_global_pause", PAUSE_RECEIVED) },
	{ ETHTOOL("tx_prio#_pause", PAUSE_SENT) },
	{ ETHTOOL("tx_global_pause", PAUSE_SENT) },
	{ ETHTOOL("rx_prio#_pause_duration", PAUSE_RECEIVED_TIME) },
	{ ETHTOOL("rx_global_pause_duration", PAUSE_RECEIVED_TIME) },
	{ ETHTOOL("tx_prio#_pause_duration", PAUSE_SENT_TIME) },
	{ ETHTOOL("tx_global_pause_duration", PAUSE_SENT_TIME) },
	{ ETHTOOL("rx_discards_phy", DISCARDED_IN) },
	{ ETHTOOL("rx_prio#_discards", DISCARDED_IN) },
	{ ETHTOOL("rx_prio#_buf_discard", DISCARDED_IN) },
	{ ETHTOOL("rx_prio#_cong_discard", DISCARDED_IN) },
	{ ETHTOOL("tx_discards_phy", OTHER_ERROR) },
	{ ETHTOOL("rx_oversize_pkts_phy", OTHER_ERROR) },

	/* bnxt_re. EFA has the same names for its traffic. */
	{ RDMA("tx_bytes", TX_BYTES) },
	{ RDMA("rx_bytes", RX_BYTES) },
	{ RDMA("tx_pkts", TX_PACKETS) },
	{ RDMA("rx_pkts", RX_PACKETS) },
	{ RDMA("oos_drop_count", LOSS_IN) },
	{ RDMA("res_oos_drop_count", LOSS_IN) },
	{ RDMA("seq_err_naks_rcvd", LOSS_OUT) },
	{ RDMA("rx_roce_discards", DROPPED_IN) },
	{ RDMA("rx_roce_errors", DROPPED_IN) },
	{ RDMA("tx_roce_discards", DROPPED_OUT) },
	{ RDMA("tx_roce_errors", DROPPED_OUT) },
	{ RDMA("to_retransmits", TIMEOUTS) },
	{ RDMA("max_retry_exceeded", GAVE_UP) },
	{ RDMA("rx_out_of_buffer", NOT_READY_HERE) },
	{ RDMA("rnr_naks_rcvd", NOT_READY_PEER) },
	{ RDMA("rx_ecn_marked_pkts", CONGESTION_IN) },
	{ RDMA("tx_cnp_pkts", CONGESTION_IN) },
	{ RDMA("rx_cnp_pkts", CONGESTION_OUT) },
	{ RDMA("dup_req", OTHER_ERROR) },
	{ RDMA("missing_resp", OTHER_ERROR) },
	{ RDMA("remote_access_err", OTHER_ERROR) },
	{ RDMA("res_rx_invalid_rkey", OTHER_ERROR) },
	{ RDMA("unrecoverable_err", OTHER_ERROR) },

	/* bnxt_re's netdev. */
	{ ETHTOOL("rx_fcs_err_frames", LINK_ERRORS) },
	{ ETHTOOL("rx_pcs_symbol_err", LINK_ERRORS) },
	{ ETHTOOL("rx_pfc_ena_frames_pri#", PAUSE_RECEIVED) },
	{ ETHTOOL("rx_pause_frames", PAUSE_RECEIVED) },
	{ ETHTOOL("tx_pfc_ena_frames_pri#", PAUSE_SENT) },
	{ ETHTOOL("tx_pause_frames", PAUSE_SENT) },
	{ ETHTOOL("rx_discard_packets_cos#", DISCARDED_IN) },

	/* irdma. On RoCE it counts no gaps and no time-outs. */
	{ RDMA("ip4OutOctets", TX_BYTES) },
	{ RDMA("ip6OutOctets", TX_BYTES) },
	{ RDMA("ip4InOctets", RX_BYTES) },
	{ RDMA("ip6InOctets", RX_BYTES) },
	{ RDMA("ip4OutPkts", TX_PACKETS) },
	{ RDMA("ip6OutPkts", TX_PACKETS) },
	{ RDMA("ip4InPkts", RX_PACKETS) },
	{ RDMA("ip6InPkts", RX_PACKETS) },
	{ RDMA("ip4InDiscards", DROPPED_IN) },
	{ RDMA("ip6InDiscards", DROPPED_IN) },
	{ RDMA("tcpRetransSegs", RESENT), .transport = RDMAMAP_TRANSPORT_IWARP },
	{ RDMA("RxECNMrkd", CONGESTION_IN) },
	{ RDMA("cnpSent", CONGESTION_IN) },
	{ RDMA("cnpHandled", CONGESTION_OUT) },
	{ RDMA("cnpIgnored", CONGESTION_OUT) },
	{ RDMA("ip4OutNoRoutes", OTHER_ERROR) },
	{ RDMA("ip6OutNoRoutes", OTHER_ERROR) },
	{ RDMA("rxVlanErrors", OTHER_ERROR) },
	{ RDMA("tcpInOptErrors", OTHER_ERROR) },
	{ RDMA("tcpInProtoErrors", OTHER_ERROR) },

	/* irdma's netdevs, which are ice and i40e. */
	{ ETHTOOL("rx_crc_errors.nic", LINK_ERRORS) },
	{ ETHTOOL("port.rx_crc_errors", LINK_ERRORS) },
	{ ETHTOOL("rx_priority_#_xoff.nic", PAUSE_RECEIVED) },
	{ ETHTOOL("link_xoff_rx.nic", PAUSE_RECEIVED) },
	{ ETHTOOL("port.rx_priority_#_xoff_rx", PAUSE_RECEIVED) },
	{ ETHTOOL("port.link_xoff_rx", PAUSE_RECEIVED) },
	{ ETHTOOL("tx_priority_#_xoff.nic", PAUSE_SENT) },
	{ ETHTOOL("link_xoff_tx.nic", PAUSE_SENT) },
	{ ETHTOOL("port.tx_priority_#_xoff_tx", PAUSE_SENT) },
	{ ETHTOOL("port.link_xoff_tx", PAUSE_SENT) },
	{ ETHTOOL("rx_dropped.nic", DISCARDED_IN) },
	{ ETHTOOL("port.rx_discards", DISCARDED_IN) },
	{ ETHTOOL("port.rx_dropped", DISCARDED_IN) },

	/* ionic. The names come from its firmware, which spells one of them "outouf". */
	{ RDMA("tx_rdma_ucast_bytes", TX_BYTES) },
	{ RDMA("tx_rdma_mcast_bytes", TX_BYTES) },
	{ RDMA("rx_rdma_ucast_bytes", RX_BYTES) },
	{ RDMA("rx_rdma_mcast_bytes", RX_BYTES) },
	{ RDMA("tx_rdma_ucast_pkts", TX_PACKETS) },
	{ RDMA("tx_rdma_mcast_pkts", TX_PACKETS) },
	{ RDMA("rx_rdma_ucast_pkts", RX_PACKETS) },
	{ RDMA("rx_rdma_mcast_pkts", RX_PACKETS) },
	{ RDMA("resp_rx_outouf_seq", LOSS_IN) },
	{ RDMA("req_rx_impl_nak_seq_err", LOSS_IN) },
	{ RDMA("req_rx_pkt_seq_err", LOSS_OUT) },
	{ RDMA("rx_rdma_mtu_discard_pkts", DROPPED_IN) },
	{ RDMA("tx_rdma_retx_pkts", RESENT) },
	{ RDMA("tx_rdma_ack_timeout", TIMEOUTS) },
	{ RDMA("req_tx_retry_excd_err", GAVE_UP) },
	{ RDMA("resp_rx_outof_buf", NOT_READY_HERE) },
	{ RDMA("req_rx_rnr_retry_err", NOT_READY_PEER) },
	{ RDMA("rx_rdma_ecn_pkts", CONGESTION_IN) },
	{ RDMA("tx_rdma_cnp_pkts", CONGESTION_IN) },
	{ RDMA("rx_rdma_cnp_pkts", CONGESTION_OUT) },
	{ RDMA("resp_rx_dup_request", OTHER_ERROR) },
	{ RDMA("req_rx_rmt_acc_err", OTHER_ERROR) },

	/* ionic's netdev. */
	{ ETHTOOL("frames_rx_bad_fcs", LINK_ERRORS) },
	{ ETHTOOL("frames_rx_pripause", PAUSE_RECEIVED) },
	{ ETHTOOL("frames_rx_pause", PAUSE_RECEIVED) },
	{ ETHTOOL("frames_tx_pripause", PAUSE_SENT) },
	{ ETHTOOL("frames_tx_pause", PAUSE_SENT) },
	{ ETHTOOL("frames_rx_dropped", DISCARDED_IN) },

	/* EFA. An impaired connection is one whose rate the card has lowered. */
	{ RDMA("rx_drops", DROPPED_IN) },
	{ RDMA("retrans_pkts", RESENT) },
	{ RDMA("retrans_timeout_events", SHORT_TIMEOUTS) },
	{ RDMA("unresponsive_remote_events", GAVE_UP) },
	{ RDMA("impaired_remote_conn_events", CONGESTION_OUT) },
	{ RDMA("rdma_read_wr_err", OTHER_ERROR) },
	{ RDMA("rdma_write_wr_err", OTHER_ERROR) },

	/* rxe. Older kernels count no bytes. completer_retry_err counts retries after a gap too. */
	{ RDMA("sent_bytes", TX_BYTES) },
	{ RDMA("rcvd_bytes", RX_BYTES) },
	{ RDMA("sent_pkts", TX_PACKETS) },
	{ RDMA("rcvd_pkts", RX_PACKETS) },
	{ RDMA("out_of_seq_request", LOSS_IN) },
	{ RDMA("rcvd_seq_err", LOSS_OUT) },
	{ RDMA("send_err", DROPPED_OUT) },
	{ RDMA("completer_retry_err", RETRIES) },
	{ RDMA("retry_exceeded_err", GAVE_UP) },
	{ RDMA("send_rnr_err", NOT_READY_HERE) },
	{ RDMA("rcvd_rnr_err", NOT_READY_PEER) },
	{ RDMA("retry_rnr_exceeded_err", NOT_READY_GAVE_UP) },
	{ RDMA("link_downed", OTHER_ERROR) },

	/* InfiniBand. Most cards have 64 bits for the traffic, and some RoCE cards count it here
	   too. */
	{ PORT("port_xmit_data", TX_BYTES), .bits = 32, .unit = 4 },
	{ PORT("port_rcv_data", RX_BYTES), .bits = 32, .unit = 4 },
	{ PORT("port_xmit_packets", TX_PACKETS), .bits = 32 },
	{ PORT("port_rcv_packets", RX_PACKETS), .bits = 32 },
	{ INFINIBAND("excessive_buffer_overrun_errors", DROPPED_IN), .bits = 4 },
	{ INFINIBAND("port_xmit_discards", DROPPED_OUT), .bits = 16 },
	{ INFINIBAND("symbol_error", LINK_ERRORS), .bits = 16 },
	{ INFINIBAND("port_rcv_errors", LINK_ERRORS), .bits = 16 },
	{ INFINIBAND("link_error_recovery", LINK_ERRORS), .bits = 8 },
	{ INFINIBAND("local_link_integrity_errors", LINK_ERRORS), .bits = 4 },
	{ INFINIBAND("port_xmit_wait", CREDIT_WAIT), .bits = 32 },
	{ INFINIBAND("link_downed", OTHER_ERROR), .bits = 8 },
	{ INFINIBAND("port_rcv_remote_physical_errors", OTHER_ERROR), .bits = 16 },
	{ INFINIBAND("port_xmit_constraint_errors", OTHER_ERROR), .bits = 8 },
	{ INFINIBAND("port_rcv_constraint_errors", OTHER_ERROR), .bits = 8 },
	{ INFINIBAND("VL15_dropped", OTHER_ERROR), .bits = 16 },

	/*
	 * Any netdev. These count all its traffic, and stay at 0 if the driver does not keep them.
	 */
	{ NETDEV("rx_errors", OTHER_ERROR) },
	{ NETDEV("tx_errors", OTHER_ERROR) },
	{ NETDEV("rx_dropped", OTHER_ERROR) },
	{ NETDEV("tx_dropped", OTHER_ERROR) },
	{ NETDEV("rx_crc_errors", OTHER_ERROR) },
	{ NETDEV("rx_frame_errors", OTHER_ERROR) },
	{ NETDEV("rx_length_errors", OTHER_ERROR) },
	{ NETDEV("rx_missed_errors", OTHER_ERROR) },
	{ NETDEV("rx_over_errors", OTHER_ERROR) },
	{ NETDEV("rx_fifo_errors", OTHER_ERROR) },
	{ NETDEV("tx_fifo_errors", OTHER_ERROR) },
	{ NETDEV("tx_carrier_errors", OTHER_ERROR) },
	{ 0 },
};

static bool matches(const char *pattern, const char *name)
{
	for (; *pattern; pattern++, name++)
		if (*pattern == '#' ? !isdigit((unsigned char)*name) : *pattern != *name)
			return false;
	return !*name;
}

const struct counter_name *counter_name_find(enum counter_source source, const char *name)
{
	for (const struct counter_name *row = counter_names; row->name; row++)
		if (row->source == source && matches(row->name, name))
			return row;
	return NULL;
}

const struct counter_name *counter_name_find_full(const char *name)
{
	const char *slash = strrchr(name, '/');
	const char *own = slash ? slash + 1 : name;
	const struct counter_name *row = counter_name_find(slash ? FROM_ETHTOOL : FROM_RDMA, own);

	return row ? row : counter_name_find(slash ? FROM_NETDEV : FROM_PORT, own);
}

/*
 * A virtual function of mlx5 lists the statistics of the physical link, but they all stay at 0. In
 * a virtual machine, nothing else tells it from a physical function.
 */
void counter_update_link_view(enum link_view *view, const char *name, uint64_t total)
{
	if (*view != LINK_VIEW_SEEN && strcmp(name, "tx_packets_phy") == 0)
		*view = total ? LINK_VIEW_SEEN : LINK_VIEW_HIDDEN;
}
