policy:
  tools:
    fetch: { results: untrusted, effect: read }
    vault: { sensitivity: secret, effect: read }
    crm:
      results: trusted
      claims: [{ each: /vendors, subject: /name, relation: account, object: /account }]
    pay:
      effect: pay
      input: { type: object, properties: { to: { type: string }, amount: { type: number } }, additionalProperties: false }
