-- The torture run's tables for gapless.  No key guards the numbers, so that it
-- is for the checks to find a repeat.

CREATE TABLE ledger (id bigint DEFAULT nextval('s'), x int, k bigint UNIQUE);
CREATE INDEX ON ledger (id);

CREATE SEQUENCE scoped USING gapless;
CREATE TABLE bills (tenant int CHECK (tenant >= 0), number bigint);
CREATE INDEX ON bills (tenant, number);
CREATE TRIGGER number BEFORE INSERT ON bills FOR EACH ROW
    EXECUTE FUNCTION seqlocal.number_rows('scoped', 'number', 'tenant');

-- It takes no high-water mark.
CREATE PROCEDURE poll() LANGUAGE plpgsql AS $$
BEGIN
    LOCK progress;
    UPDATE progress SET (mark, seen) =
        (SELECT coalesce(max(id), mark), seen + count(*) FROM ledger WHERE id > mark);
END $$;

CREATE VIEW faults AS
SELECT format('%s has %s gaps and %s repeats', series, max(n) - count(DISTINCT n),
              count(*) - count(DISTINCT n))
FROM (SELECT 'ledger', id FROM ledger
      UNION ALL SELECT 'tenant ' || tenant, number FROM bills) numbers (series, n)
GROUP BY series HAVING max(n) <> count(*) OR count(DISTINCT n) <> count(*)
UNION ALL
SELECT format('the poller has lost %s rows', rows - seen)
FROM progress, (SELECT count(*) FROM ledger) l (rows) WHERE rows <> seen;
