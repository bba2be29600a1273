/* SPDX-License-Identifier: BSD-2-Clause */
/* Gives a harness the files that are named, so that its corpus is a test under any compiler. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "harness.h"
#include "util/buffer.h"

int main(int argc, char **argv)
{
	for (int i = 1; i < argc; i++) {
		struct buffer file = { 0 };
		const int err = buffer_read_file(&file, argv[i], 1 << 24);
		/* Of the exact size, so that a sanitizer sees a read past its end. */
		uint8_t *input = err ? NULL : malloc(file.length ? file.length : 1);

		if (!input) {
			fprintf(stderr, "%s: %s\n", argv[i], strerror(err ? -err : ENOMEM));
			return EXIT_FAILURE;
		}
		memcpy(input, buffer_text(&file), file.length);
		LLVMFuzzerTestOneInput(input, file.length);
		free(input);
		buffer_free(&file);
	}
	printf("%s: %d inputs\n", program_invocation_short_name, argc - 1);
	return argc > 1 ? EXIT_SUCCESS : EXIT_FAILURE;
}
