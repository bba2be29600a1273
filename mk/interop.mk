# Third-party programs judge us in the lab. docs/interop.md describes the suite.

.PHONY: interop

interop:
	@scripts/need-packages build lab
	@tests/interop/install
	+$(Q)$(SUBMAKE) -s all
	$(Q)LAB_TIMEOUT=$${LAB_TIMEOUT:-2400} tests/lab/labvm run env RDMAMAP_TEST_NO_SKIPS=1 \
		RDMAMAP_TEST_BUILD="$$RDMAMAP_TEST_BUILD" \
		RDMAMAP_TEST_INTEROP="$$(tests/interop/install --where)" tests/run interop $(INTEROP:%=-k %)
