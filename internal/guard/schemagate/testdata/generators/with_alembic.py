"""Alembic's revision --autogenerate and upgrade --sql."""

import io
import sys
from collections.abc import Iterator
from contextlib import redirect_stdout
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import psycopg
import sqlalchemy as sa
from alembic import command
from alembic.config import Config
from alembic.operations import ops
from history import Column, Step

ENVIRONMENT = """
from alembic import context

options = context.config.attributes
if context.is_offline_mode():
    context.configure(dialect_name="postgresql", literal_binds=True)
else:
    context.configure(compare_server_default=True, **options)
with context.begin_transaction():
    context.run_migrations()
"""


def table_column(name: str, column: Column, states: list[str]) -> sa.Column[Any]:
    kinds: dict[str, Any] = {
        "int": sa.Integer(), "bigint": sa.BigInteger(), "varchar": sa.String(column.size), "text": sa.Text(),
        "decimal": sa.Numeric(10, column.size), "bool": sa.Boolean(), "time": sa.DateTime(timezone=True), "json": sa.JSON(),
        "uuid": sa.Uuid(), "enum": sa.Enum(*states, name="state"), "reference": sa.Integer(),
    }
    keys = [sa.ForeignKey("region.id")] if column.kind == "reference" else []
    default = None if column.default is None else str(column.default).lower()
    return sa.Column(name, kinds[column.kind], *keys, nullable=column.null, unique=column.unique, comment=column.comment, server_default=default)


def metadata(step: Step) -> sa.MetaData:
    tables = sa.MetaData()
    for name, table in step.tables.items():
        sa.Table(
            name, tables, sa.Column("id", sa.Integer, primary_key=True),
            *(table_column(key, column, step.states) for key, column in table.columns.items()),
            *(sa.Index(index, *columns) for index, columns in table.indexes.items()),
            comment=table.comment,
        )
    return tables


def revise(config: Config, revision: str, step: Step, states: list[str]) -> bool:
    """Writes a revision, unless Alembic finds nothing to do."""
    # Alembic does not compare the values of enums.
    written = [step.sql, step.backfill, *(f"ALTER TYPE state ADD VALUE '{state}'" for state in step.states if state not in states)]

    def add_written(_context: Any, _revision: Any, scripts: list[Any]) -> None:
        scripts[0].upgrade_ops.ops[:0] = [ops.ExecuteSQLOp(sql) for sql in written if sql]
        scripts[0].downgrade_ops.ops.clear()
        if scripts[0].upgrade_ops.is_empty():
            scripts.clear()

    config.attributes.update(target_metadata=metadata(step), process_revision_directives=add_written)
    return bool(command.revision(config, step.name, autogenerate=True, rev_id=revision))


def migrations(steps: list[Step], url: str) -> Iterator[tuple[str, str]]:
    engine = sa.create_engine("postgresql+psycopg://", creator=lambda: psycopg.connect(url))
    with TemporaryDirectory() as folder, psycopg.connect(url, autocommit=True) as database:
        with redirect_stdout(sys.stderr):
            command.init(Config(Path(folder, "alembic.ini")), f"{folder}/scripts")
        config = Config()
        config.set_main_option("script_location", f"{folder}/scripts")
        Path(folder, "scripts", "env.py").write_text(ENVIRONMENT)
        previous, states = "base", steps[0].states
        for number, step in enumerate(steps):
            revision = f"r{number:04}"
            with engine.connect() as config.attributes["connection"], redirect_stdout(sys.stderr):
                if not revise(config, revision, step, states):
                    continue
            if previous == "base":  # Autogeneration made it, and the first script makes it too.
                database.execute("DROP TABLE IF EXISTS alembic_version")
            config.output_buffer = output = io.StringIO()
            command.upgrade(config, f"{previous}:{revision}", sql=True)
            database.execute(output.getvalue().encode())
            yield step.name, output.getvalue()
            previous, states = revision, step.states
