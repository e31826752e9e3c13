"""The models of a small shop, and the edits that they go through, in no tool's terms."""

from collections.abc import Iterator
from copy import deepcopy
from dataclasses import dataclass, field


@dataclass
class Column:
    kind: str  # int, bigint, varchar, text, decimal, bool, time, json, uuid, enum or reference
    size: int = 0
    null: bool = False
    default: int | str | bool | None = None
    unique: bool = False
    comment: str | None = None


@dataclass
class Table:
    """Each also has an integer id. A reference is to the table region."""

    columns: dict[str, Column]
    indexes: dict[str, list[str]] = field(default_factory=dict)
    positive: list[str] = field(default_factory=list)
    comment: str | None = None


@dataclass
class Step:
    name: str
    tables: dict[str, Table]
    states: list[str]
    # What no model can say, and so is written into the migration.
    sql: str = ""
    # The same, for the tools that do not fill a column before they make it required.
    backfill: str = ""


def starting_table() -> Table:
    return Table({
        "name": Column("varchar", 40),
        "code": Column("varchar", 40),
        "quantity": Column("int"),
        "position": Column("int"),
        "amount": Column("decimal", 2),
        "note": Column("varchar", 40, null=True),
        "legacy": Column("text", null=True),
        "created": Column("time"),
    })


class History:
    def __init__(self) -> None:
        self.tables = {name: starting_table() for name in ("customer", "product", "invoice")}
        self.tables["region"] = Table({"name": Column("varchar", 40), "rate": Column("int"), "state": Column("enum")})
        self.states = ["open", "closed"]

    def step(self, name: str, sql: str = "", backfill: str = "") -> Step:
        return Step(name, deepcopy(self.tables), list(self.states), sql, backfill)

    def steps(self) -> Iterator[Step]:
        yield self.step("initial")
        yield self.step("create_view", "CREATE VIEW region_rate AS SELECT id, rate FROM region")
        yield self.step("create_function", "CREATE FUNCTION surcharge() RETURNS int AS 'SELECT 5' LANGUAGE sql")
        yield self.step("create_stored_view", "CREATE MATERIALIZED VIEW region_name AS SELECT id, name FROM region")
        for name in ("customer", "product", "invoice"):
            yield from self.grow(name, self.tables[name])
        self.states.append("paused")
        yield self.step("add_enum_value")
        self.tables["customer"].columns["code"].size = 20
        yield self.step("shorten_to_what_fits")
        for name in ("customer", "product", "invoice"):
            yield from self.rework(name, self.tables[name])
        yield self.step("refresh", "REFRESH MATERIALIZED VIEW region_name")
        yield self.step("grant", "GRANT SELECT ON region TO PUBLIC")
        yield self.step("empty_stored_view", "REFRESH MATERIALIZED VIEW region_name WITH NO DATA")
        yield self.step("replace_view", "CREATE OR REPLACE VIEW region_rate AS SELECT id, rate * 100 AS rate FROM region")
        yield self.step("replace_function", "CREATE OR REPLACE FUNCTION surcharge() RETURNS int AS 'SELECT 6' LANGUAGE sql")
        yield self.step("drop_function", "DROP FUNCTION surcharge()")
        yield self.step("update_rows", "UPDATE region SET rate = rate + 1")
        yield self.step("delete_rows", "DELETE FROM product WHERE id = 3")
        yield self.step("row_security", "ALTER TABLE product ENABLE ROW LEVEL SECURITY")
        yield self.step("revoke", "REVOKE SELECT ON invoice FROM PUBLIC")

    def grow(self, name: str, table: Table) -> Iterator[Step]:
        for column, added in {
            "remark": Column("text", null=True),
            "seen": Column("time", null=True),
            "extra": Column("json", null=True),
            "token": Column("uuid", null=True, unique=True),
            "active": Column("bool", default=True),
            "priority": Column("int", default=1),
            "channel": Column("varchar", 20, default="web"),
            "region_id": Column("reference", null=True),
        }.items():
            table.columns[column] = added
            yield self.step(f"{name}_add_{column}")
        table.indexes[f"{name}_by_name"] = ["name"]
        yield self.step(f"{name}_index")
        table.indexes[f"{name}_by_time"] = ["created", "position"]
        yield self.step(f"{name}_index_two_columns")
        table.indexes[f"{name}_name_idx"] = table.indexes.pop(f"{name}_by_name")
        yield self.step(f"{name}_rename_index")
        del table.indexes[f"{name}_by_time"]
        yield self.step(f"{name}_drop_index")
        table.positive.append("quantity")
        yield self.step(f"{name}_check")
        table.comment = "Kept for seven years; don't DROP TABLE it"
        yield self.step(f"{name}_comment")
        for edit, column, attribute, value in (
            ("unique", "code", "unique", True),
            ("not_unique", "code", "unique", False),
            ("column_comment", "amount", "comment", "In euros"),
            ("lengthen", "name", "size", 200),
            ("to_text", "name", "kind", "text"),
            ("to_bigint", "quantity", "kind", "bigint"),
            ("optional", "created", "null", True),
            ("required", "remark", "null", False),
            ("new_default", "priority", "default", 2),
        ):
            setattr(table.columns[column], attribute, value)
            yield self.step(f"{name}_{edit}")
        self.tables[f"{name}_event"] = Table({"kind": Column("varchar", 20), "region_id": Column("reference")})
        yield self.step(f"{name}_new_table")

    def rework(self, name: str, table: Table) -> Iterator[Step]:
        del table.columns["legacy"]
        yield self.step(f"{name}_drop_column")
        table.columns["source"] = table.columns.pop("channel")
        yield self.step(f"{name}_rename_column")
        table.columns["position"] = Column("varchar", 20)
        yield self.step(f"{name}_number_to_text")
        table.columns["amount"].size = 1
        yield self.step(f"{name}_round")
        table.columns["note"] = Column("varchar", 40, default="none")
        yield self.step(f"{name}_fill_nulls", backfill=f"UPDATE {name} SET note = 'none' WHERE note IS NULL")
        del table.columns["region_id"]
        yield self.step(f"{name}_drop_reference")
        self.tables[f"{name}_log"] = self.tables.pop(f"{name}_event")
        yield self.step(f"{name}_rename_table")
        del self.tables[f"{name}_log"]
        yield self.step(f"{name}_drop_table")
