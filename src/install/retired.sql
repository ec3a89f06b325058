-- What earlier versions kept beside the public names
--
-- get_stats stays where it is.  Dumps of version 1.0 may hold views on it.

DROP FUNCTION
    seqlocal.routed_currval(regclass),
    seqlocal.routed_lastval(),
    seqlocal.advance_all(regclass[], bigint[]),
    seqlocal.sequences_of(regnamespace),
    seqlocal.column_kind(regclass, name),
    seqlocal.may_read(regclass, name),
    seqlocal.has_index(regclass, name, boolean),
    seqlocal.column_obstacle(regclass, name, text),
    seqlocal.columns_to_read(regclass),
    seqlocal.read_furthest(regclass, name, bigint, bigint, bigint),
    seqlocal.furthest_value(regclass, name, bigint, bigint, bigint),
    seqlocal.snapshot_is_fixed(),
    seqlocal.relations_named(name, name, oid, "char"[]),
    seqlocal.sequences_in_text(text, oid),
    seqlocal.default_texts(),
    seqlocal.late_bound_defaults(regnamespace),
    seqlocal.catch_up_target(regclass),
    seqlocal.next_in_line(regclass),
    seqlocal.next_to_issue(regclass, name),
    seqlocal.needs_long_scan(regclass, name),
    seqlocal.reason_to_skip(regclass, regclass, name, regclass[], boolean),
    seqlocal.check_columns(regclass, name, boolean),
    seqlocal.widening_commands(regclass, name),
    seqlocal.percent_behind(numeric, numeric, numeric),
    seqlocal.ranges_of(regclass),
    seqlocal.check_range(regclass),
    seqlocal.switch_command(regclass, name),
    seqlocal.check_node(regclass),
    seqlocal.check_cache(regclass, name),
    seqlocal.check_dumped(regclass, name),
    seqlocal.check_sequence(regclass, name, boolean),
    seqlocal.printed_definition(regclass, oid),
    seqlocal.texts_to_search(),
    seqlocal.order_uses(text),
    seqlocal.check_texts(regclass[]),
    seqlocal.check_indirect();

ALTER FUNCTION seqlocal.sequence_columns(regclass)
    SET SCHEMA seqlocal_internal;
ALTER FUNCTION seqlocal.sequence_position(regclass)
    SET SCHEMA seqlocal_internal;
ALTER FUNCTION seqlocal.get_counters()
    SET SCHEMA seqlocal_internal;
ALTER FUNCTION seqlocal.load_before_drop()
    SET SCHEMA seqlocal_internal;
ALTER FUNCTION seqlocal.sequence_am_handler_in(cstring)
    SET SCHEMA seqlocal_internal;
ALTER FUNCTION seqlocal.sequence_am_handler_out(seqlocal.sequence_am_handler)
    SET SCHEMA seqlocal_internal;
ALTER FUNCTION seqlocal.routed_nextval(regclass)
    SET SCHEMA seqlocal_internal;
ALTER FUNCTION seqlocal.routed_setval(regclass, bigint)
    SET SCHEMA seqlocal_internal;
ALTER FUNCTION seqlocal.routed_setval(regclass, bigint, boolean)
    SET SCHEMA seqlocal_internal;
ALTER FUNCTION seqlocal.routed_identity2(regclass, internal)
    SET SCHEMA seqlocal_internal;
ALTER FUNCTION seqlocal.routed_identity4(regclass, internal)
    SET SCHEMA seqlocal_internal;
ALTER FUNCTION seqlocal.routed_identity8(regclass, internal)
    SET SCHEMA seqlocal_internal;
ALTER FUNCTION seqlocal.routed_argument(integer, anyelement)
    SET SCHEMA seqlocal_internal;
