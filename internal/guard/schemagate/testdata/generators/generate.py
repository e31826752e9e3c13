"""Prints the migrations that a tool generates for history.py.

Usage: generate.py django|alembic|prisma URL, where URL names an empty PostgreSQL database.
"""

import sys
from importlib import import_module

from history import History

if __name__ == "__main__":
    tool, url = sys.argv[1:]
    for name, sql in import_module(f"with_{tool}").migrations(list(History().steps()), url):
        print(f"-- migration: {name}\n{sql.strip()}\n")
