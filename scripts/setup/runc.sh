# shellcheck shell=bash
# Installs the runtime that confines a replay. Its tests must run as root.
command -v runc >/dev/null || apt_install runc
