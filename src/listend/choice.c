/* SPDX-License-Identifier: BSD-2-Clause */
#include "listend/choice.h"

#include "listend/selector.h"

#define WINDOW 16 /* offers that one worker may leave unanswered */

static bool could_take(const struct worker *worker, const struct pending *pending)
{
	for (uint32_t i = 0; i < pending->offers; i++)
		if (pending->declined_by[i] == worker->number)
			return false;
	return selector_matches(&worker->selector, &pending->offer.answer);
}

/* Among those that are ready, or those that have stalled but have a backlog. Sets @any if one is.
 */
static struct worker *choose_among(const struct shared_port *port, const struct pending *pending,
				   bool stalled, bool *any)
{
	struct worker *chosen = NULL;
	struct worker *worker;
	uint32_t best = 0;

	TAILQ_FOREACH(worker, &port->workers, link) {
		const uint32_t rank = selector_rank(&worker->selector);

		if (rank < best || worker->stalled != stalled || (stalled && !worker->backlog) ||
		    !could_take(worker, pending))
			continue;
		if (rank > best)
			chosen = NULL;
		best = rank;
		*any = true;
		if (worker->unanswered < WINDOW &&
		    (!chosen || worker->last_turn < chosen->last_turn))
			chosen = worker;
	}
	return chosen;
}

struct worker *choice_worker(const struct shared_port *port, const struct pending *pending)
{
	bool any = false;
	struct worker *ready = choose_among(port, pending, false, &any);

	return any ? ready : choose_among(port, pending, true, &any);
}

const struct worker *choice_holder(const struct shared_port *port, const struct pending *pending)
{
	const struct worker *worker;

	if (pending->offers == PENDING_MAX_OFFERS)
		return NULL;
	TAILQ_FOREACH(worker, &port->workers, link)
		if (worker->backlog && could_take(worker, pending))
			break;
	return worker;
}

bool choice_stays(const struct shared_port *port, const struct pending *pending)
{
	const struct worker *other;

	if (!pending->worker->backlog)
		return false;
	TAILQ_FOREACH(other, &port->workers, link)
		if (other != pending->worker && !other->stalled && could_take(other, pending))
			return false;
	return true;
}
