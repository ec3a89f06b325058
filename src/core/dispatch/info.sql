-- Every sequence, its method and its position; see info.c

CREATE FUNCTION seqlocal_internal.sequence_position(
    sequence regclass, OUT last_value bigint, OUT is_called boolean)
AS 'MODULE_PATHNAME', 'seqlocal_sequence_position' LANGUAGE C STRICT;
COMMENT ON FUNCTION seqlocal_internal.sequence_position IS
    'the position of a sequence, if this role may see it';

CREATE VIEW seqlocal.sequences AS
    SELECT s.seqrelid::regclass AS sequence,
           coalesce(m.name, 'builtin') AS access_method,
           CASE WHEN p.is_called THEN p.last_value END AS last_value,
           CASE WHEN NOT p.is_called THEN 0.00
                ELSE round(100 * (CASE WHEN s.seqincrement > 0
                                       THEN p.last_value::numeric - s.seqmin
                                       ELSE s.seqmax::numeric - p.last_value
                                  END + 1)
                           / (s.seqmax::numeric - s.seqmin + 1), 2)
           END AS percent_used
    FROM pg_sequence s
         JOIN pg_class c ON c.oid = s.seqrelid
         LEFT JOIN pg_seclabel l
             ON l.objoid = c.oid AND l.classoid = 'pg_class'::regclass
                AND l.provider = 'seqlocal'
         LEFT JOIN seqlocal.access_methods m ON m.name = l.label,
         seqlocal_internal.sequence_position(s.seqrelid) p
    WHERE NOT pg_is_other_temp_schema(c.relnamespace);
COMMENT ON VIEW seqlocal.sequences IS
    'every sequence, its access method, and how much of its range is used';
