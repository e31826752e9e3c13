# shellcheck shell=bash
# A browser for the tests of integrations/verifier. Their Node tests need no packages.

if [ -z "${COUNTERFOIL_TEST_CHROMIUM:-}" ]; then
	command -v chromium >/dev/null || apt_install chromium
	COUNTERFOIL_TEST_CHROMIUM=$(command -v chromium)
fi
export COUNTERFOIL_TEST_CHROMIUM
