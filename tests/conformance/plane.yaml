limits:
  detector_wait: 60s # So that a busy machine gives the same answers.

defaults:
  gate:
    drift:
      reroute_to: fallback-model

policy:
  rules:
    - { name: refunds, when: 'tool == "refund"', then: hold }
    - { name: exports, when: 'tool == "export_customers"', then: deny }
