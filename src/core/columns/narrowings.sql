-- Functions that put a sequence's values into a smaller integer
--
-- That shows only by comparing a function before and after a change of type.  So
-- the tool that makes the change stores it here, for the tool that reports.  A
-- row counts while the function has that signature and that text.
--
-- It is no table, because a publication of all tables would take that in, and
-- stop the subscribers that lack it.
CREATE MATERIALIZED VIEW seqlocal_internal.narrowings AS
    SELECT NULL::regclass AS sequence, NULL::text AS signature, NULL::integer AS source_hash,
           NULL::text AS detail
    WHERE false;
COMMENT ON MATERIALIZED VIEW seqlocal_internal.narrowings IS
    'the functions that will fail for the large values of a sequence';
