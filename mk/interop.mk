# Third-party programs judge us in the lab. docs/testing.md describes the suite.

.PHONY: interop

interop:
	@scripts/need-packages build lab
	+$(Q)$(SUBMAKE) -s all
	+$(Q)$(SUBMAKE) -s image
	$(Q)tests/interop/run $(INTEROP)
