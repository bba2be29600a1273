/* SPDX-License-Identifier: BSD-2-Clause */
/* rdmamap_rails(), which leaves the choice to the plug-in because that needs the whole host. */
#include "lib/handle.h"
#include "lib/plugin.h"
#include "snapshot/reason.h"
#include "util/cancel.h"
#include "util/sized.h"

#define PLACES (RDMAMAP_RAILS_NEAR_GPU | RDMAMAP_RAILS_ON_NODE)

static int read_filter(struct plugin_rails_call *call, const struct rdmamap_rails_filter *given,
		       size_t size)
{
	const struct rdmamap_rails_filter *filter = &call->filter;

	if ((given && sized_read(&call->filter, sizeof(*filter), given, size)) ||
	    (filter->flags & ~(uint32_t)(PLACES | RDMAMAP_RAILS_ALLOW_DEGRADED)))
		return why_fail(&call->why, -EOPNOTSUPP, REASON_BAD_INPUT,
				"The filter needs a later librdmamap.");
	if ((filter->flags & PLACES) == PLACES)
		return why_fail(&call->why, -EINVAL, REASON_BAD_INPUT,
				"Give a GPU or a NUMA node, not both.");
	if (((filter->flags & RDMAMAP_RAILS_NEAR_GPU) && filter->gpu < 0) ||
	    ((filter->flags & RDMAMAP_RAILS_ON_NODE) && filter->numa_node < 0))
		return why_fail(&call->why, -EINVAL, REASON_BAD_INPUT,
				"GPUs and NUMA nodes are counted from 0.");
	return 0;
}

/*
 * This only notes that a scan is needed. The plug-in makes it, so that the host is read only once.
 */
static int leave_scan_to_plugin(void *context, struct snapshot *snapshot, struct error *error)
{
	(void)snapshot;
	(void)error;
	*(bool *)context = true;
	return -ENODATA;
}

/*
 * The caller's handle has not loaded the recording of the host, so this opens a second handle that
 * does.
 */
static int choose(const struct rdmamap *map, struct plugin_rails_call *call)
{
	bool needs_scan = false;
	const struct handle_options options = { .directory = map->directory,
						.scan = leave_scan_to_plugin,
						.context = &needs_scan,
						.with_host = true };
	struct error error = { "cannot open the map" };
	struct rdmamap *own = NULL;
	int result = handle_open(&own, &options);

	if (!result && own->netns != map->netns)
		result = error_set(&error, -EXDEV,
				   "the handle was opened in another network namespace");
	if (!result)
		result = handle_lock(own, &error);
	if (!result) {
		call->map = &own->state->snapshot;
		call->is_here = !(call->map->header->flags & SNAPSHOT_REPLAY) &&
				own->state->page->netns == own->netns;
		result = plugin_rails(call);
		handle_unlock(own);
	} else if (needs_scan) {
		call->is_here = true;
		result = plugin_rails(call);
	} else {
		why_set(&call->why, REASON_NO_MAP, "%s", error.text);
	}
	rdmamap_close(own);
	return result;
}

int rdmamap_rails_sized(struct rdmamap *map, const struct rdmamap_rails_filter *filter,
			size_t filter_size, struct rdmamap_answer *answers, size_t answer_size,
			size_t count, struct rdmamap_why *why, size_t why_size)
{
	CANCEL_DEFER();
	struct plugin_rails_call call = { .answers = answers,
					  .answer_size = answer_size,
					  .count = count };
	int result = read_filter(&call, filter, filter_size);

	if (!result && (!map || (count && !answers)))
		result = why_fail(&call.why, -EINVAL, REASON_BAD_INPUT,
				  "The map or the array for the answers is NULL.");
	result = result ? result : choose(map, &call);
	sized_write(why, why_size, &call.why, sizeof(call.why));
	return result;
}
