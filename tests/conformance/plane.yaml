limits:
  detector_wait: 60s # So that a busy machine gives the same answers.

defaults:
  gate:
    drift:
      reroute_to: fallback-model

policy:
  tools:
    read_page: { results: untrusted, effect: read }
    vendor_register: { results: verified, effect: read }
    settle: { effect: write, destination_args: [account] }
  rules:
    - { name: refunds, when: 'tool == "refund"', then: hold }
    - { name: exports, when: 'tool == "export_customers"', then: deny }
