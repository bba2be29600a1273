/* SPDX-License-Identifier: BSD-2-Clause */
#include <stdlib.h>

#include "unit.h"

int main(void)
{
	Suite *suite = suite_create(unit_name);
	TCase *tests = tcase_create(unit_name);

	tcase_set_timeout(tests, 60);
	unit_add_tests(tests);
	suite_add_tcase(suite, tests);

	SRunner *runner = srunner_create(suite);

	srunner_run_all(runner, CK_ENV);

	const int passed = srunner_ntests_run(runner) > 0 && srunner_ntests_failed(runner) == 0;

	srunner_free(runner);
	return passed ? EXIT_SUCCESS : EXIT_FAILURE;
}
