-- What the snowflake method refuses
SET client_min_messages = error;
CREATE EXTENSION seqlocal;
CREATE SCHEMA flakes;
SET search_path = flakes, seqlocal, seqlocal_internal;
\pset format unaligned
\pset tuples_only on

-- A rollback would not undo a change of position, so that is compared too.
CREATE FUNCTION everything() RETURNS text
RETURN (SELECT string_agg(
                   concat_ws(' ', q, access_method, sequence_position(seqrelid)),
                   ',' ORDER BY seqrelid)
        FROM pg_sequence q JOIN sequences ON sequence = seqrelid);

-- Runs the preparation and the command, says what came of the command, and
-- undoes both.
CREATE FUNCTION try(command text, preparation text = '') RETURNS text
LANGUAGE plpgsql AS $$
DECLARE
    before text;
    hint text;
    outcome text := 'accepted';
BEGIN
    EXECUTE preparation;
    before := everything();
    BEGIN
        EXECUTE command;
    EXCEPTION WHEN OTHERS THEN
        GET STACKED DIAGNOSTICS hint = PG_EXCEPTION_HINT;
        outcome := concat_ws(E'\n  ', SQLSTATE || ' ' || SQLERRM,
                             coalesce(nullif(hint, ''), 'NO HINT'),
                             CASE WHEN everything() <> before THEN 'CHANGED' END);
    END;
    RAISE SQLSTATE 'ZZ000';
EXCEPTION WHEN SQLSTATE 'ZZ000' THEN
    RETURN outcome;
END
$$;

-- Tries every way for a sequence with these options to get the method.  The
-- schema switch has changed another sequence by the time it comes to this one.
CREATE FUNCTION try_all(options text, more text = '') RETURNS SETOF text
LANGUAGE sql AS $$
    SELECT string_agg(way, ', ' ORDER BY way COLLATE "C") || ': ' || outcome
    FROM (SELECT format('CREATE SEQUENCE q %s', options)) c (creation),
         LATERAL (VALUES
            ('create', creation || ' USING snowflake;' || more, ''),
            ('default', creation || ';' || more,
             'SET LOCAL seqlocal.default_access_method = snowflake'),
            ('switch', 'ALTER SEQUENCE q SET ACCESS METHOD snowflake', NULL),
            ('label', 'SECURITY LABEL FOR seqlocal ON SEQUENCE q IS ''snowflake''', NULL),
            ('schema', 'SELECT set_schema_access_method(''flakes'', ''snowflake'')', NULL)
         ) w (way, command, preparation),
         try(command, coalesce(preparation,
             'CREATE SEQUENCE earlier;' || creation || ';' || more)) outcome
    GROUP BY outcome ORDER BY 1
$$;

-- No node id.  An empty one is none.
SET seqlocal.node_id = '';
SELECT try_all('');
SET seqlocal.node_id = 7;
CREATE TABLE t (id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY);
ALTER SEQUENCE t_id_seq SET ACCESS METHOD snowflake;
CREATE SEQUENCE s USING snowflake;
SELECT command || ': ' || try(command, $$SET LOCAL seqlocal.node_id = ''$$)
FROM unnest(ARRAY[
    $$SELECT nextval('s')$$, $$SELECT reserve('s', 2)$$, $$SELECT setval('s', 1)$$,
    'INSERT INTO t DEFAULT VALUES', 'ALTER SEQUENCE s RESTART',
    'TRUNCATE t RESTART IDENTITY', 'ALTER SEQUENCE s SET ACCESS METHOD builtin',
    'DROP SEQUENCE s']) command;

-- A node id out of range, and who may set one
SELECT try(format('SET seqlocal.node_id = %L', node))
FROM unnest('{-1,1024,4294967303,99999999999999999999,1.5,one," "}'::text[]) node;
SHOW seqlocal.node_id;
CREATE ROLE regress_seqlocal_user;
SET ROLE regress_seqlocal_user;
SET seqlocal.node_id = 8;
RESET ROLE;
DROP ROLE regress_seqlocal_user;

-- Options
SELECT try_all('AS smallint');
SELECT try_all('AS integer');
SELECT try_all('CYCLE');
SELECT try_all('INCREMENT 2');
SELECT try_all('INCREMENT 2048');
SELECT try_all('INCREMENT -1024');
SELECT try_all('MAXVALUE 1000000000000');
SELECT try_all('INCREMENT 1024 MINVALUE -5 MAXVALUE 9000000000000000000 CACHE 20');
SELECT try('ALTER SEQUENCE s ' || options)
FROM unnest('{AS integer RESTART,CYCLE,INCREMENT 512,MAXVALUE 1000000 RESTART,
              RESTART 9223372036854775807}'::text[]) options;
SELECT regexp_replace(try('ALTER SEQUENCE s ' || options), '\d{18,}', 'N')
FROM unnest('{AS integer,MAXVALUE 1000000}'::text[]) options;
SELECT try('ALTER TABLE t ALTER id SET ' || options)
FROM unnest('{CYCLE,INCREMENT 2}'::text[]) options;

-- The end of the range
SELECT try($$SELECT setval('s', 9223372036854775807)$$);
SELECT try($$SELECT nextval('q')$$,
           'CREATE SEQUENCE q START 9223372036854774791 USING snowflake;
            SELECT nextval(''q'')');

-- Columns that are there when the sequence gets the method, or come later
SELECT try_all('', $$CREATE TABLE n (id int DEFAULT nextval('q'))$$);
SELECT try_all('', $$CREATE TABLE n (id smallint); ALTER SEQUENCE q OWNED BY n.id$$);
SELECT try_all('', $$CREATE TABLE n (id float8); ALTER TABLE n ALTER id SET DEFAULT nextval('q')$$);
SELECT try_all('', $$CREATE TABLE n (); ALTER TABLE n ADD id numeric(18) DEFAULT nextval('q')$$);
SELECT try_all('', $$CREATE TABLE n (id varchar(10) DEFAULT nextval('q'))$$);
SELECT try_all('', $$CREATE TABLE n (a numeric(19) DEFAULT nextval('q'),
    b text DEFAULT nextval('q'), c int DEFAULT nextval('q') % 100)$$);
SELECT try(command, 'SET LOCAL seqlocal.default_access_method = snowflake')
FROM unnest(ARRAY[
    'CREATE TABLE n (id serial)',
    'CREATE TABLE n (id smallint GENERATED ALWAYS AS IDENTITY)',
    'ALTER TABLE t ADD other serial']) command;

-- Foreign keys: direct, added later, through another key, and of two columns
\set p 'CREATE TABLE p (id bigint DEFAULT nextval(''q'') PRIMARY KEY, x int, UNIQUE (x, id));'
SELECT try_all('', :'p' || 'CREATE TABLE n (r int REFERENCES p)');
SELECT try_all('', :'p' || 'CREATE TABLE n (r int);
    ALTER TABLE n ADD FOREIGN KEY (r) REFERENCES p NOT VALID');
SELECT try_all('', :'p' || 'CREATE TABLE n (); ALTER TABLE n ADD r int REFERENCES p');
SELECT try_all('', :'p' || 'CREATE TABLE m (id bigint PRIMARY KEY REFERENCES p);
    CREATE TABLE n (r int REFERENCES m)');
SELECT try_all('', :'p' || 'CREATE TABLE m (id bigint PRIMARY KEY);
    CREATE TABLE n (r int REFERENCES m); ALTER TABLE m ADD FOREIGN KEY (id) REFERENCES p');
SELECT try_all('', :'p' || 'CREATE TABLE n (x bigint, r int, FOREIGN KEY (x, r) REFERENCES p (x, id))');
SELECT try_all('', :'p' || 'CREATE TABLE n (x int, r bigint, FOREIGN KEY (x, r) REFERENCES p (x, id))');

-- A new type
SELECT regexp_replace(try('ALTER TABLE t ALTER id TYPE int'), '\d{18,}', 'N');
SELECT try_all('', :'p' || 'ALTER TABLE p ALTER id TYPE int');
SELECT try_all('', :'p' || 'CREATE TABLE n (r bigint REFERENCES p); ALTER TABLE n ALTER r TYPE int');
SELECT try_all('', :'p' || 'ALTER TABLE p ALTER x TYPE smallint, ALTER id TYPE numeric');

-- Domains
SELECT try_all('', $$CREATE DOMAIN d int; CREATE DOMAIN e d;
    CREATE TABLE n (id e DEFAULT nextval('q'))$$);
SELECT try_all('', $$CREATE DOMAIN d int DEFAULT nextval('q'); CREATE TABLE n (id d)$$);
SELECT try_all('', $$CREATE DOMAIN d int; CREATE TABLE n (id d);
    ALTER DOMAIN d SET DEFAULT nextval('q')$$);
SELECT try_all('', $$CREATE DOMAIN d int DEFAULT nextval('q');
    CREATE TABLE n (id d DEFAULT 0); ALTER TABLE n ALTER id DROP DEFAULT$$);
SELECT try_all('', $$CREATE DOMAIN d bigint DEFAULT nextval('q'); CREATE TABLE n (id d)$$);

-- Partitions, which get the parent's ids whether or not they have its default
\set p 'CREATE TABLE p (id bigint DEFAULT nextval(''q'') PRIMARY KEY) PARTITION BY RANGE (id);'
SELECT try_all('', :'p' || 'CREATE TABLE c PARTITION OF p DEFAULT;
    CREATE TABLE n (r int REFERENCES c)');
SELECT try_all('', :'p' || 'CREATE TABLE c (id bigint PRIMARY KEY);
    ALTER TABLE p ATTACH PARTITION c DEFAULT; CREATE TABLE n (r int REFERENCES c)');
SELECT try_all('', :'p' || 'CREATE TABLE c (id bigint PRIMARY KEY);
    CREATE TABLE n (r int REFERENCES c); ALTER TABLE p ATTACH PARTITION c DEFAULT');
SELECT try_all('', :'p' || 'CREATE TABLE n (r int REFERENCES p) PARTITION BY LIST (r)');
SELECT try_all('', $$CREATE TABLE p (id int) PARTITION BY LIST (id);
    CREATE TABLE n PARTITION OF p (id DEFAULT nextval('q')) DEFAULT$$);
SELECT try_all('', $$CREATE TABLE p (id bigint, x int) PARTITION BY LIST (x);
    CREATE TABLE n PARTITION OF p (id DEFAULT nextval('q')) DEFAULT;
    ALTER TABLE p ALTER id TYPE int$$);

-- The functions
SELECT try('SELECT ' || call)
FROM unnest(ARRAY['snowflake_time(-1)', 'snowflake_node(-1)',
    $$snowflake_floor('2092-09-06 15:47:35.552+00')$$, $$snowflake_floor('infinity')$$]) call;

DROP SCHEMA flakes CASCADE;
DROP EXTENSION seqlocal;
