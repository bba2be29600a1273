# Installation. scripts/install has the list of files. SETUP=no copies them and does no more.

.PHONY: install uninstall

UNITDIR ?= $(PREFIX)/lib/systemd/system

install: all
install uninstall:
	$(Q)BUILD='$(BUILD)' DESTDIR='$(DESTDIR)' PREFIX='$(PREFIX)' LIBDIR='$(LIBDIR)' \
		UNITDIR='$(UNITDIR)' SETUP='$(SETUP)' VERSION='$(VERSION)' scripts/install $@
