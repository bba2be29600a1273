/* SPDX-License-Identifier: BSD-2-Clause */
/* The plug-in rdmamap/scan.so, which scans the host and chooses rails for librdmamap. */
#include "lib/plugin.h"

#include "query/direct.h"
#include "rails/rails.h"
#include "scan/details.h"

static int scan(struct snapshot *snapshot, struct error *error)
{
	return direct_build(snapshot, NULL, 0, error);
}

/* This is allocated on the heap, since the caller's thread may have a small stack. */
struct rails_work {
	struct snapshot scanned;
	struct host host;
	struct survey survey;
	struct rails_question question;
	struct rails rails;
};

static int read_host(struct rails_work *work, const struct plugin_rails_call *call,
		     struct error *error)
{
	const struct snapshot *map = call->map ? call->map : &work->scanned;
	int err = call->map ? 0 : direct_build(&work->scanned, NULL, MAP_WITH_HOST, error);

	err = err ? err : direct_read_host(&work->host, map, error);
	if (!err && call->is_here && call->map)
		direct_read_access(&work->host, map, false);
	if (!err && call->is_here)
		err = scan_details(&work->host, error);
	err = err ? err : direct_read_rails(&work->host, call->is_here, NULL, error);
	if (!err && (err = survey_take(&work->survey, &work->host, map)))
		error_format_errno(error, err, "cannot list the ports");
	return err;
}

/*
 * The caller gets no separate P_Key setting, so the answer itself must be in the partition that a
 * job should use.
 */
static void store_answer(const struct plugin_rails_call *call, const struct survey *survey,
			 const struct rail_port *rail, size_t position)
{
	struct lookup rows = lookup_of_port(rail);
	const struct rdmamap_answer *found = rail->answer;

	rows.by_partition = true;
	LOOKUP_FOR_EACH(answer, survey->map, &rows)
		if (rail->pkey && found->pkey_index != rail->pkey->index &&
		    answer->pkey_index == rail->pkey->index && answer_is_active(answer))
			found = answer;
	sized_write((char *)call->answers + position * call->answer_size, call->answer_size, found,
		    sizeof(*found));
}

static int choose_rails(struct rails_work *work, struct plugin_rails_call *call)
{
	const struct rdmamap_rails_filter *filter = &call->filter;
	struct place *place = &work->question.place;
	const port_list *chosen = &work->rails.chosen;
	struct error error;
	int err = read_host(work, call, &error);

	if (err)
		return why_fail(&call->why, err, REASON_NO_MAP, "%s", error.text);
	place->has_gpu = filter->flags & RDMAMAP_RAILS_NEAR_GPU;
	place->has_node = filter->flags & RDMAMAP_RAILS_ON_NODE;
	place->number = place->has_gpu ? filter->gpu : filter->numa_node;
	work->question.allow_degraded = filter->flags & RDMAMAP_RAILS_ALLOW_DEGRADED;
	err = rails_choose(&work->rails, &work->survey, &work->question);
	call->why = work->rails.why;
	if (err || work->rails.reason)
		return err;
	for (size_t i = 0; i < chosen->count && i < call->count; i++)
		store_answer(call, &work->survey, &chosen->items[i], i);
	return (int)chosen->count;
}

static int find_rails(struct plugin_rails_call *call)
{
	struct rails_work *work = calloc(1, sizeof(*work));

	if (!work)
		return -ENOMEM;

	const int result = choose_rails(work, call);

	rails_free(&work->rails);
	survey_free(&work->survey);
	host_free(&work->host);
	snapshot_free(&work->scanned);
	free(work);
	return result;
}

const struct plugin rdmamap_plugin = { PLUGIN_VERSION, scan, find_rails };
