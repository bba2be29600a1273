/* SPDX-License-Identifier: BSD-2-Clause */
#include "ctl/commands/ping/serve/sessions.h"

#include <sys/param.h>

#include "ctl/commands/ping/common/cm.h"
#include "ctl/common/status.h"
#include "util/clock.h"
#include "util/log.h"

#define SESSION_LENGTH (10 * SECOND)

void sessions_reject(int channel, uint32_t id, const struct message *message)
{
	uint8_t bytes[MESSAGE_SIZE] = { 0 };

	if (message)
		message_write(message, bytes);
	ucma_reject(channel, id, bytes, message ? sizeof(bytes) : 0);
	ucma_destroy(channel, id);
}

static int accept_request(int channel, struct session *session, const struct message *request,
			  struct error *error)
{
	const struct queue_pair_path path = { .gid_index = -1,
					      .gid_type = request->gid_type,
					      .path_mtu = request->path_mtu };
	struct queue_pair *pair = &session->pair;
	struct ucma_ends ends;
	int err = ucma_query(channel, session->id, &ends);

	if (err)
		return error_wrap(error, err, "Cannot tell a request's device");
	err = queue_pair_open(pair, ends.ibdev_index, error);
	if (!err)
		err = queue_pair_ready(pair, channel, session->id, IBV_QPS_RTS, &path, error);
	if (err)
		return err;

	struct ucma_params params =
		cm_params_of(&(struct message){ .kind = MESSAGE_GRANT,
						.rkey = pair->mr->rkey,
						.address = (uintptr_t)pair->scratch });

	params.qp_num = pair->qp->qp_num;
	params.initiator_depth = params.responder_resources = 1;
	err = ucma_accept(channel, session->id, &params);
	return err ? error_wrap(error, err, "Cannot accept a connection") : 0;
}

static struct session *find_room(struct sessions *sessions)
{
	for (size_t i = 0; i < sessions->limit; i++)
		if (!sessions->list[i].pair.verbs)
			return &sessions->list[i];
	return NULL;
}

void sessions_take(struct sessions *sessions, uint32_t id, const struct message *request)
{
	struct session *session = find_room(sessions);
	struct error error;

	if (!session) {
		sessions_reject(sessions->channel, id, &(struct message){ .kind = MESSAGE_BUSY });
		return;
	}
	*session = (struct session){ .id = id, .ends_at = clock_now() + SESSION_LENGTH };

	const int err = accept_request(sessions->channel, session, request, &error);

	sessions->served += !err;
	if (!err)
		return;
	if (log_is_due(&sessions->next_complaint))
		complain("%s", error.text);
	sessions_reject(sessions->channel, id,
			&(struct message){ .kind = MESSAGE_FAILED, .error = -err });
	queue_pair_close(&session->pair);
}

static void end_session(const struct sessions *sessions, struct session *session)
{
	ucma_disconnect(sessions->channel, session->id);
	queue_pair_close(&session->pair);
	ucma_destroy(sessions->channel, session->id);
}

void sessions_end(struct sessions *sessions, uint32_t id)
{
	for (struct session *each = sessions->list; each < sessions->list + sessions->limit; each++)
		if (each->pair.verbs && each->id == id)
			end_session(sessions, each);
}

int64_t sessions_expire(struct sessions *sessions, int64_t now)
{
	int64_t next = INT64_MAX;

	for (struct session *each = sessions->list; each < sessions->list + sessions->limit;
	     each++) {
		if (each->pair.verbs && each->ends_at <= now)
			end_session(sessions, each);
		else if (each->pair.verbs)
			next = MIN(next, each->ends_at);
	}
	return next;
}
