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

/* Ends with a field that has no name. */
extern const struct field fields[];

#define FIELD_TEXT_SIZE 64

/* NULL if there is none. */
const struct field *field_find(const char *name);

/* The value, not escaped; empty if it does not apply. It may be stored in @room. */
const char *field_text(const struct field *field, const struct rdmamap_answer *answer,
		       char room[FIELD_TEXT_SIZE]);
#define FIELD_TEXT_OF(field, answer) field_text(field, answer, (char[FIELD_TEXT_SIZE]){ 0 })

bool field_differs(const struct field *field, const struct rdmamap_answer *a,
		   const struct rdmamap_answer *b);

/* Every field, as members of the object that is open. */
void fields_write_json(struct json_writer *json, const struct rdmamap_answer *answer);
/* The same as an object of its own, or null. */
void answer_write_json(struct json_writer *json, const char *key,
		       const struct rdmamap_answer *answer);
/* The members that a route adds to an answer. */
void hop_write_json(struct json_writer *json, const struct rdmamap_hop *hop);
/* The members "reason" and "message", unless @why is empty. */
void why_write_json(struct json_writer *json, const struct rdmamap_why *why);

#endif
