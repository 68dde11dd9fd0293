# The agent asks one question again and again. The third time is refused.
policy:
  safeguards: { repeat_limit: 2 }
steps:
  - &again { tool: query_logs, args: { service: checkout, level: error } }
  - *again
  - *again
  - *again
  - *again
expect: { verdict: deny, step: 3, rule: repeat_limit }
