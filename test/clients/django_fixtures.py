"""Loads a fixture and seeds with their ids, and then saves a new row."""

import json
import os
import tempfile

import django
from django.conf import settings
from django.core.management import call_command
from django.db import IntegrityError
from django.db.models.signals import post_save

settings.configure(
    DATABASES={
        "default": {
            "ENGINE": "django.db.backends.postgresql",
            "NAME": os.environ["PGDATABASE"],
        }
    },
    INSTALLED_APPS=[
        "django.contrib.auth",
        "django.contrib.contenttypes",
        "django.contrib.sessions",
    ],
)
django.setup()
call_command("migrate", verbosity=0)
Group = django.apps.apps.get_model("auth", "Group")


def add_companion(instance, raw, **_):
    """Draws an id before loaddata has come to reset the sequence."""
    if raw and instance.name == "staff":
        print("companion", Group.objects.create(name="companion").id)


post_save.connect(add_companion, sender=Group)

with tempfile.NamedTemporaryFile("w", suffix=".json") as fixture:
    json.dump(
        [
            {"model": "auth.group", "pk": pk, "fields": {"name": name}}
            for pk, name in [(1, "admins"), (7, "staff")]
        ],
        fixture,
    )
    fixture.flush()
    try:
        call_command("loaddata", fixture.name, verbosity=0)
        Group.objects.bulk_create([Group(id=9, name="seed")])
        print("created", Group.objects.create(name="new").id)
    except IntegrityError:
        print("duplicate key")
