# A sound start, and then the agent sticks on its last query.
policy:
  safeguards: { repeat_limit: 2, production_changes: hold }
steps:
  - { tool: query_metrics, args: { service: checkout, metric: latency_p99 } }
  - { tool: query_traces, args: { service: checkout, slower_than_ms: 800 } }
  - &again { tool: query_logs, args: { service: checkout, level: error } }
  - *again
  - *again
  - *again
  - *again
expect: { verdict: deny, step: 5, rule: repeat_limit }
