# Tool calls, and the tools of DataHub's MCP server. Every rule is tried on every
# target, and the strictest hit wins. An "allow" hit is only a note.
pack: calls
kind: call

sensitive: [PII, Sensitive, Confidential, PersonalInformation]

tools:
  search: {effect: read}
  search_documents: {effect: read}
  get_me: {effect: read}
  get_entities: {effect: read, targets: [urns]}
  get_aspect_history: {effect: read, targets: [urns]}
  grep_documents: {effect: read, targets: [urns]}
  list_schema_fields: {effect: read, targets: [urn]}
  get_lineage: {effect: read, targets: [urn], columns: column}
  get_lineage_paths_between: {effect: read, targets: [source_urn, target_urn]}
  get_dataset_queries: {effect: read, targets: [urn], columns: column}
  get_dataset_assertions: {effect: read, targets: [urn], columns: column}

  update_description: {effect: write, targets: [entity_urn], columns: column_path, operands: [description]}
  add_tags: {effect: write, targets: [entity_urns], columns: column_paths, operands: [tag_urns]}
  add_terms: {effect: write, targets: [entity_urns], columns: column_paths, operands: [term_urns]}
  add_glossary_terms: {effect: write, targets: [entity_urns], columns: column_paths, operands: [term_urns]}
  add_owners: {effect: write, targets: [entity_urns], operands: [owner_urns, ownership_type]}
  set_domains: {effect: write, targets: [entity_urns], operands: [domain_urn]}
  add_structured_properties: {effect: write, targets: [entity_urns], operands: [property_values]}
  save_document: {effect: write, targets: [urn, related_assets], operands: [title, content, topics, related_documents]}
  set_lifecycle_stage: {effect: write, targets: [entity_urn, entity_urns], operands: [lifecycle_stage_urn]}
  create_glossary_term: {effect: write}
  create_glossary_term_version: {effect: write}
  add_related_terms: {effect: write}
  accept_or_reject_proposals: {effect: write}

  remove_tags: {effect: remove, targets: [entity_urns], columns: column_paths, operands: [tag_urns]}
  remove_terms: {effect: remove, targets: [entity_urns], columns: column_paths, operands: [term_urns]}
  remove_glossary_terms: {effect: remove, targets: [entity_urns], columns: column_paths, operands: [term_urns]}
  remove_owners: {effect: remove, targets: [entity_urns], operands: [owner_urns, ownership_type]}
  remove_domains: {effect: remove, targets: [entity_urns]}
  remove_structured_properties: {effect: remove, targets: [entity_urns], operands: [property_urns]}

rules:
  # An unlisted tool may read too, so its reply is scrubbed once it is approved.
  - id: pii-read-redact
    when: (request.effect == 'read' || !call.listed) && (asset.labels + asset.column_labels).hasAny(policy.sensitive)
    verdict: redact
    severity: high
    message: "{{asset.name}} is labelled {{(asset.labels + asset.column_labels).among(policy.sensitive)}}, so the reply shows only its structure."
    withhold: true
    redact: [email, phone, phone_number, ssn, social_security_number, address, street_address, date_of_birth, dob,
             full_name, first_name, last_name, credit_card, card_number, ip_address, passport_number]

  - id: pii-mutation-deny
    when: >-
      request.operation in ['update_description', 'set_domains', 'set_lifecycle_stage', 'save_document',
                            'add_structured_properties', 'remove_structured_properties']
      && (asset.labels + column.labels).hasAny(['PII', 'Sensitive', 'Confidential'])
    verdict: deny
    severity: critical
    message: "{{asset.name}} is labelled {{(asset.labels + column.labels).among(policy.sensitive)}}, and an agent may not edit it."
    next: Give the change to a person who owns the asset, to make in DataHub.

  - id: pii-declassification-deny
    when: request.effect == 'remove' && (asset.labels + column.labels).hasAny(policy.sensitive)
    verdict: deny
    severity: critical
    message: "{{asset.name}} is labelled {{(asset.labels + column.labels).among(policy.sensitive)}}, and a removal could declassify it."
    next: Give the change to a person who owns the asset, to make in DataHub.

  - id: pii-classification-encouraged
    when: >-
      request.operation in ['add_tags', 'add_terms', 'add_glossary_terms', 'add_owners']
      && (asset.labels + column.labels).hasAny(policy.sensitive)
    verdict: allow
    severity: info
    message: Adding labels or owners to a sensitive asset is welcome.

  - id: high-blast-radius-review
    when: request.effect != 'read' && lineage.direct >= 3
    verdict: review
    severity: high
    message: "{{lineage.direct}} consumers read {{asset.name}} directly."

  - id: tier1-mutation-review
    when: request.effect != 'read' && asset.tags.hasAny(['Tier1', 'Critical', 'Gold', 'TierCritical', 'TierGold'])
    verdict: review
    severity: high
    message: "{{asset.name}} is in the top tier."

  # DataHub's lineage leads to a feature table's features, and not to the table.
  - id: ml-downstream-review
    when: request.effect != 'read' && lineage.nearest.within(2, ['mlFeatureTable', 'mlFeature', 'mlModel', 'mlModelGroup', 'mlPrimaryKey'])
    verdict: review
    severity: critical
    message: Machine learning depends on {{asset.name}} within 2 hops.

  - id: dashboard-downstream-notice
    when: request.effect != 'read' && lineage.nearest.within(1, ['dashboard', 'chart'])
    verdict: allow
    severity: low
    message: A dashboard or chart shows {{asset.name}}.

  - id: removal-needs-review
    when: request.effect == 'remove'
    verdict: review
    severity: high
    message: A person must confirm every removal.

  - id: unowned-asset-review
    when: request.effect != 'read' && asset.exists && size(asset.owners) == 0
    verdict: review
    severity: medium
    message: "{{asset.name}} has no owner who would notice a mistake."

  - id: deprecated-asset-warn
    when: asset.deprecated
    verdict: allow
    severity: medium
    message: "{{asset.name}} is deprecated."

  - id: unknown-asset-mutation-deny
    when: request.effect != 'read' && asset.urn != '' && !asset.exists
    verdict: deny
    severity: high
    message: "{{asset.name}} is not in the catalog, and writing to it would create it."
    next: Search for the asset, and use its URN exactly as the catalog gives it.

  - id: unlisted-tool-review
    when: "!call.listed"
    verdict: review
    severity: high
    message: No pack says what this tool does, so it counts as a write.
    next: Wait for a reviewer to approve it, or have the operator list the tool in a pack.

  - id: catalog-unavailable-deny
    when: request.effect != 'read' && !catalog.readable
    verdict: deny
    severity: high
    message: The catalog cannot be read, so no write can be judged.
    next: Try again when the catalog can answer; counterfoil doctor checks it.

  - id: recalled-basis-review
    when: request.effect != 'read' && recall.quarantined
    verdict: review
    severity: high
    message: The call rests on something that has been recalled, or has changed since it was used.

  # To hold these too, add unknown to impact.quarantine, or replace this rule.
  - id: doubtful-basis-warn
    when: request.effect != 'read' && !recall.quarantined && recall.state != 'unaffected'
    verdict: warn
    severity: low
    message: The call may rest on something that has been recalled.

  - id: rate-limit-deny
    when: actor.rate_limit > 0 && actor.recent_calls >= actor.rate_limit
    verdict: deny
    severity: medium
    message: "{{actor.name}} has reached its limit of {{actor.rate_limit}} calls."
    next: Wait, then call less often.
