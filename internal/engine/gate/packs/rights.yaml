# What to do with each descendant of a source whose rights have changed. The first
# rule that matches decides. "deny" escalates to a person, and so does a rule that
# cannot be decided.
pack: rights
kind: rights

groups:
  containment: {fallback: deny}

rules:
  - id: R002
    group: containment
    order: 10
    when: "!rights.reached"
    verdict: deny
    severity: high
    message: "The settings say that {{asset.name}} is built from the source, and the catalog shows no path."
    next: Repair the lineage, or correct built_from.

  - id: R001
    group: containment
    order: 20
    when: "!rights.resolved"
    verdict: deny
    severity: high
    message: "The lineage of {{asset.name}} is incomplete."
    next: Ingest what the catalog lacks, and plan again.

  - id: R003
    group: containment
    order: 30
    when: "rights.class == 'unknown'"
    verdict: deny
    severity: high
    message: "It is not known what kind of artifact {{asset.name}} is."
    next: Set its custom property artifact_class.

  - id: R004
    group: containment
    order: 40
    when: "rights.purposes_missing"
    verdict: deny
    severity: high
    message: "It is not known what {{asset.name}} is used for."
    next: Set its custom property purposes.

  - id: R010
    group: containment
    order: 50
    when: "!rights.affected"
    verdict: allow
    severity: info
    message: "{{asset.name}} depends on no lost purpose."

  - id: R020
    group: containment
    order: 60
    when: "rights.class in ['dataset', 'transformation'] && rights.restorable"
    verdict: review
    severity: high
    steps: [rebuild]
    message: "{{asset.name}} can be rebuilt from the replacement."

  - id: R021
    group: containment
    order: 70
    when: "rights.class in ['dataset', 'transformation']"
    verdict: review
    severity: high
    steps: [purge]
    message: "{{asset.name}} cannot be rebuilt from a replacement."

  - id: R022
    group: containment
    order: 80
    when: "rights.class == 'feature' && rights.restorable"
    verdict: review
    severity: high
    steps: [rebuild]
    message: "{{asset.name}} can be rebuilt from the replacement."

  - id: R023
    group: containment
    order: 90
    when: "rights.class == 'feature'"
    verdict: review
    severity: high
    steps: [purge]
    message: "{{asset.name}} cannot be rebuilt from a replacement."

  - id: R030
    group: containment
    order: 100
    when: "rights.class in ['model', 'training_snapshot'] && rights.restorable"
    verdict: review
    severity: high
    steps: [retrain, replace]
    message: "{{asset.name}} can be made again from the replacement."

  - id: R031
    group: containment
    order: 110
    when: "rights.class in ['model', 'training_snapshot']"
    verdict: review
    severity: high
    steps: [freeze, quarantine]
    message: "{{asset.name}} is taken out of use. That is no proof of unlearning."

  - id: R040
    group: containment
    order: 120
    when: "rights.class == 'vector_index' && rights.restorable"
    verdict: review
    severity: high
    steps: [purge, rebuild]
    message: "{{asset.name}} can be filled again from the replacement."

  - id: R041
    group: containment
    order: 130
    when: "rights.class == 'vector_index'"
    verdict: review
    severity: high
    steps: [purge]
    message: "{{asset.name}} cannot be rebuilt from a replacement."

  - id: R042
    group: containment
    order: 140
    when: "rights.class == 'cache'"
    verdict: review
    severity: high
    steps: [purge]
    message: "{{asset.name}} caches what may no longer be used."

  - id: R050
    group: containment
    order: 150
    when: "rights.class in ['api', 'deployment']"
    verdict: review
    severity: high
    steps: [freeze]
    message: "{{asset.name}} serves what may no longer be used."

  - id: R051
    group: containment
    order: 160
    when: "rights.class == 'export'"
    verdict: review
    severity: high
    steps: [quarantine]
    message: "{{asset.name}} is withdrawn. Copies that others hold are not covered."

  - id: R090
    group: containment
    order: 170
    when: "true"
    verdict: deny
    severity: high
    message: "No rule says what to do with {{asset.name}}."
    next: Add a rule to a pack of your own.
