/* SPDX-License-Identifier: BSD-2-Clause */
/* Times two things in alternating rounds, so that a busy moment hurts both alike. */
#ifndef TESTS_BENCH_RACE_H
#define TESTS_BENCH_RACE_H

#include <err.h>

#include "../tools/words.h"
#include "util/clock.h"

#define RACE_ROUNDS 21
#define RACE_ROUND_TIME (20 * MILLISECOND)

/* Does its work once, and says whether the result is right. */
typedef bool (*runner)(uint32_t turn);

static inline int compare_times(const void *a, const void *b)
{
	return (*(const double *)a > *(const double *)b) -
	       (*(const double *)a < *(const double *)b);
}

static inline double time_turns(runner run, uint32_t turns)
{
	const int64_t start = clock_now();

	for (uint32_t turn = 0; turn < turns; turn++)
		if (!run(turn))
			errx(1, "a wrong result at turn %u", turn);
	return (double)(clock_now() - start) / turns;
}

/* Prints the median time of each runner, in nanoseconds. A wrong result ends the program. */
static inline void race(runner ours, runner theirs)
{
	const runner runners[] = { ours, theirs };
	double times[2][RACE_ROUNDS];
	uint32_t turns[] = { 1, 1 };

	for (size_t i = 0; i < 2; i++) {
		time_turns(runners[i], 1);
		while (time_turns(runners[i], turns[i]) * turns[i] < (double)RACE_ROUND_TIME)
			turns[i] *= 2;
	}
	for (size_t round = 0; round < RACE_ROUNDS; round++)
		for (size_t i = 0; i < 2; i++)
			times[i][round] = time_turns(runners[i], turns[i]);
	for (size_t i = 0; i < 2; i++)
		qsort(times[i], RACE_ROUNDS, sizeof(double), compare_times);
	printf("%.1f %.1f\n", times[0][RACE_ROUNDS / 2], times[1][RACE_ROUNDS / 2]);
}

#endif
