/* SPDX-License-Identifier: BSD-2-Clause */
/* Sends rdma_cm commands straight to the kernel's ucma device. */
#include "kernel/ucma.h"

#include <fcntl.h>
#include <netinet/in.h>
#include <rdma/rdma_user_cm.h>
#include <string.h>
#include <unistd.h>

#include "util/error.h"

/*
 * The kernel drops the events of an id whose user value is 0. Ids are told apart by their numbers,
 * so the value only records which layout an id's events have.
 */
#define WANT_EVENTS 1
#define WANT_DATAGRAM_EVENTS 2

#define COMMAND(channel, name, body, response_size) \
	send_command(channel, RDMA_USER_CM_CMD_##name, body, sizeof(*(body)), response_size)

static int send_command(int channel, uint32_t command, const void *body, size_t size,
			size_t response_size)
{
	struct {
		struct rdma_ucm_cmd_hdr header;
		uint8_t body[sizeof(struct rdma_ucm_accept)]; /* the longest */
	} message;

	_Static_assert(sizeof(struct rdma_ucm_connect) <= sizeof(message.body), "too long");
	_Static_assert(sizeof(struct rdma_ucm_resolve_addr) <= sizeof(message.body), "too long");
	message.header =
		(struct rdma_ucm_cmd_hdr){ command, (uint16_t)size, (uint16_t)response_size };
	memcpy(message.body, body, size);
	return write(channel, &message, sizeof(message.header) + size) < 0 ? negative_errno() : 0;
}

int ucma_open(void)
{
	const int channel = open(UCMA_PATH, O_RDWR | O_NONBLOCK | O_CLOEXEC);

	return channel < 0 ? negative_errno() : channel;
}

int ucma_create(int channel, enum ucma_service service, uint32_t *id)
{
	static const struct rdma_ucm_create_id commands[] = {
		[UCMA_CONNECTED] = { .uid = WANT_EVENTS, .ps = RDMA_PS_TCP, .qp_type = IBV_QPT_RC },
		[UCMA_DATAGRAM] = { .uid = WANT_DATAGRAM_EVENTS,
				    .ps = RDMA_PS_IB,
				    .qp_type = IBV_QPT_UD },
	};
	struct rdma_ucm_create_id_resp response = { 0 };
	struct rdma_ucm_create_id command = commands[service];

	command.response = (uintptr_t)&response;

	const int err = COMMAND(channel, CREATE_ID, &command, sizeof(response));

	*id = response.id;
	return err;
}

static int bind_id(int channel, uint32_t id, const struct sockaddr_storage *address,
		   socklen_t length)
{
	struct rdma_ucm_bind command = { .id = id, .addr_size = (uint16_t)length };

	memcpy(&command.addr, address, length);
	return COMMAND(channel, BIND, &command, 0);
}

static int set_option(int channel, uint32_t id, uint32_t name, const void *value, uint32_t size)
{
	const struct rdma_ucm_set_option option = { .optval = (uintptr_t)value,
						    .id = id,
						    .level = RDMA_OPTION_ID,
						    .optname = name,
						    .optlen = size };

	return COMMAND(channel, SET_OPTION, &option, 0);
}

int ucma_set_ack_timeout(int channel, uint32_t id, uint8_t timeout)
{
	return set_option(channel, id, RDMA_OPTION_ID_ACK_TIMEOUT, &timeout, sizeof(timeout));
}

int ucma_set_tos(int channel, uint32_t id, uint8_t tos)
{
	return set_option(channel, id, RDMA_OPTION_ID_TOS, &tos, sizeof(tos));
}

int ucma_try_bind(int channel, const struct sockaddr_storage *address, socklen_t length,
		  struct ucma_ends *ends)
{
	uint32_t id;
	int err = ucma_create(channel, UCMA_CONNECTED, &id);

	if (err)
		return err;
	err = bind_id(channel, id, address, length);
	if (!err)
		err = ucma_query(channel, id, ends);
	ucma_destroy(channel, id);
	return err;
}

int ucma_listen(int channel, enum ucma_service service, const struct sockaddr_storage *address,
		socklen_t length, int backlog, uint8_t tos, uint32_t *id)
{
	int err = ucma_create(channel, service, id);

	if (err)
		return err;

	const struct rdma_ucm_listen command = { .id = *id, .backlog = (uint32_t)backlog };

	err = set_option(channel, *id, RDMA_OPTION_ID_AFONLY, &(const int){ 1 }, sizeof(int));
	if (!err && tos)
		err = ucma_set_tos(channel, *id, tos);
	if (!err)
		err = bind_id(channel, *id, address, length);
	if (!err)
		err = COMMAND(channel, LISTEN, &command, 0);
	if (err)
		ucma_destroy(channel, *id);
	return err;
}

int ucma_resolve_address(int channel, uint32_t id, const struct sockaddr_storage *source,
			 const struct sockaddr_storage *peer, socklen_t length, uint32_t timeout_ms)
{
	struct rdma_ucm_resolve_addr command = { .id = id,
						 .timeout_ms = timeout_ms,
						 .src_size = (uint16_t)length,
						 .dst_size = (uint16_t)length };

	memcpy(&command.src_addr, source, length);
	memcpy(&command.dst_addr, peer, length);
	return COMMAND(channel, RESOLVE_ADDR, &command, 0);
}

int ucma_resolve_route(int channel, uint32_t id, uint32_t timeout_ms)
{
	const struct rdma_ucm_resolve_route command = { .id = id, .timeout_ms = timeout_ms };

	return COMMAND(channel, RESOLVE_ROUTE, &command, 0);
}

int ucma_set_path(int channel, uint32_t id, const struct ibv_path_record *path)
{
	struct ib_path_rec_data data = { .flags = IB_PATH_GMP | IB_PATH_PRIMARY |
						  IB_PATH_BIDIRECTIONAL };
	const struct rdma_ucm_set_option option = { .optval = (uintptr_t)&data,
						    .id = id,
						    .level = RDMA_OPTION_IB,
						    .optname = RDMA_OPTION_IB_PATH,
						    .optlen = sizeof(data) };

	_Static_assert(sizeof(*path) == sizeof(data.path_rec), "both are the wire format");
	memcpy(data.path_rec, path, sizeof(data.path_rec));
	return COMMAND(channel, SET_OPTION, &option, 0);
}

int ucma_connect(int channel, uint32_t id, const struct ucma_params *params)
{
	struct rdma_ucm_connect command = { .id = id,
					    .conn_param = { UCMA_PARAMS_OF(params), .valid = 1 } };

	memcpy(command.conn_param.private_data, params->private_data, params->private_data_len);
	return COMMAND(channel, CONNECT, &command, 0);
}

int ucma_establish(int channel, uint32_t id)
{
	const struct rdma_ucm_accept command = { .id = id };

	return COMMAND(channel, ACCEPT, &command, 0);
}

void ucma_destroy(int channel, uint32_t id)
{
	struct rdma_ucm_destroy_id_resp response;
	const struct rdma_ucm_destroy_id command = { .response = (uintptr_t)&response, .id = id };

	COMMAND(channel, DESTROY_ID, &command, sizeof(response));
}

int ucma_get_event(int channel, struct ucma_event *event)
{
	struct rdma_ucm_event_resp response = { 0 };
	const struct rdma_ucm_get_event command = { .response = (uintptr_t)&response };
	const int err = COMMAND(channel, GET_EVENT, &command, sizeof(response));
	const struct rdma_ucm_conn_param *params = &response.param.conn;
	const struct rdma_ucm_ud_param *datagram = &response.param.ud;

	event->id = response.id;
	event->type = (int32_t)response.event;
	event->status = (int32_t)response.status;
	event->service = response.uid == WANT_DATAGRAM_EVENTS ? UCMA_DATAGRAM : UCMA_CONNECTED;
	if (event->service == UCMA_DATAGRAM) {
		event->params =
			(struct ucma_params){ .private_data_len = datagram->private_data_len };
		memcpy(event->params.private_data, datagram->private_data,
		       datagram->private_data_len);
	} else {
		event->params = (struct ucma_params){ UCMA_PARAMS_OF(params) };
		memcpy(event->params.private_data + UCMA_ECE_OFFSET, &response.ece,
		       sizeof(response.ece));
		memcpy(event->params.private_data, params->private_data, params->private_data_len);
	}
	return err;
}

int ucma_query(int channel, uint32_t id, struct ucma_ends *ends)
{
	/* Kernels before 5.9 do not write the index. */
	struct rdma_ucm_query_addr_resp response = { .ibdev_index = UINT32_MAX };
	const struct rdma_ucm_query command = { .response = (uintptr_t)&response,
						.id = id,
						.option = RDMA_USER_CM_QUERY_ADDR };
	const int err = COMMAND(channel, QUERY, &command, sizeof(response));

	memcpy(&ends->local, &response.src_addr, sizeof(ends->local));
	memcpy(&ends->peer, &response.dst_addr, sizeof(ends->peer));
	ends->ibdev_index = response.port_num ? (int32_t)response.ibdev_index : -1;
	ends->port = response.port_num;
	return err;
}

int ucma_query_path(int channel, uint32_t id, struct ibv_path_record *path)
{
	union {
		struct rdma_ucm_query_path_resp head;
		uint8_t bytes[sizeof(struct rdma_ucm_query_path_resp) +
			      sizeof(struct ib_path_rec_data)];
	} response = { .bytes = { 0 } };
	const struct rdma_ucm_query command = { .response = (uintptr_t)&response,
						.id = id,
						.option = RDMA_USER_CM_QUERY_PATH };
	const int err = COMMAND(channel, QUERY, &command, sizeof(response));

	memcpy(path, response.head.path_data[0].path_rec, sizeof(*path));
	return !err && !response.head.num_paths ? -ENODATA : err;
}

int ucma_migrate(int channel, uint32_t id, int from)
{
	struct rdma_ucm_migrate_resp response;
	const struct rdma_ucm_migrate_id command = { .response = (uintptr_t)&response,
						     .id = id,
						     .fd = (uint32_t)from };

	return COMMAND(channel, MIGRATE_ID, &command, sizeof(response));
}

static struct ibv_ah_attr path_from_kernel(const struct ib_uverbs_ah_attr *from)
{
	struct ibv_ah_attr path = { .grh = { .flow_label = from->grh.flow_label,
					     .sgid_index = from->grh.sgid_index,
					     .hop_limit = from->grh.hop_limit,
					     .traffic_class = from->grh.traffic_class },
				    .dlid = from->dlid,
				    .sl = from->sl,
				    .src_path_bits = from->src_path_bits,
				    .static_rate = from->static_rate,
				    .is_global = from->is_global,
				    .port_num = from->port_num };

	memcpy(path.grh.dgid.raw, from->grh.dgid, sizeof(path.grh.dgid.raw));
	return path;
}

static struct ibv_qp_attr attributes_from_kernel(const struct ib_uverbs_qp_attr *from)
{
	return (struct ibv_qp_attr){ .path_mtu = from->path_mtu,
				     .path_mig_state = from->path_mig_state,
				     .rq_psn = from->rq_psn,
				     .sq_psn = from->sq_psn,
				     .dest_qp_num = from->dest_qp_num,
				     .qp_access_flags = from->qp_access_flags,
				     .ah_attr = path_from_kernel(&from->ah_attr),
				     .alt_ah_attr = path_from_kernel(&from->alt_ah_attr),
				     .pkey_index = from->pkey_index,
				     .alt_pkey_index = from->alt_pkey_index,
				     .max_rd_atomic = from->max_rd_atomic,
				     .max_dest_rd_atomic = from->max_dest_rd_atomic,
				     .min_rnr_timer = from->min_rnr_timer,
				     .port_num = from->port_num,
				     .timeout = from->timeout,
				     .retry_cnt = from->retry_cnt,
				     .rnr_retry = from->rnr_retry,
				     .alt_port_num = from->alt_port_num,
				     .alt_timeout = from->alt_timeout };
}

int ucma_qp_attributes(int channel, uint32_t id, enum ibv_qp_state state,
		       struct ibv_qp_attr *attributes, int *mask)
{
	struct ib_uverbs_qp_attr response = { 0 };
	const struct rdma_ucm_init_qp_attr command = { .response = (uintptr_t)&response,
						       .id = id,
						       .qp_state = state };
	const int err = COMMAND(channel, INIT_QP_ATTR, &command, sizeof(response));

	*attributes = attributes_from_kernel(&response);
	attributes->qp_state = state;
	*mask = (int)response.qp_attr_mask;
	return err;
}

int ucma_accept(int channel, uint32_t id, const struct ucma_params *params)
{
	struct rdma_ucm_accept command = { .uid = WANT_EVENTS,
					   .id = id,
					   .conn_param = { UCMA_PARAMS_OF(params), .valid = 1 } };

	memcpy(command.conn_param.private_data, params->private_data, params->private_data_len);
	return COMMAND(channel, ACCEPT, &command, 0);
}

int ucma_reject(int channel, uint32_t id, const void *private_data, uint8_t length)
{
	struct rdma_ucm_reject command = { .id = id, .private_data_len = length };

	if (length)
		memcpy(command.private_data, private_data, length);
	return COMMAND(channel, REJECT, &command, 0);
}

int ucma_notify(int channel, uint32_t id, enum ibv_event_type event)
{
	const struct rdma_ucm_notify command = { .id = id, .event = event };

	return COMMAND(channel, NOTIFY, &command, 0);
}

int ucma_disconnect(int channel, uint32_t id)
{
	const struct rdma_ucm_disconnect command = { .id = id };

	return COMMAND(channel, DISCONNECT, &command, 0);
}
