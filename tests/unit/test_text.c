/* SPDX-License-Identifier: BSD-2-Clause */
/* Checks the parsing, escaping and formatting of names, addresses and numbers. */
#include <arpa/inet.h>
#include <stdio.h>

#include "scan/vpd.h"
#include "unit.h"
#include "util/json_reader.h"
#include "util/json_writer.h"
#include "util/text.h"

#define ROUNDS 3000
#define NAME_SIZE 16

const char unit_name[] = "text";

static void random_name(char name[NAME_SIZE], uint64_t *random)
{
	static const char awkward[] =
		"\\\\xx41af\"'`$;*~ \n\x1b\x7f\xc3\xa9\xc2\x9b\xed\xa0\x80\xf4\x90\xff";
	const size_t length = 1 + unit_random(random) % (NAME_SIZE - 1);

	for (size_t i = 0; i < length; i++)
		name[i] = awkward[unit_random(random) % (sizeof(awkward) - 1)];
	name[length] = '\0';
}

START_TEST(any_name_comes_back_from_json)
{
	struct json_tokener *reader = json_reader_new();
	uint64_t random = 1;

	for (int32_t round = 0; round < ROUNDS; round++) {
		struct buffer out = { 0 };
		struct json_writer json = { .buffer = &out };
		char name[NAME_SIZE];
		char back[NAME_SIZE];
		struct error error;

		random_name(name, &random);
		json_begin_object(&json, NULL);
		json_add_text(&json, "name", name);
		json_end_object(&json);

		struct json_object *object = json_read_object(reader, out.data, out.length, &error);

		ck_assert(object &&
			  text_unescape(back, sizeof(back),
					json_text_of(json_object_object_get(object, "name"))));
		ck_assert_str_eq(back, name);
		json_object_put(object);
		buffer_free(&out);
	}
	json_tokener_free(reader);
}

START_TEST(json_is_read_strictly_by_every_json_c)
{
	static const char two[] = "{\"a\": \"\xc3\xa9\"}\n{\"a\": \"b\"}";
	static const char *const bad[] = { "{\"a\": \"\xc3\xa9\",} {}",
					   "{\"a\": \"\xc3\xa9\", \"b\": 'c'} {}",
					   "{\"a\": \"\xc3\xa9\" /* b */} {}",
					   "{\"a\": \xc3\xa9} {}", "{\"a\": \"\xc3\xa9\"" };
	struct json_tokener *reader = json_reader_new();
	struct error error;
	size_t offset = 0;

	for (int32_t i = 0; i < 2; i++) {
		struct json_object *object =
			json_read_next(reader, two, strlen(two), &offset, &error);

		ck_assert_pstr_eq(json_text_of(json_object_object_get(object, "a")),
				  i ? "b" : "\xc3\xa9");
		json_object_put(object);
	}
	ck_assert_uint_eq(offset, strlen(two));
	ck_assert(!json_read_object(reader, two, strlen(two), &error));
	for (size_t i = 0; i < ARRAY_SIZE(bad); i++)
		ck_assert_msg(
			!json_read_next(reader, bad[i], strlen(bad[i]), &(size_t){ 0 }, &error),
			"%s", bad[i]);
	json_tokener_free(reader);
}

START_TEST(a_shown_name_cannot_steer_a_terminal)
{
	ck_assert_str_eq(TEXT_SHOWN("r\xc3\xa9seau\\n"), "r\xc3\xa9seau\\n");
	ck_assert_str_eq(TEXT_SHOWN("\x1b[2J\n\xc2\x9b\xff"), "\\x1b[2J\\x0a\\xc2\\x9b\\xff");
	ck_assert_str_eq(TEXT_SHOWN("\\x41"), "\\x5cx41");
}

START_TEST(any_name_is_one_word_of_the_shell)
{
	struct buffer command = { 0 };
	struct buffer expected = { 0 };
	char printed[NAME_SIZE * 500];
	uint64_t random = 2;

	buffer_add_text(&command, "printf '%s|'");
	for (int32_t round = 0; round < 400; round++) {
		char name[NAME_SIZE];

		random_name(name, &random);
		buffer_printf(&command, " %s", TEXT_WORD(name));
		buffer_printf(&expected, "%s|", name);
	}

	FILE *shell = popen(command.data, "r"); /* NOLINT(cert-env33-c): the shell is the judge */

	printed[fread(printed, 1, sizeof(printed) - 1, shell)] = '\0';
	ck_assert(pclose(shell) == 0 && strcmp(printed, expected.data) == 0);
	buffer_free(&command);
	buffer_free(&expected);
}

START_TEST(addresses_are_written_as_inet_ntop_does)
{
	uint64_t random = 3;

	for (int32_t round = 0; round < ROUNDS; round++) {
		const int32_t family = round % 4 ? AF_INET6 : AF_INET;
		char expected[INET6_ADDRSTRLEN];
		uint16_t groups[8];

		for (size_t i = 0; i < ARRAY_SIZE(groups); i++) {
			const uint16_t choices[] = { 0, 0, 0, 0xffff,
						     (uint16_t)unit_random(&random) };

			groups[i] = choices[unit_random(&random) % ARRAY_SIZE(choices)];
		}

		const struct ip_address address = ip_from_bytes(family, groups);

		ck_assert_str_eq(IP_TEXT(&address),
				 inet_ntop(family, groups, expected, sizeof(expected)));
	}
}

START_TEST(macs_in_the_usual_spellings)
{
	static const char *const same[] = { "02:00:0a:bc:de:f1", "02-00-0A-BC-DE-F1",
					    "2:0:a:bc:de:f1", "0200.0abc.def1", "02000ABCDEF1" };
	static const char *const wrong[] = { "",    "02:",   ":02",	 "02::00",
					     "020", "0g:00", "02:00-0a", "002:00" };
	struct mac_address mac;

	for (size_t i = 0; i < ARRAY_SIZE(same); i++) {
		ck_assert_msg(mac_parse(&mac, same[i]), "%s", same[i]);
		ck_assert_str_eq(MAC_TEXT(mac.bytes, mac.length), same[0]);
	}
	for (size_t i = 0; i < ARRAY_SIZE(wrong); i++)
		ck_assert_msg(!mac_parse(&mac, wrong[i]), "%s", wrong[i]);
}

START_TEST(numbers_are_whole_and_in_range)
{
	static const char *const wrong[] = { "",    " 1",  "1 ",
					     "1x",  "0x1", "-1",
					     "101", "1.0", "18446744073709551617" };
	int64_t number = 0;

	ck_assert(text_to_number("010", 0, 100, &number) && number == 10);
	for (size_t i = 0; i < ARRAY_SIZE(wrong); i++)
		ck_assert_msg(!text_to_number(wrong[i], 0, 100, &number), "%s", wrong[i]);
}

START_TEST(a_cards_product_data_names_it)
{
	static const char data[] = "\x82\x08\x00"
				   "A card  "
				   "\x90\x0c\x00"
				   "EC\x02"
				   "A1PN\x04X-1 \x78";
	struct host_device whole = { 0 };
	struct host_device cut = { 0 };

	scan_parse_vpd(&whole, (const uint8_t *)data, sizeof(data) - 1);
	scan_parse_vpd(&cut, (const uint8_t *)data, sizeof(data) - 4);
	ck_assert_str_eq(whole.description, "A card");
	ck_assert_str_eq(whole.part_number, "X-1");
	ck_assert_str_eq(cut.part_number, "");
}

void unit_add_tests(TCase *tests)
{
	tcase_add_test(tests, any_name_comes_back_from_json);
	tcase_add_test(tests, json_is_read_strictly_by_every_json_c);
	tcase_add_test(tests, a_shown_name_cannot_steer_a_terminal);
	tcase_add_test(tests, any_name_is_one_word_of_the_shell);
	tcase_add_test(tests, addresses_are_written_as_inet_ntop_does);
	tcase_add_test(tests, macs_in_the_usual_spellings);
	tcase_add_test(tests, numbers_are_whole_and_in_range);
	tcase_add_test(tests, a_cards_product_data_names_it);
}
