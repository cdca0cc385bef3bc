# The manual pages.

MAN_PAGES := $(patsubst %.scd,$(BUILD)/%,$(wildcard man/*.scd))

all: $(MAN_PAGES)

$(BUILD)/man/%: man/%.scd
	@mkdir -p $(@D)
	scdoc <$< >$@
