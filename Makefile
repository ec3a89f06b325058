EXTENSION = seqlocal
MODULE_big = seqlocal
DATA = $(filter-out $(DATA_built),$(notdir $(wildcard $(source)/seqlocal--*.sql)))
DATA_built = seqlocal--$(version).sql
HEADERS = src/sequenceam.h
PGFILEDESC = "seqlocal - sequence access methods"

source := $(patsubst %/,%,$(dir $(firstword $(MAKEFILE_LIST))))
names = $(sort $(basename $(notdir $(wildcard $(source)/$(1)))))
in_src = $(sort $(wildcard $(addprefix $(source)/src/,$(1) */$(1) */*/$(1) */*/*/$(1))))
version := $(shell sed -n "s/^default_version = '\(.*\)'/\1/p" \
	$(source)/seqlocal.control)

# The parts of the install script, in the order in which they run.  Routing
# starts once a handler exists, so the functions that it needs come before those.
SQL = $(addprefix core/,schemas routing/targets dispatch/registry dispatch/info \
		dispatch/reserve page/stats ddl/alter ddl/label columns/printing \
		columns/narrowings) \
	$(addprefix features/,ordered/method blocks/method snowflake/method \
		gapless/method gapless/next_in gapless/numbering gapless/audit \
		high_water/mark) \
	$(addprefix features/repair/,advance inspect range text_search uses \
		catch_up health follow/statements) \
	$(addprefix features/widen/,properties definitions functions widen \
		concurrent/concurrently) \
	status core/privileges

# What a new backend runs for its first INSERT is linked first, beside the hot
# functions.  Each further stretch of the library would cost it a page fault.
sources := $(patsubst $(source)/%,%,$(call in_src,*.c))
early := $(addprefix src/,hooks.c lib/shmem.c core/dispatch/% core/page/% \
	features/ordered/% features/blocks/% features/snowflake/%)
OBJS = $(patsubst %.c,%.o,$(filter $(early),$(sources)) \
	$(filter-out $(early),$(sources)))
PG_CPPFLAGS = -I$(source)/src

# Every test file sets up and removes what it needs, so any one can run alone.
REGRESS = $(call names,sql/*.sql)
ISOLATION = $(call names,specs/*.spec)

PG_CONFIG ?= pg_config
export PG_CONFIG

# These targets install the server's development files themselves, so they
# must not need PGXS.
STANDALONE = test demo bench torture sanitize lint dist deb

ifneq ($(filter-out $(STANDALONE),$(or $(MAKECMDGOALS),all)),)
# The JIT cannot inline functions that keep static state, so bitcode is of no
# use.
override with_llvm = no
PGXS := $(shell $(PG_CONFIG) --pgxs)
include $(PGXS)

# Calls go straight to their target, within the library and to the server.  That
# saves each statement a few hundred instructions, and a page of stubs.
ifeq ($(PORTNAME),linux)
override CFLAGS += -fno-plt -fno-semantic-interposition
SHLIB_LINK += -Wl,-Bsymbolic
endif

$(OBJS): $(call in_src,*.h)

# On an unsupported server, the first error is then the one in compat.h.
$(filter-out src/seqlocal.o,$(OBJS)): | src/seqlocal.o

$(DATA_built): $(SQL:%=$(source)/src/%.sql) $(source)/Makefile
	{ printf '%s\n' '-- Assembled by make from the SQL files under src/' \
		'\echo Use "CREATE EXTENSION seqlocal" to load this file. \quit'; \
	  for part in $(filter %.sql,$^); do echo; cat "$$part"; done; } >$@
endif

.PHONY: $(STANDALONE)

scripts = $(source)/scripts
with_npm = SEQLOCAL_NODE_MODULES=$$($(scripts)/npm-env)

test:
	@$(scripts)/install-packages test
	@$(with_npm) $(scripts)/sandbox scripts/run-suites $(SUITES)

sanitize:
	@$(scripts)/install-packages test
	@$(with_npm) $(scripts)/sanitize scripts/run-suites $(SUITES)

demo:
	@$(scripts)/install-packages build
	@$(scripts)/demo

bench:
	@$(scripts)/install-packages bench
	@$(source)/bench/run

torture:
	@$(scripts)/install-packages torture
	@$(source)/test/torture/run
	@$(source)/test/torture/widen

lint:
	@$(scripts)/install-packages build lint
	@$(scripts)/lint

dist:
	@$(scripts)/make-dist

deb:
	@$(scripts)/install-packages package
	@$(scripts)/make-deb
