event_id: partner-feed-terms
version: 1
effective_at: 2026-01-01T00:00:00Z
recorded_at: 2025-12-15T09:30:00+01:00
source_urn: urn:li:dataset:(urn:li:dataPlatform:postgres,reviews.partner_feed,PROD)
prior:
  license_id: partner-2024
  name: Partner review licence
  permitted_purposes: [training, retrieval, analytics]
  state: approved
  environments: [PROD]
  evidence_ref: contracts/partner-2024.pdf
new:
  license_id: partner-2026
  name: Partner review licence, analytics only
  permitted_purposes: [analytics]
  state: restricted
  environments: [PROD]
  evidence_ref: contracts/partner-2026.pdf
reason: The partner no longer permits training or retrieval.
requester: data-partnerships
replacement_source_urn: urn:li:dataset:(urn:li:dataPlatform:postgres,reviews.approved_feed,PROD)
