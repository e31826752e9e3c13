# Counterfoil's settings. All are optional, and docs/reference/settings.md lists them.
# Flags and COUNTERFOIL_* variables take precedence.

# What tools read and do, where their spans do not show it:
# tools:
#   revenue_by_segment: {effect: read, reads: [commerce.orders]}
#   calculator: {reads_nothing: true}

# A PostgreSQL ledger, for several hosts:
# database: postgres://counterfoil@db.example.com/counterfoil

# Where tables are resolved and receipts published:
# datahub:
#   url: http://localhost:8080
#   token_file: datahub.token

# Who cosigns and timestamps the log's checkpoints; see counterfoil witness add:
# witness:
#   urls: [https://witness.example.org]
#   timestamp_urls: [https://timestamps.example.org/api/v1/timestamp]
