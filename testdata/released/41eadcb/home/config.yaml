tools: {calculator: {reads_nothing: true}}
gate: {packs: [finance.yaml]}
proxy: {hold: 876000h}
serve: {run_timeout: 876000h}
