/* SPDX-License-Identifier: BSD-2-Clause */
/* Fuzzes Varlink requests. Each must get at most one reply, which must be a JSON object. */
#include "harness.h"
#include "mapd/daemon.h"
#include "mapd/varlink.h"
#include "util/clock.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static struct status_page page;
	static struct daemon daemon = { .publisher.page = &page };
	static struct varlink varlink;
	struct varlink_session session = { 0 };
	struct buffer out = { 0 };
	char *request = strndup((const char *)data, size);

	daemon.map = *sample_map();
	daemon.current_at = clock_coarse();
	if (!request || (!varlink.reader && varlink_open(&varlink, &daemon)))
		abort();
	varlink_call(&varlink, &session, request, strlen(request), &out);
	if (out.length) {
		assert(strlen(out.data) == out.length - 1);
		require_json(out.data, out.length - 1);
	}
	buffer_free(&out);
	free(request);
	return 0;
}
