# Shared by the scripts here and by .ci/run. Source it from the repository's root.

# What is installed or built for tests stays here between runs.
CACHE=${COUNTERFOIL_TEST_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/counterfoil-test}
mkdir -p "$CACHE"

step() { printf '\n== %s (%ds)\n' "$1" "$SECONDS"; }

# at_exit COMMAND runs a command when the script ends, before those that were given earlier.
at_exit() {
  cleanup="$1; ${cleanup:-}"
  trap 'eval "$cleanup"' EXIT
}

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

# pip_install VENV ARG... installs into $CACHE/VENV with uv, which takes seconds where pip takes minutes.
pip_install() {
  local uv=$CACHE/uv-0.9.5
  if [[ ! -x $uv/bin/uv ]]; then
    python3 -m venv "$uv"
    "$uv/bin/pip" install --quiet --disable-pip-version-check uv==0.9.5
  fi
  "$uv/bin/uv" pip install --quiet --native-tls --no-python-downloads --python "$CACHE/$1/bin/python" "${@:2}"
}

# venv NAME REQUIREMENTS makes the Python environment $CACHE/NAME, unless it is current.
venv() {
  local dir=$CACHE/$1 stamp
  stamp=$(sha256sum <"$2")
  [[ $(cat "$dir/.requirements" 2>/dev/null) == "$stamp" ]] && return 0
  python3 -m venv --without-pip "$dir"
  pip_install "$1" -r "$2"
  echo "$stamp" >"$dir/.requirements"
}
