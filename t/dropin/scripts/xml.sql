-- A table function, which needs a server with libxml
SELECT * FROM xmltable('/r' PASSING '<r/>' COLUMNS v bigint PATH 'v' DEFAULT nextval('s')); :routed
