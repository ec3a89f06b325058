"""Keeps a connection open across a widening, for t/widen/runbook.pl."""

import psycopg

QUERY = "SELECT id FROM orders WHERE id > %s"


def attempt(connection):
    try:
        return repr(connection.execute(QUERY, (0,)).fetchone()[0])
    except psycopg.Error as error:
        return error.sqlstate


kinds = {
    "autocommit": psycopg.connect(autocommit=True),
    "transactions": psycopg.connect(),
    "unprepared": psycopg.connect(autocommit=True, prepare_threshold=None),
}
for connection in kinds.values():
    for _ in range(10):
        attempt(connection)
        connection.commit()

with psycopg.connect() as admin:
    admin.execute("SELECT seqlocal.widen('orders_id_seq')")

for name, connection in kinds.items():
    answers = []
    for _ in range(3):
        answers.append(attempt(connection))
        connection.rollback()
    print(name, *answers)
