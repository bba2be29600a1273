/* SPDX-License-Identifier: BSD-2-Clause */
/* The calls of <rdmamap/qp.h>, on an answer and a context that it keeps while the host changes. */
#include <arpa/inet.h>
#include <rdmamap/qp.h>

#include "words.h"

static struct rdmamap *map;
static struct rdmamap_answer answer;
static struct ibv_context *verbs;
static struct rdmamap_why why;

static bool print_failure(int result)
{
	if (print_error(result))
		printf(" %s: %s", why.reason, why.message);
	return result < 0;
}

/* lookup ADDRESS [GID_TYPE]: the best answer in any state. */
static void lookup(char *const words[MAX_WORDS])
{
	const struct rdmamap_filter filter = { .flags = RDMAMAP_ANY_STATE | RDMAMAP_UNMAPPED,
					       .gid_type = parse_int(words[1]) };

	if (rdmamap_lookup(map, SOCKADDR(words[0]), &filter, &answer, 1) > 0)
		printf("%s %d %s", answer.device, answer.gid_index,
		       rdmamap_state_name(answer.state));
}

/* Prints the index of the device that was opened. */
static void open_device(char *const words[MAX_WORDS])
{
	(void)words;
	if (verbs)
		ibv_close_device(verbs);
	if (!print_failure(rdmamap_open_device(&answer, &verbs, &why)))
		printf("%d", ibv_get_device_index(verbs->device));
}

static void path_mtu(char *const words[MAX_WORDS])
{
	enum ibv_mtu mtu;

	(void)words;
	if (!print_failure(rdmamap_path_mtu(&answer, &mtu, &why)))
		printf("%d", 128 << mtu);
}

static void print_vector(const struct rdmamap_peer *peer)
{
	char gid[INET6_ADDRSTRLEN];
	struct ibv_ah_attr attr;

	if (!print_failure(rdmamap_ah_attr(verbs, &answer, peer, &attr, &why)))
		printf("port=%d dlid=%d global=%d sgid=%d dgid=%s hops=%d sl=%d class=%d flow=%u",
		       attr.port_num, attr.dlid, attr.is_global, attr.grh.sgid_index,
		       inet_ntop(AF_INET6, attr.grh.dgid.raw, gid, sizeof(gid)), attr.grh.hop_limit,
		       attr.sl, attr.grh.traffic_class, attr.grh.flow_label);
}

/* vector GID [LID [ROUTER_LID]] */
static void vector(char *const words[MAX_WORDS])
{
	struct rdmamap_peer peer = { .lid = parse_int(words[1]),
				     .router_lid = parse_int(words[2]) };

	inet_pton(AF_INET6, words[0], peer.gid.raw);
	print_vector(&peer);
}

/* marked SL TRAFFIC_CLASS FLOW_LABEL HOP_LIMIT: to this end's own GID. */
static void marked(char *const words[MAX_WORDS])
{
	struct rdmamap_peer peer = { .sl = parse_int(words[0]),
				     .traffic_class = parse_int(words[1]),
				     .flow_label = parse_int(words[2]),
				     .hop_limit = parse_int(words[3]) };

	memcpy(peer.gid.raw, answer.gid_bytes, sizeof(peer.gid));
	print_vector(&peer);
}

int main(int argc, char **argv)
{
	static const struct request requests[] = {
		{ "lookup", lookup }, { "open", open_device }, { "mtu", path_mtu },
		{ "vector", vector }, { "marked", marked },    { 0 },
	};

	if (print_error(rdmamap_open(&map, argc > 1 ? argv[1] : NULL)))
		return 1;

	const int result = serve_requests(requests);

	rdmamap_close(map);
	return result;
}
