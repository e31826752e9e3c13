"""Prisma's schema engine, as prisma migrate diff --script calls it."""

import json
import os
import subprocess
from collections.abc import Iterator

from history import Column, Step


def model_field(name: str, column: Column) -> str:
    kind, _, native = {
        "int": "Int", "bigint": "BigInt", "varchar": f"String @db.VarChar({column.size})", "text": "String",
        "decimal": f"Decimal @db.Decimal(10, {column.size})", "bool": "Boolean", "time": "DateTime", "json": "Json",
        "uuid": "String @db.Uuid", "enum": "State", "reference": "Int",
    }[column.kind].partition(" ")
    optional = "?" if column.null else ""
    line = f"{name} {kind}{optional} {native}"
    if column.default is not None:
        line += f" @default({json.dumps(column.default)})"
    if column.unique:
        line += " @unique"
    if column.kind == "reference":
        line += f"\nregion region{optional} @relation(fields: [{name}], references: [id])"
    return line


def schema(step: Step) -> str:
    lines = ["datasource db {", 'provider = "postgresql"', 'url = env("DATABASE_URL")', "}", "enum State {", *step.states, "}"]
    for name, table in step.tables.items():
        lines += [f"model {name} {{", "id Int @id @default(autoincrement())"]
        lines += [model_field(key, column) for key, column in table.columns.items()]
        if name == "region":
            lines += [f"{other} {other}[]" for other, each in step.tables.items() if "region_id" in each.columns]
        lines += [f'@@index([{", ".join(columns)}], map: "{index}")' for index, columns in table.indexes.items()]
        lines.append("}")
    return "\n".join(lines) + "\n"


def migrations(steps: list[Step], url: str) -> Iterator[tuple[str, str]]:
    schemas = json.dumps([schema(step) for step in steps])
    script = os.path.join(os.environ["COUNTERFOIL_TEST_PRISMA"], "prisma.js")
    done = subprocess.run(["node", script, url], input=schemas, stdout=subprocess.PIPE, text=True, check=True)
    for step, generated in zip(steps, json.loads(done.stdout), strict=True):
        written = "".join(f"{sql};\n" for sql in (step.sql, step.backfill) if sql)
        if written or generated:
            yield step.name, written + generated
