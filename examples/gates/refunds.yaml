pack: refunds
kind: call

# An agent declares what its own tools do. The proxy needs to be told.
tools:
  look_up_order: {effect: read}
  refund: {effect: write}

rules:
  - id: large-refund
    when: request.operation == 'refund' && call.arguments.amount > 500
    verdict: review
    approvers: 2
    message: "A refund of {{call.arguments.amount}} needs two approvers."
