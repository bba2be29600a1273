/* SPDX-License-Identifier: BSD-2-Clause */
/* Tests that a host file gives all of its hosts, however it is laid out. */
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "unit.h"
#include "util/buffer.h"
#include "util/hostlist.h"

const char unit_name[] = "hostlist";

static struct error error;

static int read_text(hostlist *names, const char *text)
{
	const int fd = memfd_create("hosts", MFD_CLOEXEC);
	char path[64];

	ck_assert_int_eq(write(fd, text, strlen(text)), strlen(text));
	snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);

	const int err = hostlist_read_file(names, path, &error);

	close(fd);
	return err;
}

START_TEST(no_host_is_lost)
{
	static const char *const files[] = {
		"n1 n2\tn3",
		"n1\rn2\rn3\r",
		"# the nodes\rn1 # n9\r\n\r\nn2\nn3",
		"n1:4,me@n2:4, n3,",
		"n1;me@n2;n3",
		"n1 slots=8 n2 slots = 8 max_slots= 9\nn3 binding=user:0,1",
		"n1 4 n2 4 n3 4",
		"n[1,2]:4 n3",
	};

	for (size_t i = 0; i < ARRAY_SIZE(files); i++) {
		struct buffer all = { 0 };
		hostlist names = { 0 };

		ck_assert_int_eq(read_text(&names, files[i]), 0);
		ARRAY_FOR_EACH(name, names)
			buffer_add_text(buffer_next_item(&all, " "), *name);
		ck_assert_str_eq(buffer_text(&all), "n1 n2 n3");
		buffer_free(&all);
		hostlist_free(&names);
	}
}
END_TEST

START_TEST(an_error_has_its_line)
{
	hostlist names = { 0 };

	ck_assert_int_eq(read_text(&names, "n1\r\nn2\rn3 n[4-\n"), -EINVAL);
	ck_assert_ptr_nonnull(strstr(error.text, ":3: "));
	hostlist_free(&names);
}
END_TEST

void unit_add_tests(TCase *tests)
{
	tcase_add_test(tests, no_host_is_lost);
	tcase_add_test(tests, an_error_has_its_line);
}
