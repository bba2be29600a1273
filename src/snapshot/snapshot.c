/* SPDX-License-Identifier: BSD-2-Clause */
/* Builds a snapshot from ranked rows, and reads and checks one that another process wrote. */
#include "snapshot/snapshot.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "snapshot/hash.h"

#define HUGE_PAGE (2 << 20)

/* Reading and checking. */

uint64_t snapshot_header_check(const struct snapshot_header *header)
{
	const size_t start = offsetof(struct snapshot_header, flags);

	return hash_bytes((const char *)header + start, sizeof(*header) - start);
}

static bool layout_is_sound(const struct snapshot_header *header)
{
	const uint64_t rows_size = (uint64_t)header->row_count * sizeof(struct snapshot_row);
	const uint64_t tables_size =
		(uint64_t)SNAPSHOT_KEY_COUNT * header->bucket_count * sizeof(uint32_t);

	return header->bucket_count && !(header->bucket_count & (header->bucket_count - 1)) &&
	       sizeof(*header) + rows_size + tables_size == header->map_size;
}

static const char *find_damage(const struct snapshot *snapshot)
{
	const struct snapshot_header *header = snapshot->header;

	if (snapshot->size >= sizeof(header->magic) &&
	    memcmp(header->magic, SNAPSHOT_MAGIC, sizeof(header->magic)) != 0)
		return "it does not begin like one of this release";
	if (snapshot->size < sizeof(*header) || snapshot->size < header->map_size)
		return "it is cut short";
	if (!layout_is_sound(header) || header->header_check != snapshot_header_check(header))
		return "its header is damaged";
	if (header->digest != hash_bytes(header + 1, header->map_size - sizeof(*header)))
		return "its checksum is wrong";
	if (snapshot->size > header->map_size &&
	    (snapshot->size - header->map_size != header->host_size ||
	     header->host_digest != hash_bytes(snapshot_host_text(snapshot), header->host_size)))
		return "its description of the host is damaged";
	return NULL;
}

/* With small pages, TLB misses are half the cost of a lookup in a large map. */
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

int snapshot_adopt(struct snapshot *snapshot, void *image, size_t size, struct error *error)
{
	*snapshot = (struct snapshot){ image, size };

	const char *damage = find_damage(snapshot);

	for (uint32_t row = 0; !damage && row < snapshot->header->row_count; row++)
		if (!answer_is_sound(&snapshot_row(snapshot, row)->answer))
			damage = "an answer is malformed";
	if (!damage)
		return 0;
	snapshot_free(snapshot);
	return error_set(error, -EBADMSG, "not a valid snapshot: %s", damage);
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

	if (!with_host && header.map_size >= sizeof(header) && header.map_size < size)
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

/* Building. */

static struct lookup_key lookup_key_of_answer(const struct rdmamap_answer *answer,
					      enum snapshot_key key)
{
	switch (key) {
	case SNAPSHOT_KEY_ADDRESS:
		return (struct lookup_key){ answer->address_bytes, answer->family > 0 ? 16 : 0 };
	case SNAPSHOT_KEY_GID:
		return (struct lookup_key){ answer->gid_bytes, answer->gid[0] ? GID_BYTES : 0 };
	case SNAPSHOT_KEY_LABEL:
		return lookup_key_of_text(answer->label);
	case SNAPSHOT_KEY_NETDEV:
		return lookup_key_of_text(answer->netdev);
	case SNAPSHOT_KEY_MAC:
		return (struct lookup_key){ answer->mac_bytes, answer->mac_len };
	default:
		return lookup_key_of_text(answer->device);
	}
}

static struct snapshot_row *writable_rows(struct snapshot *snapshot)
{
	return (struct snapshot_row *)(snapshot->header + 1);
}

/* Puts @row at the head of its chain, so the rows must be added worst first. */
static void add_to_chain(struct snapshot *snapshot, uint32_t row, enum snapshot_key key)
{
	struct snapshot_row *entry = &writable_rows(snapshot)[row];
	const struct lookup_key value = lookup_key_of_answer(&entry->answer, key);

	entry->next[key] = SNAPSHOT_NO_ROW;
	if (!value.length)
		return;

	uint32_t *bucket = lookup_bucket(snapshot, key, value);

	entry->next[key] = *bucket;
	*bucket = row;
}

static int add_rows(struct snapshot *snapshot, const struct snapshot_contents *contents)
{
	uint32_t *placed_at = calloc(contents->count + 1, sizeof(*placed_at));

	if (!placed_at)
		return -ENOMEM;
	for (uint32_t row = contents->count; row-- > 0;) {
		writable_rows(snapshot)[row] = contents->rows[contents->order[row]];
		placed_at[contents->order[row]] = row;
		for (enum snapshot_key key = SNAPSHOT_KEY_GID; key < SNAPSHOT_KEY_COUNT; key++)
			add_to_chain(snapshot, row, key);
	}
	for (uint32_t i = contents->count; i-- > 0;)
		add_to_chain(snapshot, placed_at[contents->address_order[i]], SNAPSHOT_KEY_ADDRESS);
	free(placed_at);
	return 0;
}

static int allocate(struct snapshot *snapshot, uint32_t count, size_t host_size)
{
	size_t buckets = 16;

	while (buckets < 2 * (size_t)count)
		buckets *= 2;

	const size_t rows_end =
		sizeof(struct snapshot_header) + count * sizeof(struct snapshot_row);
	const size_t map_size = rows_end + SNAPSHOT_KEY_COUNT * buckets * sizeof(uint32_t);

	if (map_size + host_size > SNAPSHOT_MAX_SIZE)
		return -EFBIG;
	snapshot->size = map_size + host_size;
	snapshot->header = malloc(snapshot->size);
	if (!snapshot->header)
		return -ENOMEM;
	*snapshot->header = (struct snapshot_header){
		.row_count = count,
		.bucket_count = (uint32_t)buckets,
		.map_size = (uint32_t)map_size,
		.host_size = (uint32_t)host_size,
	};
	memcpy(snapshot->header->magic, SNAPSHOT_MAGIC, sizeof(snapshot->header->magic));
	memset((char *)snapshot->header + rows_end, 0xff, map_size - rows_end);
	return 0;
}

int snapshot_write(struct snapshot *snapshot, const struct snapshot_contents *contents)
{
	int err = allocate(snapshot, contents->count, contents->host->length);

	if (err)
		return err;
	err = add_rows(snapshot, contents);
	if (err) {
		snapshot_free(snapshot);
		return err;
	}

	struct snapshot_header *header = snapshot->header;

	memcpy((char *)header + header->map_size, buffer_text(contents->host), header->host_size);
	header->digest = hash_bytes(header + 1, header->map_size - sizeof(*header));
	header->host_digest = hash_bytes(buffer_text(contents->host), header->host_size);
	snapshot_seal(snapshot);
	return 0;
}

void snapshot_seal(struct snapshot *snapshot)
{
	snapshot->header->header_check = snapshot_header_check(snapshot->header);
}
