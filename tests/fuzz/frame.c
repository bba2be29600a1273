/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Fuzzes the frame parser. What it accepts must lie inside the input, and survive being built
 * again.
 */
#include <rdmamap/eth.h>
#include <stdlib.h>

#define require(condition) ((condition) ? (void)0 : abort())

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* Fails for what may be received but not sent, such as port 0. */
static int prepare_like(struct rdmamap_eth_template *headers,
			const struct rdmamap_eth_datagram *datagram)
{
	const struct rdmamap_eth_udp udp = { .flow_label = datagram->flow_label,
					     .source_port = datagram->source_port,
					     .destination_port = datagram->destination_port,
					     .hop_limit = datagram->hop_limit,
					     .traffic_class = datagram->traffic_class };
	struct rdmamap_eth_path path = { .family = datagram->family,
					 .cast = RDMAMAP_ETH_UNICAST,
					 .max_frame_payload = INT32_MAX,
					 .tag_count = datagram->tag_count };

	memcpy(path.source_bytes, datagram->source_bytes, sizeof(path.source_bytes));
	memcpy(path.destination_bytes, datagram->destination_bytes, sizeof(path.source_bytes));
	memcpy(path.source_mac, datagram->source_mac, sizeof(path.source_mac));
	memcpy(path.destination_mac, datagram->destination_mac, sizeof(path.source_mac));
	memcpy(path.tags, datagram->tags, sizeof(path.tags));
	return rdmamap_eth_prepare(headers, &path, &udp, NULL);
}

static void require_round_trip(const struct rdmamap_eth_datagram *first)
{
	struct rdmamap_eth_template headers;
	struct rdmamap_eth_datagram second;

	if (prepare_like(&headers, first) < 0)
		return;

	const size_t size = rdmamap_eth_header_size(&headers) + first->payload_length;
	uint8_t *frame = malloc(size);

	require(rdmamap_eth_build(&headers, frame, size, first->payload, first->payload_length) ==
		(int)size);
	require(rdmamap_eth_parse(frame, size, 0, &second) == 0 && second.checksum_verified);
	require(second.payload_length == first->payload_length &&
		!memcmp(second.payload, first->payload, first->payload_length));
	require(!memcmp(second.tags, first->tags, sizeof(first->tags)) &&
		!memcmp(second.source_bytes, first->source_bytes, sizeof(first->source_bytes)) &&
		second.destination_port == first->destination_port);
	free(frame);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct rdmamap_eth_datagram datagram;
	const int strict = rdmamap_eth_parse(data, size, 0, &datagram);

	if (rdmamap_eth_parse(data, size, RDMAMAP_ETH_NO_UDP_CHECKSUM, &datagram) < 0) {
		require(strict < 0 && datagram.fault && !datagram.payload);
		return 0;
	}
	require(datagram.payload > data &&
		datagram.payload + datagram.payload_length <= data + size);
	require_round_trip(&datagram);
	return 0;
}
