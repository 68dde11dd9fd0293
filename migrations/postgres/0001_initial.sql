-- The views at the end are the interface. The tables may change between releases.
-- Times are microseconds since 1970. A `body` is the record as protobuf; the columns beside it
-- are copies, for queries.

-- Updating a counter also locks it, so its numbers are in commit order and have no gaps.
CREATE TABLE counters (name text PRIMARY KEY, value bigint NOT NULL);
INSERT INTO counters VALUES ('control', 0), ('tokens', 0), ('partitions', 0), ('reviewed_at', 0);

CREATE TABLE positions (
    stage text NOT NULL,
    log_partition bigint NOT NULL,
    next_offset bigint NOT NULL,
    -- For the gate: how far into `events` its findings reach.
    watermark bigint NOT NULL,
    PRIMARY KEY (stage, log_partition)
);

CREATE TABLE run_records (
    run text COLLATE "C" NOT NULL,
    agent text COLLATE "C" NOT NULL,
    root text COLLATE "C" NOT NULL,
    parent text,
    version text,
    labels text NOT NULL,
    body bytea NOT NULL,
    goal text,
    end_user text,
    -- It sent `run_started`, so it is expected to send `run_ended`.
    announced boolean NOT NULL,
    started_at bigint NOT NULL,
    last_seen_at bigint NOT NULL,
    ended_at bigint,
    events bigint NOT NULL,
    failures bigint NOT NULL,
    tokens bigint NOT NULL,
    cost_micros bigint NOT NULL,
    scores bigint NOT NULL,
    score_sum double precision NOT NULL,
    PRIMARY KEY (run, agent)
);
CREATE INDEX runs_by_root ON run_records (root);
CREATE INDEX runs_by_time ON run_records (last_seen_at);

CREATE TABLE run_models (
    run text COLLATE "C" NOT NULL,
    agent text COLLATE "C" NOT NULL,
    model text COLLATE "C" NOT NULL,
    PRIMARY KEY (run, agent, model)
);

CREATE TABLE event_records (
    run text COLLATE "C" NOT NULL,
    agent text COLLATE "C" NOT NULL,
    id text COLLATE "C" NOT NULL,
    log_partition bigint NOT NULL,
    log_offset bigint NOT NULL,
    at bigint NOT NULL,
    kind text NOT NULL,
    tool text,
    model text,
    ok boolean,
    input_tokens bigint,
    output_tokens bigint,
    cost_micros bigint,
    -- Content is kept only here, not in `body`.
    args text,
    result text,
    body bytea NOT NULL,
    -- A hash of a call. With `kind`, it keeps different events that were given one id.
    variant bigint NOT NULL,
    PRIMARY KEY (run, agent, id, kind, variant)
);

CREATE TABLE decision_records (
    id text COLLATE "C" PRIMARY KEY,
    -- The control counter, for rulings and operators' acts. Verdicts on checks have none.
    control bigint,
    agent text COLLATE "C",
    run text COLLATE "C",
    verdict text NOT NULL,
    reason text NOT NULL,
    rule text NOT NULL,
    decided_by text NOT NULL,
    decided_at bigint NOT NULL,
    event text,
    tool text,
    step bigint,
    measure text,
    dimension text,
    restriction text,
    supersedes text,
    code text,
    risk bigint NOT NULL,
    hold text,
    asked_by text,
    args_digest text,
    policy_version text NOT NULL,
    observed boolean NOT NULL,
    -- Its place in the ledger, and the hash of its number and body.
    chain text COLLATE "C" NOT NULL,
    entry bigint NOT NULL,
    hash bytea NOT NULL,
    body bytea NOT NULL
);
CREATE INDEX interventions_by_time ON decision_records (decided_at) WHERE verdict <> 'allow';
-- Not unique, so that a forged row cannot stop the recorder by taking its next number.
CREATE INDEX decisions_by_place ON decision_records (chain, entry);
CREATE INDEX decisions_by_run ON decision_records (run);
CREATE INDEX decisions_by_time ON decision_records (decided_at);
CREATE INDEX decisions_by_control ON decision_records (control) WHERE control IS NOT NULL;

-- The last signed header of each chain. Whoever appends to a chain holds the lock on its row.
CREATE TABLE ledger_heads (chain text COLLATE "C" PRIMARY KEY, entries bigint NOT NULL, header bytea NOT NULL);

CREATE TABLE ledger_batches (
    chain text COLLATE "C" NOT NULL,
    last_entry bigint NOT NULL,
    header bytea NOT NULL,
    PRIMARY KEY (chain, last_entry)
);

-- Public keys of replicas that were given none to share. A plane that has its key ignores them.
CREATE TABLE replica_keys (id text PRIMARY KEY, body bytea NOT NULL, voucher bytea NOT NULL);

CREATE TABLE finding_records (
    id text PRIMARY KEY,
    agent text NOT NULL,
    run text NOT NULL,
    source text NOT NULL,
    dimension text NOT NULL,
    status text NOT NULL,
    confidence double precision NOT NULL,
    reason text NOT NULL,
    event text,
    step bigint,
    at bigint NOT NULL,
    body bytea NOT NULL
);
CREATE INDEX findings_by_run ON finding_records (run);

CREATE TABLE restriction_records (
    id text PRIMARY KEY,
    -- The control counter at its last change.
    control bigint NOT NULL,
    measure text NOT NULL,
    automatic boolean NOT NULL,
    ordered_at bigint NOT NULL,
    -- When it was lifted or expires.
    ends_at bigint NOT NULL,
    body bytea NOT NULL
);
CREATE INDEX restrictions_by_control ON restriction_records (control);
CREATE INDEX restrictions_by_end ON restriction_records (ends_at);
CREATE INDEX restrictions_by_time ON restriction_records (ordered_at);

CREATE TABLE acknowledgements (
    restriction text NOT NULL,
    agent text NOT NULL,
    run text NOT NULL,
    instance text NOT NULL,
    at bigint NOT NULL,
    PRIMARY KEY (restriction, agent, run, instance)
);

-- What the gate remembers about each run that it has ruled on.
CREATE TABLE cases (
    run text NOT NULL,
    agent text NOT NULL,
    contained boolean NOT NULL,
    updated_at bigint NOT NULL,
    state text NOT NULL,
    PRIMARY KEY (run, agent)
);

CREATE TABLE escalation_records (
    id text PRIMARY KEY,
    agent text NOT NULL,
    run text NOT NULL,
    dimension text NOT NULL,
    reason text NOT NULL,
    restriction text NOT NULL,
    opened_at bigint NOT NULL,
    resolution text,
    resolved_by text,
    resolved_at bigint,
    note text,
    body bytea NOT NULL
);
CREATE INDEX escalations_by_time ON escalation_records (opened_at);
CREATE INDEX escalations_by_resolution ON escalation_records (resolved_at);
CREATE INDEX open_escalations ON escalation_records (run, agent) WHERE resolved_at IS NULL;

CREATE TABLE hold_records (
    id text PRIMARY KEY,
    -- The control counter when it was opened.
    control bigint NOT NULL,
    agent text NOT NULL,
    run text NOT NULL,
    tool text,
    args_digest text NOT NULL,
    reason text NOT NULL,
    asked_at bigint NOT NULL,
    state text NOT NULL,
    deadline bigint NOT NULL,
    decided_by text,
    body bytea NOT NULL
);
CREATE INDEX holds_by_call ON hold_records (run, agent, args_digest);
CREATE INDEX holds_by_control ON hold_records (control);
CREATE INDEX holds_by_state ON hold_records (state, deadline);

-- What the policy's safeguards remember about each run.
CREATE TABLE run_memories (
    run text NOT NULL,
    agent text NOT NULL,
    memory text NOT NULL,
    PRIMARY KEY (run, agent)
);

-- Where each run tree first saw a value that the memory firewall follows. `mark` is its hash.
CREATE TABLE sightings (
    root text COLLATE "C" NOT NULL,
    mark bigint NOT NULL,
    bearing bigint NOT NULL,
    at bigint NOT NULL,
    body bytea NOT NULL,
    PRIMARY KEY (root, mark, bearing)
);

-- Whoever changes a belief holds the lock on its topic, which its rivals share.
CREATE TABLE belief_topics (topic text COLLATE "C" PRIMARY KEY, at bigint NOT NULL);

CREATE TABLE belief_records (
    id text COLLATE "C" PRIMARY KEY,
    topic text COLLATE "C" NOT NULL,
    agent text COLLATE "C" NOT NULL,
    end_user text COLLATE "C" NOT NULL,
    subject text COLLATE "C" NOT NULL,
    relation text NOT NULL,
    truth text NOT NULL,
    retrieval text NOT NULL,
    security text NOT NULL,
    freshness text NOT NULL,
    sensitivity bigint NOT NULL,
    confirmed_at bigint NOT NULL,
    -- When time alone moves it next.
    ages_at bigint,
    body bytea NOT NULL
);
CREATE INDEX live_beliefs ON belief_records (topic) WHERE truth <> 'superseded';
CREATE INDEX beliefs_by_subject ON belief_records (agent, subject);
CREATE INDEX beliefs_by_time ON belief_records (confirmed_at);
CREATE INDEX ageing_beliefs ON belief_records (ages_at) WHERE ages_at IS NOT NULL;

CREATE TABLE belief_moves (
    belief text COLLATE "C" NOT NULL REFERENCES belief_records ON DELETE CASCADE,
    number bigint NOT NULL,
    body bytea NOT NULL,
    PRIMARY KEY (belief, number)
);

CREATE TABLE belief_uses (
    belief text COLLATE "C" NOT NULL,
    run text COLLATE "C" NOT NULL,
    agent text COLLATE "C" NOT NULL,
    how bigint NOT NULL,
    event text COLLATE "C" NOT NULL,
    at bigint NOT NULL,
    body bytea NOT NULL,
    PRIMARY KEY (belief, run, agent, how, event)
);
CREATE INDEX belief_uses_by_run ON belief_uses (run);

CREATE TABLE budget_counters (
    budget text COLLATE "C" NOT NULL,
    unit text COLLATE "C" NOT NULL,
    starts_at bigint NOT NULL,
    ends_at bigint NOT NULL,
    holder text COLLATE "C" NOT NULL,
    touched_at bigint NOT NULL,
    spent bigint NOT NULL CHECK (spent >= 0),
    reserved bigint NOT NULL CHECK (reserved >= 0),
    alerted bigint NOT NULL,
    refused bigint NOT NULL,
    closed_at bigint,
    first_spent_at bigint,
    last_spent_at bigint,
    recent double precision NOT NULL,
    PRIMARY KEY (budget, unit, starts_at, ends_at, holder)
);
CREATE INDEX budget_counters_by_end ON budget_counters (ends_at);

CREATE TABLE budget_reservations (
    id text COLLATE "C" PRIMARY KEY,
    call text COLLATE "C" NOT NULL,
    callee text COLLATE "C" NOT NULL,
    expired boolean NOT NULL,
    expires_at bigint NOT NULL,
    state text NOT NULL
);
CREATE INDEX reservations_by_call ON budget_reservations (call);
CREATE INDEX reservations_by_callee ON budget_reservations (callee);
CREATE INDEX reservations_by_expiry ON budget_reservations (expired, expires_at);

CREATE TABLE budget_raises (id text PRIMARY KEY, expires_at bigint NOT NULL, body bytea NOT NULL);

-- The outbox of alerts that are to become decisions.
CREATE TABLE budget_alerts (id text PRIMARY KEY, body bytea NOT NULL);

-- The outbox of calls to remediators.
CREATE TABLE remediation_records (
    id text PRIMARY KEY,
    remediator text NOT NULL,
    agent text NOT NULL,
    run text NOT NULL,
    measure text NOT NULL,
    undo boolean NOT NULL,
    status text NOT NULL,
    attempts bigint NOT NULL,
    due_at bigint NOT NULL,
    note text,
    body bytea NOT NULL
);
CREATE INDEX due_remediations ON remediation_records (due_at) WHERE status = 'pending';

CREATE TABLE incident_records (
    id text PRIMARY KEY,
    cause text NOT NULL,
    reason text NOT NULL,
    runs bigint NOT NULL,
    opened_at bigint NOT NULL,
    closed_at bigint,
    body bytea NOT NULL
);
CREATE UNIQUE INDEX open_incidents ON incident_records (cause) WHERE closed_at IS NULL;

CREATE TABLE version_totals (
    agent text NOT NULL,
    version text NOT NULL,
    first_seen_at bigint NOT NULL,
    last_seen_at bigint NOT NULL,
    body bytea NOT NULL,
    runs bigint NOT NULL,
    calls bigint NOT NULL,
    failures bigint NOT NULL,
    tokens bigint NOT NULL,
    cost_micros bigint NOT NULL,
    scores bigint NOT NULL,
    score_sum double precision NOT NULL,
    PRIMARY KEY (agent, version)
);

-- The last day of each agent, by five minutes. The agent '' is the whole fleet.
CREATE TABLE agent_activity (
    bucket bigint NOT NULL,
    agent text COLLATE "C" NOT NULL,
    calls bigint NOT NULL,
    failures bigint NOT NULL,
    cost_micros bigint NOT NULL,
    PRIMARY KEY (bucket, agent)
);

-- The console's sessions and sign-in links, by the hash of their secret.
CREATE TABLE sign_ins (hash bytea PRIMARY KEY, token text NOT NULL, bond bytea NOT NULL, expires_at bigint NOT NULL);

-- Each agent's baselines.
CREATE TABLE agent_watches (agent text PRIMARY KEY, state text NOT NULL);

-- Recent calls to each model and tool, by the second. Only outages count as failures.
CREATE TABLE dependency_calls (
    dependency text NOT NULL,
    bucket bigint NOT NULL,
    calls bigint NOT NULL,
    failures bigint NOT NULL,
    answered_at bigint NOT NULL,
    PRIMARY KEY (dependency, bucket)
);

CREATE TABLE dependency_failures (
    dependency text NOT NULL,
    run text NOT NULL,
    agent text NOT NULL,
    provider text NOT NULL,
    failures bigint NOT NULL,
    failed_at bigint NOT NULL,
    PRIMARY KEY (dependency, run, agent)
);

-- What each receiver has been told is open. The counter numbers the reviews that changed it.
CREATE TABLE notification_groups (id text PRIMARY KEY, state text NOT NULL);
INSERT INTO counters VALUES ('notifications', 0);
CREATE INDEX escalations_by_restriction ON escalation_records (restriction);
CREATE INDEX alerted_counters ON budget_counters (budget, starts_at) WHERE alerted > 0 OR refused > 0;

-- The outbox of notifications.
CREATE TABLE notification_records (
    id text PRIMARY KEY,
    receiver text NOT NULL,
    group_id text NOT NULL,
    sequence bigint NOT NULL,
    severity text NOT NULL,
    status text NOT NULL,
    attempts bigint NOT NULL,
    queued_at bigint NOT NULL,
    due_at bigint NOT NULL,
    -- The receiver has asked for nothing at all before then.
    busy_until bigint,
    note text,
    -- The body less its concerns. Those may quote agents, so the body is kept only while it is pending.
    outline bytea NOT NULL,
    body bytea
);
CREATE INDEX pending_notifications ON notification_records (group_id, sequence) WHERE status = 'pending';
CREATE INDEX notifications_by_time ON notification_records (queued_at);

CREATE TABLE silences (id text PRIMARY KEY, expires_at bigint NOT NULL, body bytea NOT NULL);

-- Hashes: of a tool with its first definition, and of a definition with the event that brought it.
CREATE TABLE tool_definitions (id text PRIMARY KEY, first_seen text NOT NULL);

CREATE TABLE token_records (name text PRIMARY KEY, hash bytea NOT NULL, body bytea NOT NULL);

CREATE TABLE replicas (name text PRIMARY KEY, seen_at bigint NOT NULL, body bytea NOT NULL);

CREATE VIEW runs AS
SELECT agent, run, root, parent, version, labels::jsonb AS labels, goal, end_user,
    to_timestamp(started_at / 1e6) AS started_at,
    to_timestamp(last_seen_at / 1e6) AS last_seen_at,
    to_timestamp(ended_at / 1e6) AS ended_at,
    events, failures, tokens, cost_micros, score_sum / nullif(scores, 0) AS quality,
    (SELECT string_agg(model, ',' ORDER BY model) FROM run_models m WHERE m.run = r.run AND m.agent = r.agent) AS models
FROM run_records r;

CREATE VIEW events AS
SELECT agent, run, id, to_timestamp(at / 1e6) AS at, kind, tool, model, ok, args, result,
    input_tokens, output_tokens, cost_micros, log_partition, log_offset
FROM event_records;

CREATE VIEW decisions AS
SELECT id, agent, run, verdict, reason,
    to_timestamp(decided_at / 1e6) AS decided_at, decided_by, rule,
    event, tool, step, measure, dimension, restriction, policy_version, observed,
    code, risk, hold, asked_by, args_digest, supersedes, chain, entry
FROM decision_records;

CREATE VIEW findings AS
SELECT id, agent, run,
    to_timestamp(at / 1e6) AS at, source, dimension, status, confidence, reason, event, step
FROM finding_records;

CREATE VIEW escalations AS
SELECT id, agent, run, dimension, reason, to_timestamp(opened_at / 1e6) AS opened_at,
    resolution, resolved_by, to_timestamp(resolved_at / 1e6) AS resolved_at, note
FROM escalation_records;

CREATE VIEW remediations AS
SELECT id, remediator, agent, run, measure, undo, status, attempts, note
FROM remediation_records;

CREATE VIEW holds AS
SELECT id, agent, run, tool, reason, state, decided_by,
    to_timestamp(asked_at / 1e6) AS asked_at,
    to_timestamp(deadline / 1e6) AS deadline
FROM hold_records;

CREATE VIEW incidents AS
SELECT id, cause, reason, runs,
    to_timestamp(opened_at / 1e6) AS opened_at,
    to_timestamp(closed_at / 1e6) AS closed_at
FROM incident_records;

CREATE VIEW track_records AS
SELECT ruling.dimension, ruling.measure,
    count(*) AS applied,
    count(later.id) AS did_not_help,
    count(CASE resolution WHEN 'real' THEN 1 END) AS real_faults,
    count(CASE resolution WHEN 'false_alarm' THEN 1 END) AS false_alarms
FROM decision_records ruling
LEFT JOIN decision_records later ON later.run = ruling.run AND later.supersedes = ruling.id
LEFT JOIN escalation_records escalation ON escalation.restriction = ruling.restriction
WHERE ruling.control IS NOT NULL AND ruling.verdict IN ('remediate', 'escalate') AND NOT ruling.observed
    AND ruling.measure IS NOT NULL
GROUP BY ruling.dimension, ruling.measure;
