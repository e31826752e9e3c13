# shellcheck shell=bash
# axe-core, which the console's browser tests run on each page.

axe=$CACHE/axe-core-4.14.1
if [[ ! -f $axe/package/axe.min.js ]]; then
	command -v npm >/dev/null || apt_install npm
	mkdir -p "$axe"
	npm pack --silent --no-update-notifier --pack-destination "$axe" axe-core@4.14.1 >/dev/null
	echo "e6b0ce02b84d892e2e33e403485e7f3d6c29e2be6df65daf44d89ba564139745  $axe/axe-core-4.14.1.tgz" | sha256sum --check --quiet
	tar -xzf "$axe/axe-core-4.14.1.tgz" -C "$axe"
fi
export COUNTERFOIL_TEST_AXE=$axe/package/axe.min.js
