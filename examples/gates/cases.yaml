cases:
  - name: an edit under a finance dashboard is held
    tool: update_description
    args: &edit {entity_urn: "urn:li:dataset:(urn:li:dataPlatform:postgres,shop.revenue_daily,PROD)"}
    facts: {asset.domains: [Finance], asset.owners: ["urn:li:corpGroup:finance"], lineage.nearest: {chart: 1}}
    verdict: review
    rules: [finance-dashboard-review]

  - name: in another domain it is only noted
    tool: update_description
    args: *edit
    facts: {asset.domains: [Sales], asset.owners: ["urn:li:corpGroup:sales"], lineage.nearest: {chart: 1}}
    verdict: allow
    rules: [dashboard-downstream-notice]

  - name: unreadable lineage holds it
    tool: update_description
    args: *edit
    facts: {asset.domains: [Finance], asset.owners: ["urn:li:corpGroup:finance"]}
    unknown: [lineage.nearest]
    verdict: review

  - name: a search goes through
    tool: search
    verdict: allow
