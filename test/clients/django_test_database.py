"""Builds Django's test database, for t/manual/portable_dumps.pl.

Its one migration creates a table, and then runs the SQL given as the argument.
Prints the id of a first row, and the labels that the migration left.
"""

import os
import sys
import tempfile
from pathlib import Path

import django
from django.conf import settings
from django.db import connection
from django.test.utils import setup_databases, teardown_databases

MIGRATION = """
from django.db import migrations, models

class Migration(migrations.Migration):
    operations = [
        migrations.CreateModel(
            "Event",
            [("id", models.BigAutoField(primary_key=True))],
            options={"db_table": "events"},
        ),
        migrations.RunSQL(%r),
    ]
"""


def main(directory: Path) -> None:
    package = directory / "shop" / "migrations"
    package.mkdir(parents=True)
    (package / "__init__.py").touch()
    (package.parent / "models.py").touch()
    (package / "0001_initial.py").write_text(MIGRATION % sys.argv[1])
    sys.path.insert(0, str(directory))

    database = {
        "ENGINE": "django.db.backends.postgresql",
        "NAME": os.environ["PGDATABASE"],
    }
    settings.configure(DATABASES={"default": database}, INSTALLED_APPS=["shop"])
    django.setup()

    created = setup_databases(verbosity=0, interactive=False)
    with connection.cursor() as cursor:
        cursor.execute(
            "INSERT INTO events DEFAULT VALUES"
            " RETURNING id, ARRAY(SELECT label FROM pg_seclabel)"
        )
        print(*cursor.fetchone())
    teardown_databases(created, verbosity=0)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        main(Path(name))
