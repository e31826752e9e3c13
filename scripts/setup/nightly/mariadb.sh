# shellcheck shell=bash
# Installs MariaDB. The test that needs it starts a server of its own on loopback.
apt_install mariadb-server
export COUNTERFOIL_TEST_MARIADBD=/usr/sbin/mariadbd
