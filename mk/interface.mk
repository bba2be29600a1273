# "make interface" fails on an incompatible change; "make baseline" makes today's interface the
# one to keep. tests/interface/check says more.

.PHONY: interface baseline

interface: all
	$(Q)tests/interface/check

baseline: all
	$(Q)tests/interface/check --refresh
