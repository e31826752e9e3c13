# shellcheck shell=bash
# The reverse proxy of the forward-auth recipe. The test starts and stops its own.
command -v nginx >/dev/null || apt_install nginx-light
