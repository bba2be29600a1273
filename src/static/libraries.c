/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Keeps the libraries in the static rdma-mapctl from loading modules. The system that it runs on
 * may have no modules, or modules for another glibc, which would crash it.
 */
#define RDMA_STATIC_PROVIDERS all

#include <infiniband/verbs.h>
#include <nss.h>

#include "util/linkage.h"

const char linkage_licences[] =
	"Statically linked with glibc and libnl (LGPL-2.1), rdma-core (BSD and MIT licences),\n"
	"json-c (MIT), inih (BSD-3-Clause) and libgcc (GPL-3.0 with the runtime exception).";

__attribute__((constructor)) static void use_what_is_linked_in(void)
{
	ibv_static_providers(NULL, &verbs_provider_all, NULL);
	__nss_configure_lookup("hosts", "files dns");
}
