-- Who may use the new objects, spelled out so that default privileges make no
-- difference.  Every function runs with its caller's privileges.

GRANT USAGE ON SCHEMA seqlocal_internal TO PUBLIC;
GRANT EXECUTE ON FUNCTION
    seqlocal_internal.sequences_of,
    seqlocal_internal.column_kind,
    seqlocal_internal.may_read,
    seqlocal_internal.has_index,
    seqlocal_internal.column_obstacle,
    seqlocal_internal.columns_to_read,
    seqlocal_internal.read_furthest,
    seqlocal_internal.furthest_value,
    seqlocal_internal.snapshot_is_fixed,
    seqlocal_internal.relations_named,
    seqlocal_internal.sequences_in_text,
    seqlocal_internal.default_texts,
    seqlocal_internal.late_bound_defaults,
    seqlocal_internal.catch_up_target,
    seqlocal_internal.next_in_line,
    seqlocal_internal.next_to_issue,
    seqlocal_internal.needs_long_scan,
    seqlocal_internal.reason_to_skip,
    seqlocal_internal.check_columns,
    seqlocal_internal.widening_commands,
    seqlocal_internal.percent_behind,
    seqlocal_internal.ranges_of,
    seqlocal_internal.check_range,
    seqlocal_internal.switch_command,
    seqlocal_internal.check_node,
    seqlocal_internal.check_cache,
    seqlocal_internal.check_dumped,
    seqlocal_internal.check_sequence,
    seqlocal_internal.printed_definition,
    seqlocal_internal.texts_to_search,
    seqlocal_internal.order_uses,
    seqlocal_internal.check_texts,
    seqlocal_internal.check_indirect
    TO PUBLIC;
