# actionlint checks an action only through a workflow that uses it.
on: pull_request
permissions:
  contents: read
  pull-requests: write
jobs:
  gate:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0
      - id: gate
        uses: ./integrations/github-action
        with:
          old: main/target
          new: target
          migrations: migrations/*.sql
          catalog: catalog.json
          platform: postgres
      - if: always() && steps.gate.outputs.status == '1'
        env:
          REPORT: ${{ steps.gate.outputs.report }}
        run: cat "$REPORT"
