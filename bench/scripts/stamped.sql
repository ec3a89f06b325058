INSERT INTO t SELECT clock_timestamp(), nextval('s'), clock_timestamp()
FROM generate_series(1, :values);
