# shellcheck shell=bash
# Installs Django, Alembic and Prisma's schema engine, whose migrations the schema gate is tried on.
migrations_source=internal/guard/schemagate/testdata/generators
venv migrations "$migrations_source/requirements.txt"
mkdir -p "$CACHE/prisma"
cp "$migrations_source"/{.npmrc,package.json,package-lock.json,prisma.js} "$CACHE/prisma"
npm ci --prefix "$CACHE/prisma" --ignore-scripts --loglevel error || return
export COUNTERFOIL_TEST_MIGRATIONS_PYTHON=$CACHE/migrations/bin/python COUNTERFOIL_TEST_PRISMA=$CACHE/prisma
