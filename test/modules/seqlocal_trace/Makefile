MODULES = seqlocal_trace
EXTENSION = seqlocal_trace
DATA = seqlocal_trace--1.0.sql
REGRESS = trace validate traits versions

PG_CONFIG ?= pg_config
override with_llvm = no
PGXS := $(shell $(PG_CONFIG) --pgxs)
include $(PGXS)
