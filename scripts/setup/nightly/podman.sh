# shellcheck shell=bash
# Installs the second runtime for replays, and has the tests try it too.
command -v podman >/dev/null || apt_install podman
export COUNTERFOIL_TEST_PODMAN=1
