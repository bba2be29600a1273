# rdma-listend.

all: $(BUILD)/rdma-listend

$(BUILD)/rdma-listend: $(call objects,listend) $(COMMON)
	$(call link_program,$(LIBS))
