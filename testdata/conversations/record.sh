#!/usr/bin/env bash
# Renews the captures of the folders that are named, or of all.
set -euo pipefail
cd "$(dirname "$0")/../.."
source scripts/lib.sh
root=testdata/conversations
(($#)) || set -- langgraph openai-agents pydantic-ai prices

for name; do
  step "$name"
  out=$root/$name/capture
  [[ $name != prices ]] || out=examples/refunds/traces
  venv "conversations-$name" "$root/$name/requirements.txt"
  PYTHONPATH=testdata/frameworks/common python3 -B "$root/record.py" "$root/$name" "$CACHE/conversations-$name" "$out"
done
