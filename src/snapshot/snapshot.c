/* SPDX-License-Identifier: BSD-2-Clause */
#include "snapshot/snapshot.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

#include "snapshot/hash.h"
#include "util/sized.h"

#define HUGE_PAGE (2 << 20)
/* Of the first release: no snapshot has shorter ones. */
#define LEAST_HEADER_SIZE 96
#define ANSWER_OFFSET offsetof(struct snapshot_row, answer)

uint64_t snapshot_header_check(const struct snapshot_header *header)
{
	const size_t start = offsetof(struct snapshot_header, header_size);

	return hash_bytes((const char *)header + start, header->header_size - start);
}

static bool layout_is_sound(const struct snapshot_header *header)
{
	const uint64_t rows_end =
		header->header_size + (uint64_t)header->row_count * header->row_size;
	const uint64_t tables_size =
		(uint64_t)SNAPSHOT_KEY_COUNT * header->bucket_count * sizeof(uint32_t);

	return header->row_size >= ANSWER_OFFSET + ANSWER_LEAST_SIZE &&
	       (header->header_size | header->row_size | header->buckets_offset) % 4 == 0 &&
	       header->bucket_count && !(header->bucket_count & (header->bucket_count - 1)) &&
	       rows_end <= header->buckets_offset &&
	       header->buckets_offset + tables_size <= header->map_size;
}

static const char *find_damage(const struct snapshot *snapshot)
{
	const struct snapshot_header *header = snapshot->header;

	if (snapshot->size >= sizeof(header->magic) &&
	    memcmp(header->magic, SNAPSHOT_MAGIC, sizeof(header->magic)) != 0)
		return "it does not begin like one";
	if (snapshot->size < LEAST_HEADER_SIZE || snapshot->size < header->map_size)
		return "it is cut short";
	if (header->header_size < LEAST_HEADER_SIZE || !layout_is_sound(header) ||
	    header->header_check != snapshot_header_check(header))
		return "its header is damaged";
	if (header->digest != hash_bytes((const char *)header + header->header_size,
					 header->map_size - header->header_size))
		return "its checksum is wrong";
	if (snapshot->size > header->map_size &&
	    (snapshot->size - header->map_size != header->host_size ||
	     header->host_digest != hash_bytes(snapshot_host_text(snapshot), header->host_size)))
		return "its description of the host is damaged";
	return NULL;
}

/* In small pages, misses of the TLB are half the cost of a lookup in a large map. */
static void *allocate_image(size_t size)
{
	if (size < HUGE_PAGE)
		return malloc(size + 1);

	const size_t rounded = (size + HUGE_PAGE - 1) / HUGE_PAGE * HUGE_PAGE;
	void *image = aligned_alloc(HUGE_PAGE, rounded);

	if (image)
		madvise(image, rounded, MADV_HUGEPAGE);
	return image;
}

/* Gives an older release's header and rows today's sizes. The digests stay the writer's. */
static int widen(struct snapshot *snapshot)
{
	const struct snapshot_header *old = snapshot->header;
	const size_t header_size = MAX(old->header_size, sizeof(*old));
	const size_t row_size = MAX(old->row_size, sizeof(struct snapshot_row));
	const size_t rows_end = header_size + old->row_count * row_size;
	const size_t rest = snapshot->size - old->buckets_offset;

	if (header_size == old->header_size && row_size == old->row_size)
		return 0;

	struct snapshot wide = { allocate_image(rows_end + rest), rows_end + rest };

	if (!wide.header)
		return -ENOMEM;
	sized_write(wide.header, header_size, old, old->header_size);
	wide.header->header_size = (uint32_t)header_size;
	wide.header->row_size = (uint32_t)row_size;
	wide.header->buckets_offset = (uint32_t)rows_end;
	wide.header->map_size = (uint32_t)rows_end + old->map_size - old->buckets_offset;
	for (uint32_t i = 0; i < old->row_count; i++) {
		struct snapshot_row *row = (struct snapshot_row *)snapshot_row(&wide, i);

		memcpy(row, snapshot_row(snapshot, i), old->row_size);
		answer_widen(&row->answer, old->row_size - ANSWER_OFFSET);
	}
	memcpy(snapshot_buckets(&wide, 0), snapshot_buckets(snapshot, 0), rest);
	snapshot_free(snapshot);
	*snapshot = wide;
	return 0;
}

int snapshot_adopt(struct snapshot *snapshot, void *image, size_t size, struct error *error)
{
	*snapshot = (struct snapshot){ image, size };

	const char *damage = find_damage(snapshot);
	const int err = damage ? 0 : widen(snapshot);

	for (uint32_t row = 0; !damage && !err && row < snapshot->header->row_count; row++)
		if (!answer_is_sound(&snapshot_row(snapshot, row)->answer))
			damage = "an answer is malformed";
	if (!damage && !err)
		return 0;
	snapshot_free(snapshot);
	return err ? error_set(error, err, "out of memory")
		   : error_set(error, -EBADMSG, "not a valid snapshot: %s", damage);
}

static int read_image(struct snapshot *snapshot, int fd, bool with_host, struct error *error)
{
	struct snapshot_header header = { 0 };
	struct stat file;

	if (fstat(fd, &file) < 0 || pread(fd, &header, sizeof(header), 0) < 0)
		return error_wrap(error, negative_errno(), "cannot read it");
	if (file.st_size > SNAPSHOT_MAX_SIZE)
		return error_set(error, -EBADMSG, "not a valid snapshot: it is too large");

	size_t size = (size_t)file.st_size;

	if (!with_host && header.map_size >= LEAST_HEADER_SIZE && header.map_size < size)
		size = header.map_size;

	void *image = allocate_image(size);
	const ssize_t length = image ? pread(fd, image, size, 0) : -1;

	if (length >= 0)
		return snapshot_adopt(snapshot, image, (size_t)length, error);

	const int err = negative_errno();

	free(image);
	return error_wrap(error, err, "cannot read it");
}

int snapshot_read(struct snapshot *snapshot, const char *path, bool with_host, struct error *error)
{
	const int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);

	if (fd < 0)
		return error_wrap(error, negative_errno(), "cannot open %s", path);

	const int err = read_image(snapshot, fd, with_host, error);

	close(fd);
	return err ? error_set(error, err, "%s: %s", path, error->text) : 0;
}

int snapshot_copy(struct snapshot *to, const struct snapshot *from, struct error *error)
{
	*to = (struct snapshot){ allocate_image(from->size), from->size };
	if (!to->header)
		return error_set(error, -ENOMEM, "out of memory");
	memcpy(to->header, from->header, from->size);
	return 0;
}

void snapshot_free(struct snapshot *snapshot)
{
	free(snapshot->header);
	*snapshot = (struct snapshot){ 0 };
}

const char *snapshot_host_text(const struct snapshot *snapshot)
{
	if (snapshot->size <= snapshot->header->map_size)
		return NULL;
	return (const char *)snapshot->header + snapshot->header->map_size;
}
