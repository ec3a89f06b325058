-- An awkward schema.  Every type that is to change is spelled "serial" or
-- "int4", so that replacing these gives the schema that widen should leave.

CREATE SCHEMA "Odd one";
GRANT USAGE ON SCHEMA "Odd one" TO PUBLIC;
CREATE TABLE posts (
    id serial CONSTRAINT positive CHECK (id > 0),
    tenant integer NOT NULL DEFAULT 1,
    parent int4,
    title text,
    PRIMARY KEY (id) WITH (fillfactor = 70),
    UNIQUE (tenant, id),
    FOREIGN KEY (parent) REFERENCES posts DEFERRABLE INITIALLY DEFERRED);
CREATE INDEX by_bucket ON posts ((id % 10)) WHERE id > 5;
ALTER INDEX by_bucket ALTER 1 SET STATISTICS 50;
ALTER TABLE posts CLUSTER ON posts_pkey, ALTER id SET STATISTICS 20,
    REPLICA IDENTITY USING INDEX posts_tenant_id_key, ENABLE ROW LEVEL SECURITY;
CREATE STATISTICS spread ON id, tenant FROM posts;
ALTER STATISTICS spread SET STATISTICS 7;
ALTER STATISTICS spread OWNER TO reader;

CREATE TABLE "Odd one"."a.b" (
    tenant integer, "Post" int4, other int4 UNIQUE DEFERRABLE,
    twice int4 NOT NULL GENERATED ALWAYS AS ("Post" * 2) STORED CHECK (twice > 0),
    label text COLLATE "C" GENERATED ALWAYS AS ('t' || tenant::text) STORED,
    CONSTRAINT pair FOREIGN KEY (tenant, "Post") REFERENCES posts (tenant, id) ON DELETE CASCADE);
ALTER TABLE "Odd one"."a.b" ADD FOREIGN KEY (other) REFERENCES posts NOT VALID,
    ALTER label SET STORAGE MAIN, OWNER TO writer;
CREATE INDEX ON "Odd one"."a.b" (label);
GRANT SELECT (twice) ON "Odd one"."a.b" TO reader;

CREATE TABLE votes (post int4 REFERENCES posts, day integer, PRIMARY KEY (post, day))
    PARTITION BY RANGE (day);
CREATE TABLE early PARTITION OF votes FOR VALUES FROM (0) TO (10);
CREATE TABLE late (
    day integer NOT NULL, post int4 NOT NULL CONSTRAINT own_name REFERENCES posts,
    CONSTRAINT own_key PRIMARY KEY (post, day));
ALTER TABLE votes ATTACH PARTITION late DEFAULT;
CREATE INDEX ON votes (post);
ALTER INDEX early_post_idx RENAME TO renamed;
CREATE TABLE ballots (post int4, day integer, FOREIGN KEY (post, day) REFERENCES votes);

CREATE TABLE notes (post int4 NOT NULL CONSTRAINT sane CHECK (post <> 0));
CREATE TABLE old_notes (
    post int4 NOT NULL REFERENCES posts, CONSTRAINT sane CHECK (post <> 0)) INHERITS (notes);
ALTER TABLE notes ADD CONSTRAINT partly CHECK (post > 0) NOT VALID;
ALTER TABLE old_notes VALIDATE CONSTRAINT partly;
CREATE TABLE audit (post_id int4);
CREATE FOREIGN DATA WRAPPER nothing;
CREATE SERVER far FOREIGN DATA WRAPPER nothing;
CREATE FOREIGN TABLE remote (
    id int4 OPTIONS (column_name 'a') DEFAULT nextval('posts_id_seq'),
    copy int4 OPTIONS (column_name 'b') GENERATED ALWAYS AS (id) STORED) SERVER far;
CREATE TABLE shards (id int4 DEFAULT nextval('posts_id_seq'), k integer) PARTITION BY LIST (k);
CREATE TABLE near PARTITION OF shards DEFAULT;
CREATE FOREIGN TABLE distant PARTITION OF shards FOR VALUES IN (1) SERVER far;

CREATE TABLE drafts (post int4 PRIMARY KEY REFERENCES posts, original int4 REFERENCES drafts);
ALTER TABLE drafts ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY, OWNER TO writer;
CREATE POLICY mine ON drafts USING (post = current_setting('app.post')::integer);

CREATE VIEW recent WITH (security_barrier) AS
    SELECT id, title FROM posts WHERE id > 1 WITH LOCAL CHECK OPTION;
CREATE VIEW "Odd one".tally AS
    SELECT p.id, p.title, count(r.id) FROM posts p JOIN recent r USING (id) GROUP BY p.id;
CREATE MATERIALIZED VIEW stored WITH (fillfactor = 60, toast.autovacuum_enabled = off) AS
    SELECT * FROM "Odd one".tally;
CREATE UNIQUE INDEX stored_id ON stored (id);
ALTER MATERIALIZED VIEW stored CLUSTER ON stored_id, ALTER title SET STORAGE EXTERNAL,
    ALTER id SET (n_distinct = -1), OWNER TO reader;
ALTER MATERIALIZED VIEW stored SET TABLESPACE elsewhere;
ALTER INDEX drafts_pkey SET TABLESPACE elsewhere;
ALTER INDEX votes_pkey SET TABLESPACE elsewhere;
CREATE MATERIALIZED VIEW unfilled AS SELECT id FROM stored WITH NO DATA;
ALTER TABLE unfilled REPLICA IDENTITY NOTHING;
GRANT SELECT (ctid) ON unfilled TO reader;
ALTER VIEW recent ALTER title SET DEFAULT 'none';
ALTER VIEW recent OWNER TO writer;
GRANT SELECT ON posts TO writer;
GRANT SELECT ON "Odd one".tally TO reader WITH GRANT OPTION;
GRANT UPDATE (title) ON recent TO reader;
REVOKE TRUNCATE ON recent FROM writer;
SET ROLE reader;
GRANT SELECT ON "Odd one".tally TO writer;
RESET ROLE;

CREATE FUNCTION pass() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NEW; END';
CREATE TRIGGER moved BEFORE UPDATE OF id ON posts FOR EACH ROW EXECUTE FUNCTION pass();
CREATE CONSTRAINT TRIGGER big AFTER INSERT ON posts FOR EACH ROW WHEN (NEW.id > 9)
    EXECUTE FUNCTION pass();
CREATE TRIGGER voted AFTER INSERT ON votes FOR EACH ROW WHEN (NEW.post > 0) EXECUTE FUNCTION pass();
CREATE TRIGGER instead INSTEAD OF UPDATE ON recent FOR EACH ROW EXECUTE FUNCTION pass();
CREATE RULE logged AS ON INSERT TO ballots DO ALSO INSERT INTO audit VALUES (NEW.post);
ALTER TABLE posts ENABLE REPLICA TRIGGER moved;
ALTER TABLE early DISABLE TRIGGER voted;
ALTER TABLE ballots ENABLE ALWAYS RULE logged;
CREATE POLICY everyone ON posts USING (true);
CREATE POLICY some_only ON posts AS RESTRICTIVE FOR UPDATE TO reader, writer
    USING (id > 1) WITH CHECK (id IN (SELECT post FROM votes));
CREATE PUBLICATION feed FOR TABLE posts (id, tenant) WHERE (id > 1);

CREATE FUNCTION newest() RETURNS bigint BEGIN ATOMIC SELECT max(id) FROM recent; END;
CREATE FUNCTION all_recent() RETURNS SETOF recent LANGUAGE sql AS 'SELECT * FROM recent';
CREATE VIEW through_function AS SELECT newest();
REVOKE EXECUTE ON FUNCTION newest FROM PUBLIC;
ALTER FUNCTION newest OWNER TO writer;

COMMENT ON VIEW recent IS 'it''s a \ view';
COMMENT ON COLUMN recent.id IS 'column';
COMMENT ON COLUMN "Odd one"."a.b".twice IS 'generated';
COMMENT ON INDEX renamed IS 'index';
COMMENT ON CONSTRAINT pair ON "Odd one"."a.b" IS 'foreign key';
COMMENT ON CONSTRAINT positive ON posts IS 'check';
COMMENT ON TRIGGER moved ON posts IS 'trigger';
COMMENT ON RULE logged ON ballots IS 'rule';
COMMENT ON POLICY some_only ON posts IS 'policy';
COMMENT ON FUNCTION newest IS 'function';
COMMENT ON STATISTICS spread IS 'statistics';

ALTER DEFAULT PRIVILEGES GRANT INSERT ON TABLES TO reader;
ALTER DEFAULT PRIVILEGES REVOKE EXECUTE ON FUNCTIONS FROM PUBLIC;

INSERT INTO posts (parent, title) VALUES (NULL, 'a'), (1, 'b'), (2, 'c');
INSERT INTO "Odd one"."a.b" VALUES (1, 2, 3);
INSERT INTO votes VALUES (1, 1), (2, 20);
INSERT INTO ballots VALUES (2, 20);
INSERT INTO drafts VALUES (1, NULL), (2, 1);
INSERT INTO near VALUES (1, 2);
INSERT INTO old_notes VALUES (3);
REFRESH MATERIALIZED VIEW stored;
