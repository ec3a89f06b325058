"""Keeps a connection open across a widening, for t/widen/runbook.pl.

The argument is the manual's migration.
"""

import os
import sys

import django
from django.conf import settings
from django.db import connection, migrations, models
from django.db.migrations.state import ModelState, ProjectState

settings.configure(
    DATABASES={
        "default": {
            "ENGINE": "django.db.backends.postgresql",
            "NAME": os.environ["PGDATABASE"],
        }
    }
)
django.setup()


class Order(models.Model):
    id = models.AutoField(primary_key=True)

    class Meta:
        app_label = "shop"
        db_table = "orders"


print("before", Order.objects.get(id=1).id)

state = ProjectState()
state.add_model(ModelState.from_model(Order))
migration = migrations.Migration("widen", "shop")
migration.operations = [eval(sys.argv[1], {"models": models, "migrations": migrations})]
migration.atomic = False
with connection.schema_editor(atomic=migration.atomic) as editor:
    state = migration.apply(state, editor)
print("field", type(state.models["shop", "order"].fields["id"]).__name__)

connection.cursor().execute("SELECT setval('orders_id_seq', 3000000000)")
large = Order.objects.create().id
print("after", Order.objects.get(id=1).id, Order.objects.get(id=large).id)
