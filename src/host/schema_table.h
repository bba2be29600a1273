/* SPDX-License-Identifier: BSD-2-Clause */
/* Shorthand for the rows of a table of members. */
#ifndef HOST_SCHEMA_TABLE_H
#define HOST_SCHEMA_TABLE_H

/* Each table defines OWNER as its struct. A key is the name of its member. */
#define AT(member, kind) .key = #member, .offset = offsetof(OWNER, member), .type = (kind)
#define MEMBER_SIZE(member) sizeof(((OWNER *)0)->member)

#define NUMBER(member, low, high) AT(member, SCHEMA_NUMBER), .min = (low), .max = (high)
#define UNKNOWN_OR(member, high) NUMBER(member, -1, high), .fallback = -1
#define IFINDEX(member) NUMBER(member, 0, INT32_MAX)
#define CHOICE(member, names, high) AT(member, SCHEMA_CHOICE), .name_of = (names), .max = (high)
#define FLAG(member) AT(member, SCHEMA_FLAG)
#define TEXT(member) AT(member, SCHEMA_TEXT), .size = MEMBER_SIZE(member)
#define LIST(member, table) \
	AT(member, SCHEMA_LIST), .size = sizeof(((OWNER *)0)->member.items[0]), .item = (table)

#endif
