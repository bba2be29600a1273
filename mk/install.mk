# Installation. scripts/install has the list of files.

.PHONY: install uninstall

UNITDIR ?= $(PREFIX)/lib/systemd/system

install: all
install uninstall:
	$(Q)BUILD='$(BUILD)' DESTDIR='$(DESTDIR)' PREFIX='$(PREFIX)' LIBDIR='$(LIBDIR)' \
		UNITDIR='$(UNITDIR)' VERSION='$(VERSION)' scripts/install $@
