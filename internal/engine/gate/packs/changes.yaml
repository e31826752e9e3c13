# Changes to schemas. Each group gives its first match, and the strictest hit of
# any change in a file is the file's verdict.
pack: changes
kind: change

groups:
  lineage: {fallback: review}
  score: {fallback: review}

rules:
  - id: unreadable-statement
    when: change.operation == 'unreadable'
    verdict: review
    severity: high
    message: The gate cannot tell what this statement does.
    next: Rewrite it as plain DDL, render any template, and give --platform; or have a reviewer read it.
    gaps: [unreadable-sql]
    justify: true

  - id: unconfirmed-table
    when: change.resolution == 'absent'
    verdict: review
    severity: high
    message: "The catalog has no table {{change.table}}, so its consumers are not known."
    next: Check the name and --platform, or ingest the table into the catalog.
    gaps: [unresolved-table]
    justify: true

  - id: ambiguous-table
    when: change.resolution == 'ambiguous'
    verdict: review
    severity: high
    message: "{{change.table}} can be several of the catalog's tables, and each is judged."
    next: Qualify the name, give --platform, or set catalog.database or catalog.environment in config.yaml.
    gaps: [ambiguous-table]
    justify: true

  - id: cascading-truncate
    when: change.operation == 'truncate-table' && change.cascade && change.resolution != 'new'
    verdict: review
    severity: high
    message: CASCADE also empties every table with a foreign key to this one, and lineage does not show those.
    next: Name each table, and leave CASCADE out.
    justify: true

  - id: type-mismatch
    group: lineage
    order: 10
    when: change.mismatch
    verdict: review
    severity: high
    message: "{{column.name}} is {{change.old_type}}, and {{change.new_type}} cannot stand for it."
    next: Check that this is the column and the type that you mean.
    tags: [counterfoil-contained]
    incident: true
    justify: true

  - id: production-consumer
    group: lineage
    order: 20
    when: change.breaking && size(lineage.production_models + lineage.dashboards) > 0
    verdict: review
    severity: high
    message: "Models in production or dashboards depend on {{asset.name}}: {{lineage.production_models + lineage.dashboards}}."
    next: Agree the change with their owners.
    tags: [counterfoil-contained]
    incident: true
    justify: true

  - id: other-consumers
    group: lineage
    order: 30
    when: change.breaking && lineage.total > 0
    verdict: warn
    severity: medium
    message: "The change may break what depends on {{asset.name}}: {{lineage.nearest}}."
    tags: [counterfoil-flagged]

  - id: production-table
    group: lineage
    order: 40
    when: change.breaking && asset.production
    verdict: warn
    severity: low
    message: "{{asset.name}} is in production, and may have consumers that the catalog does not know."
    tags: [counterfoil-flagged]

  - id: no-consumers
    group: lineage
    order: 50
    when: change.breaking && asset.exists
    verdict: allow
    severity: info
    message: "Nothing depends on {{asset.name}}, and it is not in production."

  - id: risk-critical
    group: score
    order: 10
    when: change.score >= 80
    verdict: deny
    severity: critical
    message: "The risk is {{change.score}} of 100, which is critical."
    next: No approval unlocks this. Lower the factors of the score (name an owner, move consumers, resolve incidents), and ask again.
    tags: [counterfoil-denied]

  - id: risk-high
    group: score
    order: 20
    when: change.score >= 50
    verdict: review
    severity: high
    message: "The risk is {{change.score}} of 100, which is high."
    justify: true

  - id: risk-medium
    group: score
    order: 30
    when: change.score >= 25
    verdict: review
    severity: medium
    message: "The risk is {{change.score}} of 100, which is medium."
    justify: true

  - id: risk-low
    group: score
    order: 40
    when: change.resolution == 'resolved'
    verdict: allow
    severity: info
    message: "The risk is {{change.score}} of 100, which is low."
