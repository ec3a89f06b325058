"""Runs the manual's recipe for invoices, whose three parts are the arguments."""

import os
import sys

import django
from django.conf import settings
from django.core.management.color import no_style
from django.db import IntegrityError, connection, migrations, models

settings.configure(
    DATABASES={
        "default": {
            "ENGINE": "django.db.backends.postgresql",
            "NAME": os.environ["PGDATABASE"],
        }
    }
)
django.setup()

model, migration, usage = sys.argv[1:]
names = {"models": models, "migrations": migrations, "__name__": "billing"}
exec(model + "    class Meta:\n        app_label = 'billing'\n", names)  # noqa: S102
Invoice = names["Invoice"]
operation = eval(migration, names)

with connection.schema_editor() as editor:
    editor.create_model(Invoice)
    operation.database_forwards("billing", editor, None, None)

exec(usage, names)  # noqa: S102
print("saved twice", names["invoice"].number)

draft = Invoice.objects.create(tenant_id=7)
stale = Invoice.objects.get(id=draft.id)
draft.status = "final"
draft.save()
stale.save()
print("saved from a stale object", Invoice.objects.get(id=draft.id).number)

try:
    draft.delete()
except IntegrityError:
    print("not deleted")

connection.ops.execute_sql_flush(
    connection.ops.sql_flush(no_style(), ["billing_invoice"], reset_sequences=True)
)
exec(usage, names)  # noqa: S102
print("flushed", names["invoice"].number)

with connection.schema_editor() as editor:
    operation.database_backwards("billing", editor, None, None)
exec(usage, names)  # noqa: S102
print("reversed", names["invoice"].number)
