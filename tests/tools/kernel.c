/* SPDX-License-Identifier: BSD-2-Clause */
/* The reference: what the kernel says, through librdmacm and libibverbs and none of our code. */
#include <arpa/inet.h>
#include <errno.h>
#include <rdma/rdma_cma.h>

#include "words.h"

static struct rdma_cm_id *new_id(void)
{
	struct rdma_cm_id *id = NULL;

	if (rdma_create_id(NULL, &id, NULL, RDMA_PS_TCP) == 0)
		return id;
	print_error(-errno);
	return NULL;
}

/* Devices are found by index, since libibverbs does not notice a rename. */
static void print_port(const struct rdma_cm_id *id)
{
	if (id->verbs)
		printf("%d %u", ibv_get_device_index(id->verbs->device), id->port_num);
	else
		printf("none");
}

/* bind ADDRESS [keep]: "INDEX PORT", "none" or an error. An id that is kept pins its GID entry. */
static void bind_address(char *const words[MAX_WORDS])
{
	struct rdma_cm_id *id = new_id();

	if (!id)
		return;
	if (!print_error(rdma_bind_addr(id, SOCKADDR(words[0])) ? -errno : 0))
		print_port(id);
	if (!words[1])
		rdma_destroy_id(id);
}

/* resolve PEER [FROM]: "INDEX PORT SOURCE" or an error. */
static void resolve(char *const words[MAX_WORDS])
{
	struct rdma_cm_id *id = new_id();
	char source[NI_MAXHOST] = "";

	if (!id)
		return;
	if (!print_error(rdma_resolve_addr(id, SOCKADDR(words[1]), SOCKADDR(words[0]), 5000)
				 ? -errno
				 : 0)) {
		getnameinfo(rdma_get_local_addr(id), sizeof(struct sockaddr_in6), source,
			    sizeof(source), NULL, 0, NI_NUMERICHOST);
		print_port(id);
		printf(" %.*s", (int)strcspn(source, "%"), source);
	}
	rdma_destroy_id(id);
}

/* gid INDEX PORT ENTRY: "GID IFINDEX" or an error. */
static void query_gid(char *const words[MAX_WORDS])
{
	struct ibv_context **contexts = rdma_get_devices(NULL);
	char text[INET6_ADDRSTRLEN];
	struct ibv_gid_entry entry;
	int err = ENODEV;

	for (struct ibv_context **verbs = contexts; verbs && *verbs; verbs++)
		if (ibv_get_device_index((*verbs)->device) == parse_int(words[0]))
			err = ibv_query_gid_ex(*verbs, (uint32_t)parse_int(words[1]),
					       (uint32_t)parse_int(words[2]), &entry, 0);
	if (err)
		print_error(-err);
	else
		printf("%s %u", inet_ntop(AF_INET6, entry.gid.raw, text, sizeof(text)),
		       entry.ndev_ifindex);
	if (contexts)
		rdma_free_devices(contexts);
}

int main(void)
{
	static const struct request requests[] = {
		{ "bind", bind_address }, { "resolve", resolve }, { "gid", query_gid }, { 0 }
	};

	return serve_requests(requests);
}
