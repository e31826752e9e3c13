# shellcheck shell=bash
# Installs the runtimes that confine a replay. Their tests must run as root.
command -v runc >/dev/null || apt_install runc
command -v podman >/dev/null || apt_install podman
