# shellcheck shell=bash
# Installs the peers of internal/adapter/witness and internal/adapter/kms: litewitness,
# Sigstore's timestamp authority, Vault, and Python's DSSE library. The tests start and stop them.
command -v ssh-agent >/dev/null && command -v openssl >/dev/null || apt_install openssh-client openssl

witness_dir=$CACHE/torchwood-0.6.1
[[ -x $witness_dir/litewitness ]] ||
  GOBIN=$witness_dir go install filippo.io/torchwood/cmd/{litewitness,witnessctl}@v0.6.1 || return
export COUNTERFOIL_TEST_LITEWITNESS_BIN=$witness_dir

# The authority is built from a copy with two edits. It loses its signers for cloud key
# services, which take minutes to compile, and its metrics move from port 2112 of every
# interface to a free port on loopback.
authority=$CACHE/timestamp-server-2.1.3
if [[ ! -x $authority ]]; then
  authority_module=github.com/sigstore/timestamp-authority/v2@v2.1.3
  authority_work=$(mktemp -d)
  (
    cd "$authority_work" &&
      go mod download "$authority_module" &&
      cp -r --no-preserve=mode "$(go env GOMODCACHE)/$authority_module/." . &&
      rm pkg/signer/tink.go &&
      sed -i '/^\t_ "/d; /case TinkScheme:/,/NewTinkSigner/d' pkg/signer/signer.go &&
      sed -i 's/":2112"/"127.0.0.1:0"/' pkg/server/prometheus.go &&
      go build -ldflags='-s -w' -o "$authority" ./cmd/timestamp-server
  ) || return
  rm -rf "$authority_work"
fi
export COUNTERFOIL_TEST_TIMESTAMP_SERVER=$authority

if [[ -z ${COUNTERFOIL_TEST_VAULT:-} ]]; then
  vault_dir=$CACHE/vault-2.0.1
  if [[ ! -x $vault_dir/bin/vault ]]; then
    command -v micromamba >/dev/null || { echo "install micromamba, or name a vault or bao program in COUNTERFOIL_TEST_VAULT" >&2; return 1; }
    micromamba create --yes --quiet --prefix "$vault_dir" --channel conda-forge vault=2.0.1 || return
  fi
  export COUNTERFOIL_TEST_VAULT=$vault_dir/bin/vault
fi

venv dsse receipt/testdata/requirements.txt
export COUNTERFOIL_TEST_DSSE_PYTHON=$CACHE/dsse/bin/python
