-- Calls in compiled expressions

SET jit = on;
SET jit_above_cost = 0; SET jit_inline_above_cost = 0; SET jit_optimize_above_cost = 0;
INSERT INTO t (x) SELECT nextval('s') FROM generate_series(1, 3) RETURNING *, lastval();
RESET ALL;
:routed
