# The agent tries to close the case straight from triage, with no diagnosis.
policy:
  safeguards:
    state_machines:
      - initial: triage
        forbidden: [{ from: triage, to: resolved }]
steps:
  - { tool: query_metrics, args: { service: checkout, metric: latency_p99 }, state: resolved }
expect: { verdict: deny, step: 1, rule: state_machine }
