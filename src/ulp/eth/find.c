/* SPDX-License-Identifier: BSD-2-Clause */
/* rdmamap_eth_path_find(): the search for a path, on a handle of librdmamap. */
#include "ulp/eth/path.h"
#include "ulp/eth/refuse.h"

static int look_up(void *map, const struct sockaddr *address, const struct rdmamap_filter *filter,
		   struct rdmamap_answer *best)
{
	return rdmamap_lookup(map, address, filter, best, 1);
}

static void ask_why(void *map, const struct sockaddr *address, struct rdmamap_why *why)
{
	rdmamap_why(map, address, NULL, why);
}

static int check_map_is_live(struct rdmamap *map, struct rdmamap_why *why)
{
	struct rdmamap_status status;

	/* If there is no map, the lookup says why. */
	if (rdmamap_status(map, &status) < 0 || !status.replay)
		return 0;
	return why_fail(why, -EOPNOTSUPP, REASON_REPLAY,
			"The daemon serves a recorded host, and a path needs the live kernel. "
			"Open the map of this host.");
}

int rdmamap_eth_path_find_sized(struct rdmamap *map, const struct rdmamap_eth_request *request,
				size_t request_size, struct rdmamap_eth_path *path,
				size_t path_size, struct rdmamap_answer *answer, size_t answer_size,
				struct rdmamap_why *why, size_t why_size)
{
	const struct eth_map live = { .context = map, .lookup = look_up, .why = ask_why };
	const struct rdmamap_eth_path none = { .frame_ifindex = -1,
					       .max_frame_payload = -1,
					       .max_ud_payload = -1 };
	struct rdmamap_eth_request own;
	struct eth_found found = { 0 };
	int err = eth_read_settings(&own, sizeof(own), request, request_size, &found.why);

	if (!err)
		err = check_map_is_live(map, &found.why);
	if (!err)
		err = eth_path_find(&live, &own, &found);
	sized_write(path, path_size, err ? &none : &found.path, sizeof(none));
	sized_write(answer, answer_size, &found.answer, err ? 0 : sizeof(found.answer));
	sized_write(why, why_size, &found.why, sizeof(found.why));
	return err;
}
