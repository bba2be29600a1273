/* SPDX-License-Identifier: BSD-2-Clause */
#include "kernel/listing.h"

#include <stdlib.h>
#include <string.h>

#define TRIES 6
/* A new socket's first datagram has room for about 3.7 KiB, which is what moves its seams. */
#define FIRST_DATAGRAM_SIZE 4096
/* More than an entry of a table takes, with what the kernel keeps of a datagram for itself. */
#define ENTRY_ROOM 2048

struct listing_dump {
	struct listing parts[LISTING_PARTS];
	struct netlink_progress progress;
	size_t datagram; /* that of the last item */
	size_t last_table_size;
};

static char *item_at(const struct listing *listing, size_t position)
{
	return listing->items + position * listing->type->item_size;
}

static void *add_item(struct listing *listing)
{
	return array_add(&listing->items, &listing->count, &listing->capacity,
			 listing->type->item_size);
}

void listing_free(struct listing *listing)
{
	/* The analyzer takes the arrays of two dumps in a row for the same ones. */
	free(listing->items);	    /* NOLINT(clang-analyzer-unix.Malloc) */
	free(listing->seams.items); /* NOLINT(clang-analyzer-unix.Malloc) */
	*listing = (struct listing){ .type = listing->type };
}

static int copy_items(struct listing *to, const struct listing *from, size_t start, size_t end)
{
	for (size_t i = start; i < end; i++) {
		void *item = add_item(to);

		if (!item)
			return -ENOMEM;
		memcpy(item, item_at(from, i), from->type->item_size);
	}
	return 0;
}

/* The items of datagram @number run from this position to the next one's. */
static size_t datagram_start(const struct listing *listing, size_t number)
{
	if (number > listing->seams.count)
		return listing->count;
	return number ? listing->seams.items[number - 1] : 0;
}

/* The position of @item from @start on, or @end. */
static size_t find(const struct listing *listing, const void *item, size_t start, size_t end)
{
	while (start < end && listing->type->compare(item_at(listing, start), item) != 0)
		start++;
	return start;
}

/* Adds what one datagram of @other has between @before and @after. */
static int bridge(struct listing *whole, const struct listing *other, const void *before,
		  const void *after)
{
	const size_t start = find(other, before, 0, other->count);
	size_t number = 0;

	while (number < other->seams.count && other->seams.items[number] <= start)
		number++;

	const size_t limit = datagram_start(other, number + 1);
	const size_t end = find(other, after, start, limit);

	return end < limit ? copy_items(whole, other, start + 1, end) : -EAGAIN;
}

/* Where @other goes on after the last item of @listing that it has too. */
static size_t after_last_shared(const struct listing *listing, const struct listing *other)
{
	for (size_t i = listing->count; i-- > datagram_start(listing, listing->seams.count);) {
		const size_t position = find(other, item_at(listing, i), 0, other->count);

		if (position < other->count)
			return position + 1;
	}
	return 0;
}

static int compare_positions(const void *left, const void *right, void *context)
{
	const struct listing *listing = context;
	const size_t a = *(const size_t *)left;
	const size_t b = *(const size_t *)right;
	const int order = listing->type->compare(item_at(listing, a), item_at(listing, b));

	return order ? order : COMPARE(a, b);
}

static int copy_without_repeats(struct listing *to, struct listing *from)
{
	size_t *order = calloc(from->count + 1, sizeof(*order));
	bool *repeat = order ? calloc(from->count + 1, sizeof(*repeat)) : NULL;
	int err = repeat ? 0 : -ENOMEM;

	for (size_t i = 0; !err && i < from->count; i++)
		order[i] = i;
	if (!err)
		qsort_r(order, from->count, sizeof(*order), compare_positions, from);
	for (size_t i = 1; !err && i < from->count; i++)
		repeat[order[i]] = from->type->compare(item_at(from, order[i - 1]),
						       item_at(from, order[i])) == 0;
	for (size_t i = 0; !err && i < from->count; i++)
		err = repeat[i] ? 0 : copy_items(to, from, i, i + 1);
	free(repeat);
	free(order);
	return err;
}

int listing_join(struct listing *whole, const struct listing *first, const struct listing *second)
{
	struct listing joined = { .type = first->type };
	int err = 0;

	for (size_t number = 0; !err && number <= first->seams.count; number++) {
		const size_t start = datagram_start(first, number);
		const size_t end = datagram_start(first, number + 1);

		err = copy_items(&joined, first, start, end);
		/* Nothing lies between two datagrams that overlap. */
		if (!err && end < first->count &&
		    find(first, item_at(first, end), start, end) == end)
			err = bridge(&joined, second, item_at(first, end - 1), item_at(first, end));
	}
	/* A dump that loses its last entries shows no seam there. */
	if (!err)
		err = copy_items(&joined, second, after_last_shared(first, second), second->count);
	if (!err)
		err = copy_without_repeats(whole, &joined);
	listing_free(&joined);
	return err;
}

/* Keeps the last item of @part, or drops it, by the @result of parsing it. */
static int settle_item(struct listing_dump *dump, struct listing *part, int result)
{
	if (result <= 0) {
		part->count--;
		return result;
	}

	const bool seam = part->count > 1 && dump->datagram != dump->progress.datagrams;

	dump->datagram = dump->progress.datagrams;
	return seam ? ARRAY_APPEND(part->seams, part->count - 1) : 0;
}

static int add_message(struct nlmsghdr *message, void *context)
{
	struct listing_dump *dump = context;
	const struct listing_type *type = dump->parts[0].type;
	struct listing *part = &dump->parts[type->part_of ? type->part_of(message) : 0];
	void *item = add_item(part);

	return item ? settle_item(dump, part, type->parse(message, item)) : -ENOMEM;
}

static int add_table(struct nlmsghdr *message, void *context)
{
	struct listing_dump *dump = context;
	struct listing *part = &dump->parts[0];
	const struct nlattr *table = nlmsg_find_attr(message, 0, part->type->table);
	const struct nlattr *entry;
	int left;

	if (!table)
		return 0;
	dump->last_table_size = message->nlmsg_len;
	nla_for_each_nested(entry, table, left) {
		void *item = add_item(part);
		const int err = item ? settle_item(dump, part, part->type->parse_entry(entry, item))
				     : -ENOMEM;

		if (err)
			return err;
	}
	return 0;
}

static int run_dump(struct listing_dump *dump, const struct listing_type *type,
		    struct nl_sock **socket, struct netlink_request request)
{
	*dump = (struct listing_dump){ 0 };
	for (size_t part = 0; part < LISTING_PARTS; part++)
		dump->parts[part].type = type;
	request.progress = &dump->progress;
	if (type->table)
		return netlink_dump(socket, NETLINK_RDMA, &request, add_table, dump);
	return netlink_dump(socket, NETLINK_ROUTE, &request, add_message, dump);
}

static void free_dump(struct listing_dump *dump)
{
	for (size_t part = 0; part < LISTING_PARTS; part++)
		listing_free(&dump->parts[part]);
}

/* Nothing fits into any seam, and the last datagram had room for more. */
static bool is_seamless(const struct listing_dump *dump)
{
	const struct listing *part = &dump->parts[0];

	ARRAY_FOR_EACH(seam, part->seams)
		if (!part->type->adjoin(item_at(part, *seam - 1), item_at(part, *seam)))
			return false;
	return dump->last_table_size < NETLINK_DATAGRAM_SIZE - ENTRY_ROOM;
}

/* Less than half a datagram cannot have filled it, and so is all that there was. */
static bool is_whole(const struct listing_dump *dump, bool unflagged, bool new_socket)
{
	if (!unflagged)
		return !dump->progress.interrupted;
	if (dump->parts[0].type->table && !new_socket)
		return is_seamless(dump);
	for (size_t part = 0; part < LISTING_PARTS; part++)
		if (dump->parts[part].seams.count)
			return false;
	return dump->progress.bytes <
	       (new_socket ? FIRST_DATAGRAM_SIZE : NETLINK_DATAGRAM_SIZE) / 2;
}

static bool differ(const struct listing_dump *one, const struct listing_dump *other)
{
	for (size_t part = 0; part < LISTING_PARTS; part++) {
		const struct listing *a = &one->parts[part];
		const struct listing *b = &other->parts[part];

		if (a->count != b->count)
			return true;
		for (size_t i = 0; i < a->count; i++)
			if (a->type->compare(item_at(a, i), item_at(b, i)) != 0)
				return true;
	}
	return false;
}

/* Without @other, the dump is taken as it is. */
static int collect(struct listing *listing, struct listing_dump *dump,
		   const struct listing_dump *other)
{
	int err = 0;

	listing_free(listing);
	for (size_t i = 0; !err && i < LISTING_PARTS; i++) {
		struct listing *part = &dump->parts[i];

		if (other) {
			err = listing_join(listing, part, &other->parts[i]);
		} else if (i) {
			err = copy_items(listing, part, 0, part->count);
		} else {
			*listing = *part;
			*part = (struct listing){ 0 };
		}
	}
	return err;
}

int listing_read(struct listing *listing, struct nl_sock **socket, struct netlink_request request,
		 bool unflagged)
{
	struct listing_dump previous = { 0 };
	uint32_t interruptions = 0;
	int err = -EAGAIN;
	bool again = true;

	for (uint32_t turn = 0; again && turn < TRIES; turn++) {
		const bool new_socket = !*socket;
		struct listing_dump dump;
		const int failure = run_dump(&dump, listing->type, socket, request);

		interruptions += !failure && (dump.progress.interrupted ||
					      (unflagged && turn && differ(&dump, &previous)));

		/* With no change, only a kernel that cuts its dumps otherwise gets to the last
		 * turn. */
		const bool whole = is_whole(&dump, unflagged, new_socket) ||
				   (turn == TRIES - 1 && !interruptions);

		if (failure)
			err = failure;
		else if (whole || turn)
			err = collect(listing, &dump, whole ? NULL : &previous);
		again = !failure && err == -EAGAIN;
		/* New and used sockets take turns. */
		if (again && !new_socket)
			netlink_close(socket);
		free_dump(&previous);
		previous = dump;
	}
	listing->interruptions = interruptions;
	free_dump(&previous);
	return err;
}
