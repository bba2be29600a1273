/* SPDX-License-Identifier: BSD-2-Clause */
/* Builds a snapshot from ranked rows, and reads and checks one that another process wrote. */
#include "snapshot/snapshot.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "util/hash.h"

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
	if (header->map_check != hash_bytes(header + 1, header->map_size - sizeof(*header)))
		return "its checksum is wrong";
	if (snapshot->size > header->map_size &&
	    (snapshot->size - header->map_size != header->host_size ||
	     header->host_check != hash_bytes(snapshot_host_text(snapshot), header->host_size)))
		return "its description of the host is damaged";
	return NULL;
}

int snapshot_adopt(struct snapshot *snapshot, void *image, size_t size, struct error *error)
{
	*snapshot = (struct snapshot){ .header = image, .size = size };

	const char *damage = find_damage(snapshot);

	for (uint32_t row = 0; !damage && row < snapshot->header->row_count; row++)
		if (!answer_is_sound(&snapshot_row(snapshot, row)->answer))
			damage = "an answer is malformed";
	if (!damage)
		return 0;
	snapshot_free(snapshot);
	return error_set(error, -EBADMSG, "not a valid snapshot: %s", damage);
}

static bool is_guarded(const struct status_page *page, const struct stat *file)
{
	for (size_t i = 0; file->st_ino && i < STATUS_GUARDED_FILES; i++)
		if (page->guarded[i] == file->st_ino)
			return true;
	return false;
}

static int map_image(struct snapshot *snapshot, int fd, size_t size, struct error *error)
{
	void *image = mmap(NULL, size, PROT_READ, MAP_SHARED, fd, 0);

	if (image == MAP_FAILED)
		return error_wrap(error, negative_errno(), "cannot map it");
	*snapshot = (struct snapshot){ .header = image, .size = size, .is_mapped = true };
	return 0;
}

static int read_image(struct snapshot *snapshot, int fd, size_t size, bool with_host,
		      struct error *error)
{
	struct snapshot_header header = { 0 };

	if (pread(fd, &header, sizeof(header), 0) < 0)
		return error_wrap(error, negative_errno(), "cannot read it");
	if (!with_host && header.map_size >= sizeof(header) && header.map_size < size)
		size = header.map_size;

	void *image = malloc(size + 1);
	const ssize_t length = image ? pread(fd, image, size, 0) : -1;

	if (length >= 0)
		return snapshot_adopt(snapshot, image, (size_t)length, error);

	const int err = negative_errno();

	free(image);
	return error_wrap(error, err, "cannot read it");
}

int snapshot_load(struct snapshot *snapshot, const char *path, const struct status_page *page,
		  bool with_host, struct error *error)
{
	const int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	struct stat file;
	int err;

	if (fd < 0)
		return error_wrap(error, negative_errno(), "cannot open %s", path);
	if (fstat(fd, &file) < 0)
		err = error_wrap(error, negative_errno(), "cannot read it");
	else if (file.st_size > SNAPSHOT_MAX_SIZE)
		err = error_set(error, -EBADMSG, "not a valid snapshot: it is too large");
	else if (is_guarded(page, &file))
		err = map_image(snapshot, fd, (size_t)file.st_size, error);
	else
		err = read_image(snapshot, fd, (size_t)file.st_size, with_host, error);
	close(fd);
	return err ? error_set(error, err, "%s: %s", path, error->text) : 0;
}

static bool copy_image(struct snapshot *to, const struct snapshot *from)
{
	*to = (struct snapshot){ .header = malloc(from->size), .size = from->size };
	if (to->header)
		memcpy(to->header, from->header, from->size);
	return to->header != NULL;
}

int snapshot_copy(struct snapshot *to, const struct snapshot *from, struct error *error)
{
	bool copied = copy_image(to, from);

	if (copied && from->crowd) {
		to->crowd = calloc(1, sizeof(*to->crowd));
		copied = to->crowd && copy_image(&to->crowd->part, &from->crowd->part);
	}
	if (copied)
		return 0;
	snapshot_free(to);
	return error_set(error, -ENOMEM, "out of memory");
}

static void free_image(const struct snapshot *snapshot)
{
	if (snapshot->is_mapped)
		munmap(snapshot->header, snapshot->size);
	else
		free(snapshot->header);
}

void snapshot_free(struct snapshot *snapshot)
{
	struct crowd *crowd = snapshot->crowd;

	if (crowd && crowd->sharers) {
		crowd->sharers--;
	} else if (crowd) {
		free_image(&crowd->part);
		free(crowd);
	}
	free_image(snapshot);
	*snapshot = (struct snapshot){ 0 };
}

void snapshot_name_crowd(const struct snapshot *snapshot, char name[CROWD_NAME_SIZE])
{
	snprintf(name, CROWD_NAME_SIZE, RUNTIME_CROWD "%016" PRIx64, snapshot->header->crowd_check);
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
	header->map_check = hash_bytes(header + 1, header->map_size - sizeof(*header));
	header->digest = header->map_check;
	header->host_check = hash_bytes(buffer_text(contents->host), header->host_size);
	snapshot_seal(snapshot);
	return 0;
}

void snapshot_add_crowd(struct snapshot *snapshot, struct crowd *crowd)
{
	struct snapshot_header *header = snapshot->header;

	snapshot->crowd = crowd;
	header->crowd_check = crowd->part.header->header_check;
	header->digest = hash_step(header->map_check, crowd->part.header->map_check);
	snapshot_seal(snapshot);
}

void snapshot_seal(struct snapshot *snapshot)
{
	snapshot->header->header_check = snapshot_header_check(snapshot->header);
}
