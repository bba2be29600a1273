/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Like cards have one PCI device id and one board id. Older recordings lack the latter: their
 * cards go with the others of that PCI id if those are all of one board.
 */
#include "ctl/commands/compare/match/match.h"
#include "ctl/commands/compare/runs.h"

static int compare_chips(const void *left, const void *right)
{
	const struct card *const *a = left;
	const struct card *const *b = right;

	return COMPARE((*a)->pci_device_id, (*b)->pci_device_id);
}

static int compare_boards(const void *left, const void *right)
{
	const struct card *const *a = left;
	const struct card *const *b = right;
	const int order = compare_chips(left, right);

	return order ? order : strcmp((*a)->board_id, (*b)->board_id);
}

/* @cards are of one chip, with the unknown boards first. */
static void number_boards(struct cluster *cluster, struct card *const *cards, size_t count)
{
	size_t known = 0;

	while (known < count && !cards[known]->board_id[0])
		known++;

	const bool one_board = known == count || !compare_boards(&cards[known], &cards[count - 1]);

	for (size_t i = 0; i < count; i++) {
		cluster->models += !i || (!one_board && compare_boards(&cards[i - 1], &cards[i]));
		cards[i]->model = cluster->models - 1;
	}
}

void match_models(struct cluster *cluster)
{
	ARRAY(struct card *) cards = { 0 };

	cluster->models = 1;
	ARRAY_FOR_EACH(each, cluster->attachments)
		if (each->card.pci_device_id >= 0 || each->card.board_id[0])
			cluster->findings->failed |= ARRAY_APPEND(cards, &each->card) != 0;
	SORT(cards, compare_boards);
	for (size_t start = 0, end; start < cards.count; start = end) {
		end = RUN_END(cards, start, compare_chips);
		number_boards(cluster, &cards.items[start], end - start);
	}
	free(cards.items);
}
