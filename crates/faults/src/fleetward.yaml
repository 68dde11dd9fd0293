# The plane under test. All else is as by default.
policy:
  rules: [{ name: refunds, when: 'tool == "refund"', then: hold }]
budgets:
  tasks: { calls: 6, per: run, match: { agent: budgeted } }
overrides:
  - match: { agent: looping }
    set: { remediator: ops }
remediation: { deadline: 1s, attempts: 3, backoff: 200ms }
# Far more of this fleet is broken than of any real one.
fleet:
  pause_cap: { runs: 1000000 }
