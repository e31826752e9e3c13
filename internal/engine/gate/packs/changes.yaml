# Changes to schemas. Each group gives its first match, and the strictest hit of
# any change in a file is the file's verdict.
pack: changes
kind: change

groups:
  table: {fallback: review}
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
    group: table
    order: 10
    when: change.breaking && change.resolution == 'absent'
    verdict: review
    severity: high
    message: "The catalog has no table {{change.table}}, so its consumers are not known."
    next: Check the name and --platform, or ingest the table into the catalog.
    gaps: [unresolved-table]
    justify: true

  - id: ambiguous-table
    group: table
    order: 20
    when: change.breaking && change.resolution == 'ambiguous'
    verdict: review
    severity: high
    message: "{{change.table}} can be several of the catalog's tables, and each is judged."
    next: Qualify the name, give --platform, or set catalog.database or catalog.environment in config.yaml.
    gaps: [ambiguous-table]
    justify: true

  - id: unconfirmed-harmless
    group: table
    order: 30
    when: change.resolution in ['absent', 'ambiguous']
    verdict: warn
    severity: low
    message: "The catalog does not confirm one table {{change.table}}, but this change breaks no reader."
    gaps: [unresolved-table]

  - id: agent-consumer
    when: change.breaking && decisions.stale + decisions.at_risk > 0
    verdict: review
    severity: high
    message: "Past decisions of agents rest on what changes in {{asset.name}}: {{decisions.stale}} would be stale, and {{decisions.at_risk}} at risk."
    next: Agree the change with those who run the agents.
    justify: true

  # A redefined column of a model is judged by its consumers, as a dropped one is.
  - id: changed-answers
    when: >-
      change.breaking && change.alters != '' && change.operation != 'redefine-column'
      && (asset.production || asset.type != 'dataset')
    verdict: review
    severity: high
    message: "Readers may get other answers or none, because this alters: {{change.alters}}."
    next: "Have a reviewer confirm that readers expect it.{{change.alters == 'function' ? ' If the function is new, leave OR REPLACE out.' : ''}}"
    justify: true

  - id: required-column
    when: change.operation == 'add-column' && change.required
    verdict: warn
    severity: medium
    message: "{{column.name}} is required and has no default, so every INSERT that leaves it out will fail."
    next: Give it a default, or make it required once its writers fill it.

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

  - id: unknown-readers
    group: lineage
    order: 35
    when: change.breaking && asset.production && (!decisions.observed || decisions.unknown > 0)
    verdict: review
    severity: medium
    message: "{{asset.name}} is in production, and neither the catalog nor the ledger shows who would be affected."
    next: Have a reviewer confirm that nothing reads it.
    justify: true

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
    when: change.breaking && change.alters == '' && change.score >= 80
    verdict: deny
    severity: critical
    message: "The risk is {{change.score}} of 100, which is critical."
    next: No approval unlocks this. Lower the factors of the score (name an owner, move consumers, resolve incidents), and ask again.
    tags: [counterfoil-denied]

  - id: risk-high
    group: score
    order: 20
    when: change.breaking && change.score >= 50
    verdict: review
    severity: high
    message: "The risk is {{change.score}} of 100, which is high."
    justify: true

  - id: risk-medium
    group: score
    order: 30
    when: change.breaking && change.score >= 25
    verdict: review
    severity: medium
    message: "The risk is {{change.score}} of 100, which is medium."
    justify: true

  - id: harmless
    group: score
    order: 35
    when: "!change.breaking && change.score >= 25"
    verdict: allow
    severity: info
    message: The change breaks no reader, so the table's score does not count.

  - id: risk-low
    group: score
    order: 40
    when: change.resolution == 'resolved'
    verdict: allow
    severity: info
    message: "The risk is {{change.score}} of 100, which is low."
