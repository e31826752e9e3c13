# shellcheck shell=bash
# The connection pooler. A test starts and stops its own.
command -v pgbouncer >/dev/null || apt_install pgbouncer
