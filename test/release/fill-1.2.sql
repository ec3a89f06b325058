-- What a user of release 1.2 might have built on gapless and the views

CREATE SCHEMA books;
CREATE TABLE books.receipts (number bigint GENERATED ALWAYS AS IDENTITY);
ALTER SEQUENCE books.receipts_number_seq SET ACCESS METHOD gapless;
CREATE TABLE books.invoices (tenant int, number int, UNIQUE (tenant, number));
CREATE SEQUENCE books.invoice_no USING gapless;
CREATE TRIGGER number BEFORE INSERT ON books.invoices FOR EACH ROW
    EXECUTE FUNCTION seqlocal.number_rows('invoice_no', 'number', 'tenant');

ALTER TABLE books.invoices ENABLE ROW LEVEL SECURITY;
CREATE TABLE books.notes (number int);
CREATE SEQUENCE books.note_no USING gapless;
CREATE TRIGGER number BEFORE INSERT ON books.notes FOR EACH ROW
    EXECUTE FUNCTION seqlocal.number_rows('note_no', 'number');

-- The last rows are gone, so only the counters know their numbers.
INSERT INTO books.receipts SELECT FROM generate_series(1, 5);
INSERT INTO books.invoices SELECT unnest('{1, 1, 1, 2}'::int[]);
INSERT INTO books.notes VALUES (NULL), (NULL);
DELETE FROM books.notes WHERE number > 1;
DELETE FROM books.receipts WHERE number > 1;
DELETE FROM books.invoices WHERE number > 1;
SELECT seqlocal.advance('books.invoice_no', 40, 'other');

CREATE VIEW my_scopes AS SELECT * FROM seqlocal.counters;
CREATE VIEW my_metrics AS SELECT * FROM seqlocal.metrics;
CREATE VIEW my_meanings AS SELECT * FROM seqlocal.problems;
CREATE VIEW my_number AS SELECT seqlocal.next_in('books.invoice_no', 'other');
CREATE VIEW my_skip AS SELECT seqlocal.advance('books.invoice_no', 70, 'third');
CREATE VIEW my_planned_moves AS SELECT * FROM seqlocal.catch_up('yard', dry_run => true);
CREATE VIEW my_moves_everywhere AS SELECT * FROM seqlocal.catch_up_all(dry_run => true);
CREATE VIEW my_widening AS SELECT * FROM seqlocal.widen('yard.t_id_seq', dry_run => true);
CREATE VIEW my_whole_switch AS SELECT * FROM seqlocal.set_database_access_method('ordered');
