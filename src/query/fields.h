/* SPDX-License-Identifier: BSD-2-Clause */
/* The fields of an answer, under the names that -o, JSON and C share. */
#ifndef QUERY_FIELDS_H
#define QUERY_FIELDS_H

#include "rdmamap.h"
#include "util/json_writer.h"

enum field_type {
	FIELD_TEXT,
	FIELD_NUMBER,
	FIELD_PKEY,
	FIELD_CHOICE,
	FIELD_FLAG,
	FIELD_VLANS,
};

struct field {
	const char *name;
	const char *(*name_of)(int32_t choice);
	size_t offset;
	enum field_type type;
};

/* Every field. The last entry has no name. */
extern const struct field fields[];

#define FIELD_TEXT_SIZE 64

/* Returns NULL if no field has that name. */
const struct field *field_find(const char *name);

/*
 * Returns the field's value, not escaped, or an empty text if it does not apply. The text may be in
 * @room.
 */
const char *field_text(const struct field *field, const struct rdmamap_answer *answer,
		       char room[FIELD_TEXT_SIZE]);
#define FIELD_TEXT_OF(field, answer) field_text(field, answer, (char[FIELD_TEXT_SIZE]){ 0 })

/* The name of the GID type, or of the transport if the answer has no GID type. */
const char *answer_type_name(const struct rdmamap_answer *answer);

bool field_differs(const struct field *field, const struct rdmamap_answer *a,
		   const struct rdmamap_answer *b);

/* Writes every field as a member of the JSON object that is open. */
void fields_write_json(struct json_writer *json, const struct rdmamap_answer *answer);
/* Writes @answer as a JSON object of its own, or null if @answer is NULL. */
void answer_write_json(struct json_writer *json, const char *key,
		       const struct rdmamap_answer *answer);
/* Writes the JSON members that a route adds to an answer. */
void hop_write_json(struct json_writer *json, const struct rdmamap_hop *hop);
/* Writes the JSON members "reason" and "message", unless @why is empty. */
void why_write_json(struct json_writer *json, const struct rdmamap_why *why);

#endif
