"""Django's autodetector and schema editor, as makemigrations and sqlmigrate call them."""

import logging
from collections.abc import Iterator
from typing import Any

import django
from django.conf import settings
from django.db import connection, models
from django.db.migrations import Migration, RunSQL
from django.db.migrations.autodetector import MigrationAutodetector
from django.db.migrations.graph import MigrationGraph
from django.db.migrations.questioner import NonInteractiveMigrationQuestioner
from django.db.migrations.state import ModelState, ProjectState
from history import Column, Step
from psycopg.conninfo import conninfo_to_dict


def model_field(column: Column, states: list[str]) -> Any:
    options: dict[str, Any] = {"null": column.null, "unique": column.unique, "db_comment": column.comment}
    if column.default is not None:
        options["default"] = column.default
    match column.kind:
        case "varchar":
            return models.CharField(max_length=column.size, **options)
        case "decimal":
            return models.DecimalField(max_digits=10, decimal_places=column.size, **options)
        case "enum":
            return models.CharField(max_length=20, choices=[(state, state) for state in states], **options)
        case "reference":
            return models.ForeignKey("shop.region", models.CASCADE, **options)
    return {
        "int": models.IntegerField, "bigint": models.BigIntegerField, "text": models.TextField, "bool": models.BooleanField,
        "time": models.DateTimeField, "json": models.JSONField, "uuid": models.UUIDField,
    }[column.kind](**options)


def project(step: Step) -> ProjectState:
    state = ProjectState()
    for name, table in step.tables.items():
        fields = [("id", models.AutoField(primary_key=True))]
        fields += [(key.removesuffix("_id"), model_field(column, step.states)) for key, column in table.columns.items()]
        options: dict[str, Any] = {
            "db_table": name,
            "indexes": [models.Index(fields=columns, name=index) for index, columns in table.indexes.items()],
            "constraints": [
                models.CheckConstraint(condition=models.Q(**{f"{column}__gt": 0}), name=f"{name}_{column}_positive")
                for column in table.positive
            ],
        }
        if table.comment:
            options["db_table_comment"] = table.comment
        state.add_model(ModelState("shop", name, fields, options))
    return state


def migrations(steps: list[Step], url: str) -> Iterator[tuple[str, str]]:
    given = conninfo_to_dict(url)
    database = {"ENGINE": "django.db.backends.postgresql", "NAME": given.pop("dbname"), "OPTIONS": given}
    settings.configure(DATABASES={"default": database}, USE_TZ=True)
    django.setup()
    answers = NonInteractiveMigrationQuestioner({"ask_initial": True, "ask_rename": True, "ask_rename_model": True}, log=logging.info)
    state = ProjectState()
    for step in steps:
        found = MigrationAutodetector(state, project(step), answers).changes(MigrationGraph())
        migration = Migration(step.name, "shop")
        migration.operations = [operation for each in found.get("shop", []) for operation in each.operations]
        if step.sql:
            migration.operations.append(RunSQL(step.sql))
        with connection.schema_editor(collect_sql=True) as editor:
            state = migration.apply(state, editor, collect_sql=True)
        sql = "\n".join([connection.ops.start_transaction_sql(), *editor.collected_sql, connection.ops.end_transaction_sql()])
        # The next migration looks up the names of constraints.
        connection.connection.execute(sql)
        yield step.name, sql
