-- What each sequence has served; see stats.c

CREATE FUNCTION seqlocal_internal.get_counters(
    OUT sequence regclass, OUT served bigint, OUT refills bigint,
    OUT lost bigint, OUT returned bigint, OUT statements bigint)
RETURNS SETOF record
AS 'MODULE_PATHNAME', 'seqlocal_get_stats' LANGUAGE C;
COMMENT ON FUNCTION seqlocal_internal.get_counters IS
    'the counters behind seqlocal.stats';

-- Users' views may depend on get_stats, so it keeps its columns.
CREATE FUNCTION seqlocal.get_stats(
    OUT sequence regclass, OUT served bigint, OUT refills bigint,
    OUT lost bigint, OUT returned bigint)
RETURNS SETOF record
AS 'MODULE_PATHNAME', 'seqlocal_get_stats' LANGUAGE C;
COMMENT ON FUNCTION seqlocal.get_stats IS
    'get_counters without its last column';

CREATE VIEW seqlocal.stats AS
    SELECT s.seqrelid::regclass AS sequence,
           CASE WHEN v.visible THEN coalesce(n.served, 0) END AS served,
           CASE WHEN v.visible THEN coalesce(n.refills, 0) END AS refills,
           CASE WHEN v.visible THEN coalesce(n.lost, 0) END AS lost,
           CASE WHEN v.visible THEN coalesce(n.returned, 0) END AS returned,
           m.name AS access_method,
           CASE WHEN v.visible THEN coalesce(n.statements, 0) END AS statements
    FROM pg_sequence s
         JOIN pg_class c ON c.oid = s.seqrelid
         JOIN pg_seclabel l
             ON l.objoid = c.oid AND l.classoid = 'pg_class'::regclass
                AND l.provider = 'seqlocal'
         JOIN seqlocal.access_methods m
             ON m.name = l.label AND m.handler IS NOT NULL
         LEFT JOIN (SELECT sequence::oid, sum(served)::bigint,
                           sum(refills)::bigint, sum(lost)::bigint,
                           sum(returned)::bigint, sum(statements)::bigint
                    FROM seqlocal_internal.get_counters() GROUP BY 1)
             AS n (relid, served, refills, lost, returned, statements)
             ON n.relid = s.seqrelid,
         LATERAL (SELECT has_sequence_privilege(s.seqrelid, 'SELECT, USAGE')
                         OR pg_has_role('pg_read_all_stats', 'USAGE'))
             AS v (visible)
    WHERE NOT pg_is_other_temp_schema(c.relnamespace);
COMMENT ON VIEW seqlocal.stats IS
    'activity of all backends on each sequence that has an access method';

CREATE FUNCTION seqlocal.reset_stats() RETURNS void
AS 'MODULE_PATHNAME', 'seqlocal_reset_stats' LANGUAGE C;
COMMENT ON FUNCTION seqlocal.reset_stats IS
    'set seqlocal.stats to zero for this database';
