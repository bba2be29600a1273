/* SPDX-License-Identifier: BSD-2-Clause */
/* Compares two maps, and describes each answer that was added, removed or changed. */
#include "query/changes.h"

#include <stdlib.h>

#include "util/text.h"

/*
 * The rows of one map, sorted by place: their kind, netdev and address. A row is set to NULL once
 * it is paired with a row of the other map.
 */
struct side {
	const struct snapshot_row **rows;
	size_t count;
	size_t start; /* start and end enclose the rows of the current place */
	size_t end;
};

/*
 * How alike two rows of one place must be to count as the same answer. Each level is tried in turn.
 */
enum likeness {
	IDENTICAL,
	SAME_ENTRY_TYPE,
	SAME_PORT,
	GAINS_OR_LOSES_PORT,
	LIKENESSES
};

static int compare_places(const struct snapshot_row *a, const struct snapshot_row *b)
{
	if (a->kind != b->kind)
		return COMPARE(a->kind, b->kind);
	if (a->answer.family != b->answer.family)
		return COMPARE(a->answer.family, b->answer.family);
	if (a->answer.ifindex != b->answer.ifindex)
		return COMPARE(a->answer.ifindex, b->answer.ifindex);
	return memcmp(a->answer.address_bytes, b->answer.address_bytes, 16);
}

static int compare_rows(const void *left, const void *right)
{
	const struct snapshot_row *a = *(const struct snapshot_row *const *)left;
	const struct snapshot_row *b = *(const struct snapshot_row *const *)right;
	const int order = compare_places(a, b);

	return order ? order : COMPARE(a, b);
}

static void add_rows(struct side *side, const struct snapshot *image)
{
	for (uint32_t i = 0; image && i < image->header->row_count; i++)
		side->rows[side->count++] = snapshot_row(image, i);
}

static struct side sort_side(const struct snapshot *snapshot, bool with_crowd)
{
	const struct snapshot *crowd = with_crowd ? snapshot_crowd(snapshot) : NULL;
	const size_t count =
		(size_t)snapshot->header->row_count + (crowd ? crowd->header->row_count : 0);
	struct side side = { .rows = calloc(count + 1, sizeof(struct snapshot_row *)) };

	if (!side.rows)
		return side;
	add_rows(&side, snapshot);
	add_rows(&side, crowd);
	array_sort(side.rows, side.count, sizeof(struct snapshot_row *), compare_rows);
	return side;
}

static void enter_place(struct side *side, const struct snapshot_row *place)
{
	side->start = side->end;
	while (side->end < side->count && compare_places(side->rows[side->end], place) == 0)
		side->end++;
}

static bool are_alike(const struct rdmamap_answer *a, const struct rdmamap_answer *b,
		      enum likeness likeness)
{
	switch (likeness) {
	case IDENTICAL:
		return memcmp(a, b, sizeof(*a)) == 0;
	case SAME_ENTRY_TYPE:
		return answer_same_port(a, b) && a->gid_type == b->gid_type;
	case SAME_PORT:
		return answer_same_port(a, b);
	default:
		return !a->device[0] || !b->device[0];
	}
}

static int pair_rows(struct side *old, struct side *new, enum likeness likeness,
		     change_list *changes)
{
	for (size_t i = old->start; i < old->end; i++) {
		for (size_t j = new->start; old->rows[i] && j < new->end; j++) {
			if (!new->rows[j] ||
			    !are_alike(&old->rows[i]->answer, &new->rows[j]->answer, likeness))
				continue;
			if (likeness != IDENTICAL &&
			    ARRAY_APPEND(*changes, { old->rows[i], new->rows[j] }))
				return -ENOMEM;
			old->rows[i] = new->rows[j] = NULL;
		}
	}
	return 0;
}

static int compare_next_place(struct side *old, struct side *new, change_list *changes)
{
	const struct snapshot_row *a = old->end < old->count ? old->rows[old->end] : NULL;
	const struct snapshot_row *b = new->end < new->count ? new->rows[new->end] : NULL;
	const struct snapshot_row *place = !b || (a && compare_places(a, b) < 0) ? a : b;
	int err = 0;

	if (!place)
		return 1;
	enter_place(old, place);
	enter_place(new, place);
	for (enum likeness likeness = IDENTICAL; !err && likeness < LIKENESSES; likeness++)
		err = pair_rows(old, new, likeness, changes);
	for (size_t i = old->start; !err && i < old->end; i++)
		err = old->rows[i] ? ARRAY_APPEND(*changes, { old->rows[i], NULL }) : 0;
	for (size_t i = new->start; !err &&i < new->end; i++)
		err = new->rows[i] ? ARRAY_APPEND(*changes, { NULL, new->rows[i] }) : 0;
	return err;
}

int changes_find(const struct snapshot *old, const struct snapshot *new, change_list *changes)
{
	const bool crowd_differs = old->header->crowd_check != new->header->crowd_check;
	struct side before = sort_side(old, crowd_differs);
	struct side after = sort_side(new, crowd_differs);
	int result = before.rows && after.rows ? 0 : -ENOMEM;

	while (result == 0)
		result = compare_next_place(&before, &after, changes);
	free(before.rows);
	free(after.rows);
	return result < 0 ? result : 0;
}

static const struct snapshot_row *if_selected(const struct snapshot_row *row,
					      const selector_parts *parts)
{
	return row && selector_parts_match(parts, parts->count, row) ? row : NULL;
}

static int resolve_parts(const struct selector *selector, const struct snapshot *snapshot,
			 selector_parts *parts, struct rdmamap_why *why)
{
	const int err = selector_resolve_parts(selector, snapshot, parts, why);

	ARRAY_FOR_EACH(part, *parts)
		part->selection.lookup.filter.flags |= RDMAMAP_UNMAPPED;
	return err;
}

int changes_select(const change_list *changes, const struct selector *selector,
		   const struct snapshot *old, const struct snapshot *new, change_list *seen,
		   struct rdmamap_why *why)
{
	selector_parts before = { 0 };
	selector_parts after = { 0 };
	int err = resolve_parts(selector, old, &before, why);

	if (err != -ENOMEM)
		err = resolve_parts(selector, new, &after, why);
	for (size_t i = 0; !err && i < changes->count; i++) {
		const struct snapshot_row *from = if_selected(changes->items[i].old, &before);
		const struct snapshot_row *to = if_selected(changes->items[i].new, &after);

		if (from || to)
			err = ARRAY_APPEND(*seen, { from, to });
	}
	free(before.items);
	free(after.items);
	return err;
}

const char *change_name(const struct change *change)
{
	if (!change->old)
		return "added";
	return change->new ? "changed" : "removed";
}

const struct rdmamap_answer *change_answer(const struct change *change)
{
	return change->new ? &change->new->answer : &change->old->answer;
}

bool change_affects(const struct change *change, const struct field *field)
{
	return change->old &&
	       change->new &&field_differs(field, &change->old->answer, &change->new->answer);
}

void change_write_json(struct json_writer *json, const struct change *change)
{
	json_add_text(json, "event", change_name(change));
	answer_write_json(json, "old", change->old ? &change->old->answer : NULL);
	answer_write_json(json, "new", change->new ? &change->new->answer : NULL);
	json_begin_array(json, "fields");
	for (const struct field *field = fields; field->name; field++)
		if (change_affects(change, field))
			json_add_text(json, NULL, field->name);
	json_end_array(json);
}

static void describe_answer(struct buffer *line, const struct rdmamap_answer *answer)
{
	if (answer->address[0])
		buffer_printf(line, " %s on", answer->address);
	if (answer->netdev[0])
		buffer_printf(line, " %s:", answer->netdev);
	if (answer->device[0])
		buffer_printf(line, " %s:%d", answer->device, answer->port);
	if (answer->gid_index >= 0)
		buffer_printf(line, " GID %d", answer->gid_index);
	buffer_printf(line, " %s", rdmamap_state_name(answer->state));
	if (answer->reason[0])
		buffer_printf(line, " (%s)", answer->reason);
}

/*
 * When an address gains or loses its port, all of the port's fields change. Only a few are shown
 * then.
 */
static bool is_worth_telling(const struct change *change, const struct field *field)
{
	static const char *const telling[] = { "netdev", "device", "gid_index", "state", "reason" };

	if (!change_affects(change, field))
		return false;
	for (size_t i = 0; i < ARRAY_SIZE(telling); i++)
		if (strcmp(field->name, telling[i]) == 0)
			return true;
	return !change->old->answer.device[0] == !change->new->answer.device[0];
}

void change_describe(struct buffer *line, const struct change *change)
{
	const char *separator = ";";

	describe_answer(line, change_answer(change));
	for (const struct field *field = fields; field->name; field++) {
		if (!is_worth_telling(change, field))
			continue;
		buffer_printf(line, "%s %s %s -> %s", separator, field->name,
			      text_or_dash(FIELD_TEXT_OF(field, &change->old->answer)),
			      text_or_dash(FIELD_TEXT_OF(field, &change->new->answer)));
		separator = ",";
	}
}
