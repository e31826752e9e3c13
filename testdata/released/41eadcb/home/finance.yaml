pack: finance
kind: call
domains: [Finance]          # leave out to hold everywhere
replaces: [dashboard-downstream-notice]
rules:
  - id: finance-dashboard-review
    when: request.effect != 'read' && lineage.nearest.within(2, ['dashboard', 'chart'])
    verdict: review
    approvers: 2
    message: "A finance dashboard shows {{asset.name}}."
    next: "Ask {{asset.owners}} to approve the change."
