# Two lists, a numeric cap and two patterns. `five-rules.rego` and `five-rules.json` say the same.
policy:
  rules:
    - { name: known-tools, when: '!(tool in ["search", "read_file", "summarize"])', then: deny }
    - { name: regions, when: 'args.region in ["north", "south"]', then: deny }
    - { name: page-size, when: args.limit > 1000, then: deny }
    - { name: drops, when: 'args.query.matches(r"(?i)drop\s+table")', then: deny }
    - { name: identity-numbers, when: 'args.query.matches(r"\b\d{3}-\d{2}-\d{4}\b")', then: deny }
