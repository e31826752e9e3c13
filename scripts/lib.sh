# Shared by the scripts here and by .ci/run. Source it from the repository's root.

# What is installed or built for tests stays here between runs.
CACHE=${COUNTERFOIL_TEST_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/counterfoil-test}
mkdir -p "$CACHE"

step() { printf '\n== %s (%ds)\n' "$1" "$SECONDS"; }

# apt_install PACKAGE... installs the Debian packages that are missing.
apt_install() {
  local package missing=() sudo=()
  for package; do
    [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] || missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  ((EUID == 0)) || sudo=(sudo)
  "${sudo[@]}" apt-get update -qq
  "${sudo[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${missing[@]}" >/dev/null
}

# venv NAME REQUIREMENTS makes the Python environment $CACHE/NAME, unless it is current.
venv() {
  local dir=$CACHE/$1 stamp
  stamp=$(sha256sum <"$2")
  [[ $(cat "$dir/.requirements" 2>/dev/null) == "$stamp" ]] && return 0
  python3 -m venv "$dir"
  "$dir/bin/pip" install --quiet --disable-pip-version-check --no-compile -r "$2"
  echo "$stamp" >"$dir/.requirements"
}
