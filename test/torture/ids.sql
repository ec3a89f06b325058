-- The torture run's tables for methods that may leave gaps

CREATE TABLE anchor ();
CREATE TABLE keyed (id bigint PRIMARY KEY DEFAULT nextval('s'), k bigint UNIQUE);

CREATE PROCEDURE poll() LANGUAGE plpgsql AS $$
DECLARE
    new_mark bigint;
BEGIN
    LOCK progress;
    CALL seqlocal.high_water_mark('s', new_mark);
    UPDATE progress SET mark = new_mark,
        seen = seen + (SELECT count(*) FROM keyed WHERE id > mark AND id <= new_mark);
END $$;

CREATE VIEW faults AS
SELECT format('the poller has lost %s rows', rows - seen)
FROM progress, (SELECT count(*) FROM keyed) k (rows) WHERE rows <> seen;
