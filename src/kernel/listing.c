/* SPDX-License-Identifier: BSD-2-Clause */
/* Reads a complete list from netlink, by joining two dumps if the list changes meanwhile. */
#include "kernel/listing.h"

#include <stdlib.h>
#include <string.h>

#define TRIES 6
/*
 * The first datagram on a new socket holds only about 3.7 KiB. A dump on a new socket therefore has
 * its seams in other places than a dump on a used one.
 */
#define FIRST_DATAGRAM_SIZE 4096
/* This exceeds the size of one entry plus the kernel's own overhead in a datagram. */
#define ENTRY_ROOM 2048

struct listing_dump {
	struct listing parts[LISTING_PARTS];
	struct netlink_progress progress;
	size_t datagram; /* the number of the datagram that held the last item */
	bool new_socket;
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

/* Returns the position of the first item of datagram @number, or the count after the last one. */
static size_t datagram_start(const struct listing *listing, size_t number)
{
	if (number > listing->seams.count)
		return listing->count;
	return number ? listing->seams.items[number - 1] : 0;
}

/* Returns the position of @item between @start and @end, or @end if it is not there. */
static size_t find(const struct listing *listing, const void *item, size_t start, size_t end)
{
	while (start < end && listing->type->compare(item_at(listing, start), item) != 0)
		start++;
	return start;
}

/*
 * Fills a seam: adds the items that @other has between @before and @after. Fails with -EAGAIN
 * unless both are in the same datagram of @other.
 */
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

/*
 * Adds the items that @other has after the end of @listing. Fails with -EAGAIN unless @other surely
 * has its own end, and the last datagrams of both have an item in common.
 */
static int extend(struct listing *whole, const struct listing *listing, const struct listing *other)
{
	const size_t start = datagram_start(other, other->seams.count);

	if (other->may_be_cut)
		return -EAGAIN;
	for (size_t i = listing->count; i-- > datagram_start(listing, listing->seams.count);) {
		const size_t position = find(other, item_at(listing, i), start, other->count);

		if (position < other->count)
			return copy_items(whole, other, position + 1, other->count);
	}
	return -EAGAIN;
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
	if (!err && first->may_be_cut)
		err = extend(&joined, first, second);
	/* An item can also move past a dump, as a secondary address does when it is promoted. */
	if (!err)
		err = copy_items(&joined, second, 0, second->count);
	if (!err)
		err = copy_without_repeats(whole, &joined);
	listing_free(&joined);
	return err;
}

/* Keeps or drops the last item of @part, according to the @result of parsing it. */
static int settle_item(struct listing_dump *dump, struct listing *part, int result)
{
	if (result <= 0) {
		part->count--;
		return result;
	}

	const bool same_datagram = dump->datagram == dump->progress.datagrams;
	const bool seam = part->count > 1 && !same_datagram;
	const size_t capacity = dump->new_socket && !dump->progress.datagrams
					? FIRST_DATAGRAM_SIZE
					: NETLINK_DATAGRAM_SIZE;

	/* A part has surely ended if the next one begins in the same datagram. */
	if (part > dump->parts && part->count == 1 && same_datagram)
		part[-1].may_be_cut = false;
	part->may_be_cut = dump->progress.size + ENTRY_ROOM > capacity;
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
	*dump = (struct listing_dump){ .new_socket = !*socket };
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

/* True if no item can be missing at any seam. */
static bool is_seamless(const struct listing_dump *dump)
{
	const struct listing *part = &dump->parts[0];

	ARRAY_FOR_EACH(seam, part->seams)
		if (!part->type->adjoin(item_at(part, *seam - 1), item_at(part, *seam)))
			return false;
	return true;
}

/*
 * True if @dump is complete without a second one. If the kernel does not mark interruptions, a dump
 * of less than half a datagram is complete, because the kernel cannot have split it.
 */
static bool is_whole(const struct listing_dump *dump, bool unflagged)
{
	/* Even a kernel that marks interruptions forgets to when it goes on to the next part. */
	for (size_t part = 0; part < LISTING_PARTS; part++)
		if (dump->parts[part].may_be_cut)
			return false;
	if (!unflagged)
		return !dump->progress.interrupted;
	if (dump->parts[0].type->table && !dump->new_socket)
		return is_seamless(dump);
	for (size_t part = 0; part < LISTING_PARTS; part++)
		if (dump->parts[part].seams.count)
			return false;
	return dump->progress.bytes <
	       (dump->new_socket ? FIRST_DATAGRAM_SIZE : NETLINK_DATAGRAM_SIZE) / 2;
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

/* Fills @listing by joining @dump and @other, or from @dump alone if @other is NULL. */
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
		struct listing_dump dump;
		const int failure = run_dump(&dump, listing->type, socket, request);

		interruptions += !failure &&
				 (dump.progress.interrupted || (turn && differ(&dump, &previous)));

		/*
		 * If nothing changed and no two dumps could be joined, this kernel splits its dumps
		 * in some other way. Then the last dump is accepted.
		 */
		const bool whole =
			is_whole(&dump, unflagged) || (turn == TRIES - 1 && !interruptions);

		if (failure)
			err = failure;
		else if (whole || turn)
			err = collect(listing, &dump, whole ? NULL : &previous);
		again = !failure && err == -EAGAIN;
		/* Alternate between new and used sockets, so that the seams move. */
		if (again && !dump.new_socket)
			netlink_close(socket);
		free_dump(&previous);
		previous = dump;
	}
	listing->interruptions = interruptions;
	free_dump(&previous);
	return err;
}
