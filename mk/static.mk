# "make static": rdma-mapctl as one file that needs nothing, and the licences of what is in it.

.PHONY: static

STATIC_LIBS = $(shell $(PKG_CONFIG) --static --libs libnl-route-3.0 librdmacm libibverbs json-c inih)

# libibverbs 1.14.44.0 is that of rdma-core 44.
RDMA_CORE_RELEASE = $(word 3,$(subst ., ,$(shell $(PKG_CONFIG) --modversion libibverbs)))
$(BUILD)/obj/src/static/providers.o $(BUILD)/tidy/src/static/providers.ok: \
	private INCLUDES += -DRDMA_CORE_RELEASE=$(RDMA_CORE_RELEASE)

static: $(BUILD)/static/rdma-mapctl $(BUILD)/static/LICENSES

# glibc warns of every function that might load a module, so the linker is heard only if it fails.
$(BUILD)/static/rdma-mapctl: $(call objects,ctl $(ENGINES) ulp static) $(COMMON)
	$(call link_program,-static-pie -s \
		-Xlinker -Map=$(BUILD)/obj/static.map -Xlinker --start-group $(STATIC_LIBS) -lm -pthread \
		-Xlinker --end-group >$(BUILD)/obj/static.log 2>&1 || { cat $(BUILD)/obj/static.log; \
		echo 'This needs static libraries. Debian has them: build it there.'; false; } >&2)

$(BUILD)/static/LICENSES: $(BUILD)/static/rdma-mapctl LICENSE scripts/list-licences
	$(call say,GEN)
	$(Q)scripts/list-licences $$(sed -n 's|^\(/.*/lib[^/]*\.a\)(.*|\1|p' $(BUILD)/obj/static.map | sort -u) >$@
