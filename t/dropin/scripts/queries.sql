-- Every place in a plan that can hold a call

CREATE TABLE u AS SELECT i FROM generate_series(1, 3) i;
CREATE INDEX ON u (i);
SELECT nextval('s'), nextval('b'), lastval(), nextval('s'), lastval() FROM u; :released
SELECT nextval('s'), nextval('b'); :released
SELECT nextval(name::regclass), lastval() FROM unnest('{s, b, t_n_seq, s, b}'::text[]) name; :routed
SELECT nextval('s'::text), nextval(NULL), currval(NULL), setval('s', NULL); :routed
SELECT i FROM u WHERE nextval('s') % 2 = 0; :routed
SELECT 1 WHERE currval('s') > 0; :routed
SELECT * FROM nextval('s'); :routed
SELECT * FROM generate_series(nextval('s'), nextval('s')); :routed
SELECT generate_series(nextval('s'), nextval('s')); :routed
VALUES (nextval('s')), (currval('s')); :routed
SELECT i FROM u LIMIT nextval('s') OFFSET currval('s') * 0; :routed
SELECT i FROM u ORDER BY -nextval('s'); :routed
SELECT DISTINCT nextval('s') / 100000 FROM u; :routed
SELECT sum(nextval('s')) FILTER (WHERE nextval('s') > 0) FROM u HAVING lastval() > 0; :routed
SELECT sum(i) OVER (ROWS BETWEEN nextval('s') PRECEDING AND nextval('s') FOLLOWING) FROM u; :routed
SELECT lag(i, 1, nextval('s')) OVER () FROM u; :routed
SELECT count(*) FROM u TABLESAMPLE bernoulli (sign(nextval('s')) * 100) REPEATABLE (lastval()); :routed
SELECT (SELECT nextval('s')), (SELECT nextval('s') + i), nextval('s') IN (SELECT i FROM u) FROM u; :routed
SELECT nextval('s') FROM u UNION ALL SELECT nextval('s'); :routed
(SELECT i, nextval('s') FROM u ORDER BY 1) UNION ALL (SELECT i, nextval('s') FROM u ORDER BY 1) ORDER BY 1, 2; :routed
SELECT * FROM (SELECT nextval('s') AS v FROM u OFFSET 0) q WHERE v > 0; :routed
WITH RECURSIVE r (v, depth) AS (SELECT nextval('s'), 1 UNION ALL SELECT nextval('s'), depth + 1 FROM r WHERE depth < 3)
    TABLE r; :routed
SELECT count(*) FROM u x LEFT JOIN u y ON x.i < y.i + nextval('s'); :routed
SELECT count(*) FROM u x FULL JOIN u y ON x.i = y.i AND x.i < y.i + nextval('s'); :routed
SET enable_hashjoin = off;
SELECT count(*) FROM u x LEFT JOIN u y ON x.i = y.i AND x.i < y.i + nextval('s'); :routed
RESET enable_hashjoin;

PREPARE draw AS SELECT nextval('s'), lastval();
EXECUTE draw; EXECUTE draw; :routed
BEGIN;
DECLARE c CURSOR WITH HOLD FOR SELECT nextval('s') FROM generate_series(1, 5);
FETCH 2 FROM c; SELECT nextval('s'), setval('t_n_seq', 5000); FETCH 1 FROM c;
COMMIT;
:state
FETCH ALL FROM c;
