/* SPDX-License-Identifier: BSD-2-Clause */
/* The members of a recording, as tables that both the reader and the writer follow. */
#ifndef HOST_SCHEMA_H
#define HOST_SCHEMA_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define SCHEMA_FORMAT "rdma-mapd-host"
#define SCHEMA_VERSION 1

enum schema_type {
	SCHEMA_NUMBER, /* int32_t */
	SCHEMA_CHOICE, /* int32_t, written as its name */
	SCHEMA_FLAG,
	SCHEMA_TEXT,
	SCHEMA_IP,
	SCHEMA_MAC,
	SCHEMA_GID,
	SCHEMA_LIST, /* an ARRAY() of structs */
};

/* A table ends with a member that has no key. A member at its default is left out of the file. */
struct schema_member {
	const char *key;
	const char *(*name_of)(int32_t choice);
	const struct schema_member *item; /* of a list */
	size_t offset;
	size_t size; /* of a text, or of a list's item */
	enum schema_type type;
	int32_t fallback; /* the default of a number, a choice or a flag */
	int32_t min;
	int32_t max;
	bool required;
};

/* The layout of every ARRAY(). */
struct schema_list {
	void *items;
	size_t count;
	size_t capacity;
};

extern const struct schema_member schema_host[];

#endif
