#!/bin/sh
# Writes a decision and the receipts that bear on it to a new folder, and verifies
# them as an auditor would. It changes nothing in the ledger.
# Exit status: 0 valid, 1 not valid, 2 could not tell.
set -eu

if [ $# -ne 2 ]; then
  echo "usage: evidence.sh RECEIPT_ID NEW_FOLDER" >&2
  exit 2
fi
mkdir -- "$2" || exit 2
counterfoil export --out "$2/bundle.jsonl" -- "$1" || { rmdir -- "$2"; exit 2; }
counterfoil trust export >"$2/trust.json" || exit 2
exec counterfoil verify --trust "$2/trust.json" -- "$2/bundle.jsonl"
