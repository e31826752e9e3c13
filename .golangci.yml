version: "2"
run:
  build-tags: [integration, nightly]
linters:
  default: standard
  enable: [bodyclose, depguard, errorlint, misspell, nilerr, unconvert, unparam]
  settings:
    staticcheck:
      # After the defaults come five that analyse every dependency, which took most of the time.
      checks: [all, -ST1000, -ST1003, -ST1016, -ST1020, -ST1021, -ST1022, -S1011, -SA4017, -SA4018, -SA4023, -SA5012]
    # A group under internal/ imports only the groups before it. Each rule names the
    # groups that may not import the one in its name. See docs/design/architecture.md.
    depguard:
      rules:
        format:
          files: ["**/internal/base/**", "!$test"]
          deny: [{pkg: github.com/counterfoil-dev/counterfoil/internal/format, desc: it comes later in the order of groups}]
        trace:
          files: ["**/internal/{base,format}/**", "!$test"]
          deny: [{pkg: github.com/counterfoil-dev/counterfoil/internal/trace, desc: it comes later in the order of groups}]
        sql:
          files: ["**/internal/{base,format,trace}/**", "!$test"]
          deny: [{pkg: github.com/counterfoil-dev/counterfoil/internal/sql, desc: it comes later in the order of groups}]
        asset:
          files: ["**/internal/{base,format,trace,sql}/**", "!$test"]
          deny: [{pkg: github.com/counterfoil-dev/counterfoil/internal/asset, desc: it comes later in the order of groups}]
        store:
          files: ["**/internal/{base,format,trace,sql,asset}/**", "!$test"]
          deny: [{pkg: github.com/counterfoil-dev/counterfoil/internal/store, desc: it comes later in the order of groups}]
        engine:
          files: ["**/internal/{base,format,trace,sql,asset,store}/**", "!$test"]
          deny: [{pkg: github.com/counterfoil-dev/counterfoil/internal/engine, desc: it comes later in the order of groups}]
        guard:
          files: ["**/internal/{base,format,trace,sql,asset,store,engine}/**", "!$test"]
          deny: [{pkg: github.com/counterfoil-dev/counterfoil/internal/guard, desc: it comes later in the order of groups}]
        adapter:
          files: ["**/internal/{base,format,trace,sql,asset,store,engine,guard,front}/**", "!$test"]
          deny: [{pkg: github.com/counterfoil-dev/counterfoil/internal/adapter, desc: only app and cli use adapters}]
        front:
          files: ["**/internal/{base,format,trace,sql,asset,store,engine,guard,adapter}/**", "!$test"]
          deny: [{pkg: github.com/counterfoil-dev/counterfoil/internal/front, desc: it comes later in the order of groups}]
        app:
          files: ["**/internal/{base,format,trace,sql,asset,store,engine,guard,adapter,front}/**", "!$test"]
          deny: [{pkg: github.com/counterfoil-dev/counterfoil/internal/app, desc: it comes later in the order of groups}]
        cli:
          files: ["**/internal/{base,format,trace,sql,asset,store,engine,guard,adapter,front,app}/**", "!$test"]
          deny: [{pkg: github.com/counterfoil-dev/counterfoil/internal/cli, desc: it comes later in the order of groups}]
        testkit:
          files: ["**/internal/{base,format,trace,sql,asset,store,engine,guard,adapter,front,app,cli}/**", "!$test"]
          deny: [{pkg: github.com/counterfoil-dev/counterfoil/internal/testkit, desc: it comes later in the order of groups}]
        tools:
          files: ["**/internal/{base,format,trace,sql,asset,store,engine,guard,adapter,front,app,cli,testkit}/**", "!$test"]
          deny: [{pkg: github.com/counterfoil-dev/counterfoil/internal/tools, desc: it comes later in the order of groups}]
        core:
          files: ["**/{dbom,trust,receipt,verify}/*.go", "**/internal/format/**", "!$test"]
          deny:
            - {pkg: net, desc: the core verifies offline}
            - {pkg: database, desc: the core verifies offline}
            - {pkg: go.opentelemetry.io, desc: the core verifies offline}
  exclusions:
    presets: [std-error-handling]
    rules:
      # The check knows only the tags of encoding/json.
      - linters: [staticcheck]
        text: "SA5008: .*`embed`"
      # A test's helper may take what only one caller varies.
      - {path: _test\.go, linters: [unparam]}
      # The End of a run reports for the steps inside it.
      - {path: '^(sdk|examples)/', linters: [errcheck], text: '\.End` is not checked'}
formatters:
  enable: [gofmt]
