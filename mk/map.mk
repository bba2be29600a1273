# rdma-mapd, rdma-mapctl, librdmamap and its plug-in.

all: $(BUILD)/rdma-mapd $(BUILD)/rdma-mapctl $(BUILD)/librdmamap.so $(BUILD)/rdmamap/scan.so

$(BUILD)/rdma-mapd: $(call objects,mapd) $(COMMON)
	$(call link_program,$(LIBS))

$(BUILD)/rdma-mapctl: $(call objects,ctl $(ENGINES) ulp) $(COMMON)
	$(call link_program,$(LIBS))

$(BUILD)/librdmamap.so.1: $(call objects,lib) $(COMMON) src/lib/librdmamap.map
	$(call link_library,$(LIBC))

# librdmamap stays under 96 KiB. These parts of it read or write words, and are on no fast path.
WORDY := query/run query/selector query/target snapshot/reason util/pattern lib/rails lib/watch
$(WORDY:%=$(BUILD)/obj/src/%.o): COMPILE += -Os

$(BUILD)/rdmamap/scan.so: $(call objects,plugin) $(COMMON) src/plugin/scan.map
	$(call link_library,$(LIBS))

$(BUILD)/lib%.so: $(BUILD)/lib%.so.1
	$(Q)ln -sf $(<F) $@
