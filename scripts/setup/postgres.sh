# Starts a PostgreSQL cluster of the tests' own on loopback, and removes it at exit.
compgen -G '/usr/lib/postgresql/*/bin/initdb' >/dev/null || apt_install postgresql
COUNTERFOIL_TEST_POSTGRES_BIN=$(printf '%s\n' /usr/lib/postgresql/*/bin | sort -V | tail -1)
export COUNTERFOIL_TEST_POSTGRES_BIN

# postgres_tool NAME ARG... runs one of PostgreSQL's programs, which refuse to run as root.
postgres_tool() {
  local as=()
  ((EUID != 0)) || as=(runuser -u postgres --)
  (cd / && "${as[@]}" "$COUNTERFOIL_TEST_POSTGRES_BIN/$1" "${@:2}" >/dev/null)
}

if [[ -z ${COUNTERFOIL_TEST_DATABASE_URL:-} ]]; then
  cluster=$(mktemp -d "${postgres_folder:-/tmp}"/counterfoil-postgres.XXXXXX)
  ((EUID != 0)) || chown postgres "$cluster"
  port=$(python3 -c 'import socket; s = socket.socket(); s.bind(("127.0.0.1", 0)); print(s.getsockname()[1])')
  postgres_tool initdb --auth trust --username postgres --encoding UTF8 --locale C.UTF-8 --no-sync "$cluster/data"
  at_exit 'postgres_tool pg_ctl stop -D "$cluster/data" -m immediate; rm -rf "$cluster"'
  postgres_tool pg_ctl start -w -D "$cluster/data" -l "$cluster/log" \
    -o "-p $port -k $cluster -c listen_addresses=127.0.0.1 -c max_connections=300 ${postgres_options:-}"
  export COUNTERFOIL_TEST_DATABASE_URL=postgres://postgres@127.0.0.1:$port/postgres
fi
