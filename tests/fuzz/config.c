/* SPDX-License-Identifier: BSD-2-Clause */
/* Fuzzes rdma-mapd.conf. A refusal must name the file and leave the configuration empty. */
#include "config/config.h"

#include "harness.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct config config = { 0 };
	struct buffer text = { 0 };
	struct error error = { "" };

	buffer_add(&text, data, size);
	if (config_parse(&config, "fuzz", &text, &error))
		assert(strncmp(error.text, "fuzz", 4) == 0 && !config.excluded_devices.length &&
		       !config.excluded_netdevs.length);
	else
		assert(!config_excludes_port(&config, "mlx5_0", 1) ||
		       config.excluded_devices.length);
	config_free(&config);
	buffer_free(&text);
	return 0;
}
