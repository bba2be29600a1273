/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Checks that explain works out from a map the same stacking and ranks that the map was built with.
 */

#include "diag/ranking.h"
#include "map/map.h"
#include "map/rank.h"
#include "random_host.h"
#include "unit.h"

#define HOSTS 2000

const char unit_name[] = "rank";

struct sample {
	uint32_t seed;
	struct host host;
	struct config config;
	struct snapshot map;
	struct stack stack; /* from the map */
};

/* @check returns how many cases it saw, so that a property cannot hold for lack of them. */
static void for_each_sample(size_t (*check)(const struct sample *sample))
{
	size_t seen = 0;

	for (uint32_t seed = 0; seed < HOSTS; seed++) {
		struct sample sample = { .seed = seed, .config.prefer_roce_v1 = seed % 2 };
		struct error error;

		random_host(&sample.host, seed);
		buffer_printf(&sample.config.excluded_devices, "d%u%c", seed % 7, 0);
		buffer_printf(&sample.config.excluded_netdevs, "n%u\"*%c", seed % 11, 0);
		if (map_build(&sample.map, &sample.host, &sample.config, 0, &error) ||
		    stack_of_map(&sample.stack, &sample.host, &sample.map))
			ck_abort_msg("seed %u: out of memory", seed);
		seen += check(&sample);
		stack_free(&sample.stack);
		snapshot_free(&sample.map);
		config_free(&sample.config);
		host_free(&sample.host);
	}
	ck_assert_uint_ge(seen, HOSTS / 2);
}

static size_t check_exclusions(const struct sample *sample)
{
	struct stack built;
	size_t excluded = 0;

	if (stack_build(&built, &sample->host, &sample->config) ||
	    built.paths.count != sample->stack.paths.count)
		ck_abort_msg("seed %u: the stacks differ", sample->seed);
	ARRAY_FOR_EACH(path, built.paths) {
		const struct stack_path *read =
			stack_find_path(&sample->stack, path->link, path->port);

		if (!read || read->excluded != path->excluded ||
		    (!path->excluded && (read->state != path->state || read->depth != path->depth)))
			ck_abort_msg("seed %u: ifindex %d", sample->seed, path->link->ifindex);
		excluded += path->excluded;
	}
	stack_free(&built);
	return excluded;
}

START_TEST(a_map_tells_which_paths_its_configuration_excludes)
{
	for_each_sample(check_exclusions);
}

static struct rank_key key_of(const struct sample *sample, uint32_t row)
{
	const struct rdmamap_answer *answer = &snapshot_row(&sample->map, row)->answer;
	const struct match match = match_of_answer(&sample->stack, answer);

	return rank_key_of(answer, &match, sample->config.prefer_roce_v1, row);
}

static size_t check_rules(const struct sample *sample)
{
	static const char *const names[] = { "state",  "address", "alias", "bind",  "gid-type",
					     "device", "port",	  "depth", "order", "order" };
	struct buffer text = { 0 };

	for (uint32_t row = 1; row < sample->map.header->row_count; row++) {
		const struct rank_key before = key_of(sample, row - 1);
		const struct rank_key after = key_of(sample, row);
		const char *told = rank_explain(&text, &sample->stack,
						&snapshot_row(&sample->map, row - 1)->answer,
						&snapshot_row(&sample->map, row)->answer, false);
		enum rank_rule rule;

		if (rank_compare(&before, &after, &rule) >= 0 || strcmp(told, names[rule]) != 0)
			ck_abort_msg("seed %u: row %u, by %s", sample->seed, row, told);
	}
	buffer_free(&text);
	return sample->map.header->row_count;
}

START_TEST(the_rule_that_is_told_is_the_one_that_ordered_the_map)
{
	for_each_sample(check_rules);
}

void unit_add_tests(TCase *tests)
{
	tcase_add_test(tests, a_map_tells_which_paths_its_configuration_excludes);
	tcase_add_test(tests, the_rule_that_is_told_is_the_one_that_ordered_the_map);
}
