# rdma-listend. It shares the planner and the worker protocol with librdmamap-ulp, which does not
# export them.

all: $(BUILD)/rdma-listend

$(BUILD)/rdma-listend: $(call objects,listend ulp) $(COMMON)
	$(call link_program,$(LIBS))
