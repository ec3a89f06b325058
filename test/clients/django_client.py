"""Uses a table through Django's ORM, and prints what t/dropin/clients.pl checks."""

import contextlib
import os
import sys

import django
from django.conf import settings
from django.core.management.color import no_style
from django.db import IntegrityError, connections, models, transaction

DATABASE = {
    "ENGINE": "django.db.backends.postgresql",
    "NAME": os.environ["PGDATABASE"],
}
settings.configure(DATABASES={"default": dict(DATABASE), "admin": dict(DATABASE)})
django.setup()


class Item(models.Model):
    id = models.BigAutoField(primary_key=True)
    n = models.IntegerField()

    class Meta:
        app_label = "shop"
        db_table = "item"


class Tag(models.Model):
    id = models.AutoField(primary_key=True)
    name = models.IntegerField(unique=True)
    uses = models.IntegerField()

    class Meta:
        app_label = "shop"
        db_table = "tags"


def main() -> None:
    admin = connections["admin"]
    with admin.schema_editor() as editor:
        editor.create_model(Item)

    print("insert", Item.objects.create(n=1).id)

    items = Item.objects.bulk_create(
        [Item(n=n) for n in range(2, 2001)], batch_size=500
    )
    print("bulk", sum(item.id == item.n for item in items))
    print("fetch", Item.objects.create(n=2001).id)

    with admin.cursor() as cursor:
        cursor.execute("SELECT last_value FROM item_id_seq")
        print("position", cursor.fetchone()[0])

        # What loaddata does
        Item.objects.using("admin").create(id=9000, n=0)
        for sql in admin.ops.sequence_reset_sql(no_style(), [Item]):
            cursor.execute(sql)
    print("load", Item.objects.create(n=0).id)

    # What flush does
    admin.ops.execute_sql_flush(
        admin.ops.sql_flush(no_style(), ["item"], reset_sequences=True)
    )
    print("reset", Item.objects.create(n=0).id)


def upsert() -> None:
    with connections["admin"].schema_editor() as editor:
        editor.create_model(Tag)

    for turn in range(5):
        tags = [Tag(name=name, uses=turn) for name in range(10)]
        Tag.objects.bulk_create(tags, ignore_conflicts=True)


def roll_back() -> None:
    """Every other savepoint fails after it has stored a row."""
    upsert()
    with transaction.atomic():
        for name in range(10, 20):
            with contextlib.suppress(IntegrityError), transaction.atomic():
                Tag.objects.create(name=name, uses=0)
                if name % 2:
                    Tag.objects.create(name=0, uses=0)


if __name__ == "__main__":
    {"": main, "upsert": upsert, "roll_back": roll_back}["".join(sys.argv[1:])]()
