# What a call may do, decided before it runs. The strictest answer of any part wins, and whatever
# you leave out keeps the value shown here. docs/policy.md explains each key.
policy:
  # Who may act. While this is empty, anyone may. Once an agent is listed, unlisted agents are
  # denied, and once an agent lists tools or models, so are its calls to others.
  #   billing: { tools: [refund, "crm.*"], models: ["gpt-*"] }
  agents: {}

  # What you know about your tools. A tool with no contract is judged by its risk.
  #   refund:
  #     trust_level: 4
  #     effect: pay
  #     input: { type: object, required: [order, amount] }
  tools: {}

  # A call that declares a trust level passes up to this one, and is held above it.
  # 0 reads, 1 proposes, 2 makes isolated artefacts, 3 changes something local and reversible,
  # 4 has an outside or shared effect. Level 5 is always denied.
  trust:
    allow_up_to: 3

  # Your own conditions, in CEL. `then` is deny, hold, or allow, which lifts a hold for risk and
  # nothing else.
  #   - name: large-refunds
  #     when: tool == "refund" && args.amount > 500
  #     then: hold
  rules: []

  safeguards:
    # Deny a call that the run has already made this often, with the same arguments, among its last
    # 32. Off, because healthy agents poll and rerun tests; the loop detector tells the difference.
    repeat_limit: never
    # A deploy, restart or reconfiguration that names no test environment: allow, hold or deny.
    # One that names production scores at least 60, and so is held for its risk anyway.
    production_changes: allow
    # The states that a run goes through, and the moves between them that are forbidden.
    state_machines: []

  # Every call is parsed and scored from 0 to 100. Everyday work, such as cleaning up inside the
  # working folder, is under 50. Irreversible acts outside it are 50 to 89, catastrophes 90 or more.
  risk:
    # The scores from which a call is held and denied, at each severity. A raised severity never
    # has a higher threshold than the one before it.
    thresholds:
      active: { hold: 50, deny: 90 }
      observe: { hold: 40, deny: 85 }
      cooldown: { hold: 30, deny: 80 }
    # What you know about your own commands, tools and paths. See docs/risk.md.
    knowledge: {}

  # The memory firewall; see docs/memory.md. The first three are allow, hold or deny.
  memory:
    # A call sends or pays to a destination that came only from a tool with `results: untrusted`.
    untrusted_destinations: hold
    # A call sends out data that came from a tool with `sensitivity: secret`.
    secrets_outward: hold
    # A call that changes something cites a belief that is not supported, clean and unexpired.
    doubtful_beliefs: hold
    # The most sensitive beliefs that a run may recall.
    recall_up_to: internal
    # Counted from when a source last confirmed a belief.
    stale_after: 7d
    expire_after: 30d

  holds:
    # How long a hold waits for an answer, and an approval for its call.
    deadline: 15m
