/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * ping_client PEER PORT: a client of ping --serve that uses only librdmacm, and can break the
 * protocol. It reads one command from each line of its input, and prints one line in reply:
 *
 *	connect HEX		with that private data: "granted", or "rejected KIND"
 *	read OFFSET LENGTH	from the last grant's buffer: "zeros", "other" or "refused"
 */
#include <endian.h>
#include <err.h>
#include <rdma/rdma_verbs.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "util/text.h"

#define KIND_OFFSET 8
#define RKEY_OFFSET 12
#define ADDRESS_OFFSET 16

static struct rdma_cm_id *id;
static uint8_t grant[32];
static uint8_t buffer[32768];

static void connect_with(struct rdma_addrinfo *peer, const char *hex)
{
	struct ibv_qp_init_attr queues = {
		.cap = { .max_send_wr = 1, .max_recv_wr = 1, .max_send_sge = 1, .max_recv_sge = 1 },
		.sq_sig_all = 1
	};
	uint8_t bytes[64];
	struct rdma_conn_param params = { .private_data = bytes,
					  .initiator_depth = 1,
					  .responder_resources = 1,
					  .retry_count = 7 };

	for (; hex[0] && hex[1]; hex += 2)
		bytes[params.private_data_len++] =
			(uint8_t)(16 * text_hex_digit(hex[0]) + text_hex_digit(hex[1]));
	if (rdma_create_ep(&id, peer, NULL, &queues))
		err(1, "rdma_create_ep");

	const int failed = rdma_connect(id, &params);

	memset(grant, 0, sizeof(grant));
	if (id->event && id->event->param.conn.private_data_len >= sizeof(grant))
		memcpy(grant, id->event->param.conn.private_data, sizeof(grant));
	if (failed)
		printf("rejected %d\n", grant[KIND_OFFSET]);
	else
		puts("granted");
}

static void read_at(int64_t offset, size_t length)
{
	struct ibv_mr *mr = ibv_reg_mr(id->pd, memset(buffer, 1, sizeof(buffer)), sizeof(buffer),
				       IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE);
	uint64_t address;
	uint32_t rkey;
	struct ibv_wc done;

	memcpy(&address, grant + ADDRESS_OFFSET, sizeof(address));
	memcpy(&rkey, grant + RKEY_OFFSET, sizeof(rkey));
	if (!mr ||
	    rdma_post_read(id, NULL, buffer, length, mr, 0, be64toh(address) + (uint64_t)offset,
			   be32toh(rkey)) ||
	    rdma_get_send_comp(id, &done) <= 0)
		err(1, "read");
	if (done.status != IBV_WC_SUCCESS)
		puts("refused");
	else
		puts(!buffer[0] && memcmp(buffer, buffer + 1, length - 1) == 0 ? "zeros" : "other");
}

int main(int argc, char **argv)
{
	const struct rdma_addrinfo hints = { .ai_port_space = RDMA_PS_TCP };
	struct rdma_addrinfo *peer;
	char line[256], first[129], second[16];

	if (argc != 3 || rdma_getaddrinfo(argv[1], argv[2], &hints, &peer))
		errx(2, "usage: ping_client PEER PORT");
	setlinebuf(stdout);
	while (fgets(line, sizeof(line), stdin)) {
		if (sscanf(line, "connect %128s", first) == 1)
			connect_with(peer, first);
		else if (id && sscanf(line, "read %15s %15s", first, second) == 2)
			read_at(strtoll(first, NULL, 10), strtoul(second, NULL, 10));
		else
			errx(2, "cannot do: %s", line);
	}
	return 0;
}
