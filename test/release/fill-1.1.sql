-- What a user of release 1.1 might have built on its functions

CREATE TABLE ids AS SELECT 4194311::bigint AS id;
CREATE INDEX ON ids (seqlocal.snowflake_node(id), seqlocal.snowflake_time(id));
CREATE VIEW my_ids AS SELECT id, seqlocal.snowflake_node(id) FROM ids
    WHERE seqlocal.snowflake_node(id) = 7 AND id > seqlocal.snowflake_floor('2023-01-01 0:00Z');

CREATE VIEW my_problems AS SELECT * FROM seqlocal.health('yard');
CREATE VIEW my_moves AS SELECT * FROM seqlocal.catch_up('yard');
CREATE VIEW my_advance AS SELECT seqlocal.advance('yard.s', 1000);
CREATE VIEW my_partial_switch AS
    SELECT * FROM seqlocal.set_schema_access_method('yard', 'ordered', ARRAY['yard.s'::regclass]);
CREATE VIEW my_times AS SELECT seqlocal.snowflake_time(id) FROM ids;
