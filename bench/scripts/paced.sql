SELECT count(nextval('s')) FROM (SELECT generate_series(1, :values)) g;
\sleep :pause ms
