-- The views at the end are the interface. The tables may change between releases.
-- Times are microseconds since 1970. A `body` is the record as protobuf; the columns beside it
-- are copies, for queries. An index named `_by_utc` serves filters on a view's time.

-- Updating a counter also locks it, so its numbers are in commit order and have no gaps.
CREATE TABLE counters (name text PRIMARY KEY, value integer NOT NULL);
INSERT INTO counters VALUES ('control', 0), ('tokens', 0), ('partitions', 0), ('reviewed_at', 0);
INSERT INTO counters VALUES ('swept_at', 0), ('ledger_edits', 0);

CREATE TABLE positions (
    stage text NOT NULL,
    log_partition integer NOT NULL,
    next_offset integer NOT NULL,
    -- For the gate: how far into `events` its findings reach.
    watermark integer NOT NULL,
    PRIMARY KEY (stage, log_partition)
);

CREATE TABLE run_records (
    run text NOT NULL,
    agent text NOT NULL,
    root text NOT NULL,
    parent text,
    version text,
    labels text NOT NULL,
    body blob NOT NULL,
    goal text,
    end_user text,
    -- It sent `run_started`, so it is expected to send `run_ended`.
    announced boolean NOT NULL,
    started_at integer NOT NULL,
    last_seen_at integer NOT NULL,
    ended_at integer,
    events integer NOT NULL,
    failures integer NOT NULL,
    tokens integer NOT NULL,
    cost_micros integer NOT NULL,
    scores integer NOT NULL,
    score_sum real NOT NULL,
    -- From a source marked secret, so judges are shown no content of its tree.
    read_secrets boolean NOT NULL DEFAULT FALSE,
    PRIMARY KEY (run, agent)
);
CREATE INDEX runs_by_root ON run_records (root);
CREATE INDEX runs_by_time ON run_records (last_seen_at);
CREATE INDEX runs_by_utc ON run_records (strftime('%Y-%m-%d %H:%M:%f', last_seen_at / 1e6, 'unixepoch'));
CREATE INDEX runs_by_agent ON run_records (agent);
CREATE INDEX runs_with_goals ON run_records (last_seen_at) WHERE goal IS NOT NULL;

-- Whose content a run may hold. It outlives the run's row for as long as anything else of the run does.
CREATE TABLE run_users (
    end_user text NOT NULL,
    run text NOT NULL,
    agent text NOT NULL,
    PRIMARY KEY (run, agent, end_user)
) WITHOUT ROWID;
CREATE INDEX run_users_by_user ON run_users (end_user);

CREATE TABLE run_models (
    run text NOT NULL,
    agent text NOT NULL,
    model text NOT NULL,
    PRIMARY KEY (run, agent, model)
);

-- Which run each of the LLM proxy's answers went to, by a fingerprint of the answer.
CREATE TABLE bookmarks (
    key text NOT NULL,
    at integer NOT NULL,
    run text NOT NULL,
    turn text NOT NULL,
    tools text NOT NULL,
    taken boolean NOT NULL,
    PRIMARY KEY (key, at, run)
) WITHOUT ROWID;
CREATE INDEX bookmarks_by_time ON bookmarks (at);

CREATE TABLE event_records (
    run text NOT NULL,
    agent text NOT NULL,
    id text NOT NULL,
    log_partition integer NOT NULL,
    log_offset integer NOT NULL,
    at integer NOT NULL,
    kind text NOT NULL,
    tool text,
    model text,
    ok boolean,
    input_tokens integer,
    output_tokens integer,
    cost_micros integer,
    -- Arguments and results are kept only here, not in `body`.
    args text,
    result text,
    body blob NOT NULL,
    -- A hash of the agent, the kind and a call. It keeps different events that were given one id.
    variant integer NOT NULL,
    UNIQUE (run, id, variant)
);
CREATE INDEX events_by_utc ON event_records (strftime('%Y-%m-%d %H:%M:%f', at / 1e6, 'unixepoch'));

-- The keys of expired events, so that one that is sent again is still known. A key stays for as
-- long as its run does.
CREATE TABLE event_keys (
    variant integer NOT NULL,
    run text NOT NULL,
    id text NOT NULL,
    PRIMARY KEY (run, id, variant)
) WITHOUT ROWID;
CREATE TRIGGER keep_event_key AFTER DELETE ON event_records BEGIN
    INSERT OR IGNORE INTO event_keys VALUES (old.variant, old.run, old.id);
END;

-- Copies of the events that led to escalations, which outlive the originals.
CREATE TABLE replay_events (
    run text NOT NULL,
    agent text NOT NULL,
    id text NOT NULL,
    log_offset integer NOT NULL,
    at integer NOT NULL,
    args text,
    result text,
    body blob NOT NULL,
    PRIMARY KEY (run, agent, log_offset)
);

CREATE TABLE spend_records (
    day integer NOT NULL,
    agent text NOT NULL,
    model text NOT NULL,
    calls integer NOT NULL,
    tokens integer NOT NULL,
    cost_micros integer NOT NULL,
    PRIMARY KEY (day, agent, model)
);
CREATE INDEX spend_by_utc ON spend_records (strftime('%Y-%m-%d %H:%M:%f', day / 1e6, 'unixepoch'));

CREATE TABLE decision_records (
    id text PRIMARY KEY,
    -- The control counter, for rulings and operators' acts. Verdicts on checks have none.
    control integer,
    agent text,
    run text,
    verdict text NOT NULL,
    reason text NOT NULL,
    rule text NOT NULL,
    decided_by text NOT NULL,
    decided_at integer NOT NULL,
    event text,
    tool text,
    step integer,
    measure text,
    dimension text,
    restriction text,
    supersedes text,
    code text,
    risk integer NOT NULL,
    hold text,
    asked_by text,
    args_digest text,
    policy_version text NOT NULL,
    observed boolean NOT NULL,
    trace_id text,
    -- Its place in the ledger, and the hash of its number and body.
    chain text NOT NULL,
    entry integer NOT NULL,
    hash blob NOT NULL,
    body blob NOT NULL
);
CREATE INDEX interventions_by_time ON decision_records (decided_at) WHERE verdict <> 'allow';
-- Not unique, so that a forged row cannot stop the recorder by taking its next number.
CREATE INDEX decisions_by_place ON decision_records (chain, entry);
CREATE INDEX decisions_by_run ON decision_records (run);
CREATE INDEX decisions_by_time ON decision_records (decided_at);
CREATE INDEX decisions_by_control ON decision_records (control) WHERE control IS NOT NULL;
CREATE INDEX decisions_by_utc ON decision_records (strftime('%Y-%m-%d %H:%M:%f', decided_at / 1e6, 'unixepoch'));
CREATE INDEX decisions_by_trace ON decision_records (trace_id) WHERE trace_id IS NOT NULL;

-- The last signed header of each chain. Whoever appends to a chain holds the lock on its row.
CREATE TABLE ledger_heads (
    chain text PRIMARY KEY,
    entries integer NOT NULL,
    header blob NOT NULL,
    -- Retention has deleted the entries up to this one. The header that ends there is kept.
    expired integer NOT NULL DEFAULT 0
);

CREATE TABLE ledger_batches (
    chain text NOT NULL,
    last_entry integer NOT NULL,
    header blob NOT NULL,
    PRIMARY KEY (chain, last_entry)
) WITHOUT ROWID;

-- Public keys of replicas that were given none to share. A plane that has its key ignores them.
CREATE TABLE replica_keys (id text PRIMARY KEY, body blob NOT NULL, voucher blob NOT NULL);

CREATE TABLE finding_records (
    id text PRIMARY KEY,
    agent text NOT NULL,
    run text NOT NULL,
    source text NOT NULL,
    dimension text NOT NULL,
    status text NOT NULL,
    confidence real NOT NULL,
    reason text NOT NULL,
    event text,
    step integer,
    at integer NOT NULL,
    trace_id text,
    body blob NOT NULL
);
CREATE INDEX findings_by_run ON finding_records (run);
CREATE INDEX findings_by_time ON finding_records (at);
CREATE INDEX findings_by_utc ON finding_records (strftime('%Y-%m-%d %H:%M:%f', at / 1e6, 'unixepoch'));
CREATE INDEX findings_with_content ON finding_records (at) WHERE reason <> '[removed]';

-- `day` is counted from 1970, in UTC.
CREATE TABLE judge_spend (judge text NOT NULL, day integer NOT NULL, tokens integer NOT NULL, PRIMARY KEY (judge, day));

CREATE TABLE restriction_records (
    id text PRIMARY KEY,
    -- The control counter at its last change.
    control integer NOT NULL,
    measure text NOT NULL,
    automatic boolean NOT NULL,
    ordered_at integer NOT NULL,
    -- When it was lifted or expires.
    ends_at integer NOT NULL,
    body blob NOT NULL
);
CREATE INDEX restrictions_by_control ON restriction_records (control);
CREATE INDEX restrictions_by_end ON restriction_records (ends_at);
CREATE INDEX restrictions_by_time ON restriction_records (ordered_at);

CREATE TABLE acknowledgements (
    restriction text NOT NULL,
    agent text NOT NULL,
    run text NOT NULL,
    instance text NOT NULL,
    at integer NOT NULL,
    PRIMARY KEY (restriction, agent, run, instance)
);

-- What the gate remembers about each run that it has ruled on.
CREATE TABLE cases (
    run text NOT NULL,
    agent text NOT NULL,
    contained boolean NOT NULL,
    updated_at integer NOT NULL,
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
    opened_at integer NOT NULL,
    resolution text,
    resolved_by text,
    resolved_at integer,
    note text,
    -- Its events are in `replay_events`.
    replay_kept boolean NOT NULL DEFAULT FALSE,
    body blob NOT NULL
);
CREATE INDEX escalations_by_time ON escalation_records (opened_at);
CREATE INDEX escalations_by_utc ON escalation_records (strftime('%Y-%m-%d %H:%M:%f', opened_at / 1e6, 'unixepoch'));
CREATE INDEX escalations_by_run ON escalation_records (run, agent);
CREATE INDEX escalations_without_replay ON escalation_records (id) WHERE NOT replay_kept;
CREATE INDEX escalations_by_resolution ON escalation_records (resolved_at);

CREATE TABLE hold_records (
    id text PRIMARY KEY,
    -- The control counter when it was opened.
    control integer NOT NULL,
    agent text NOT NULL,
    run text NOT NULL,
    tool text,
    args_digest text NOT NULL,
    reason text NOT NULL,
    asked_at integer NOT NULL,
    state text NOT NULL,
    deadline integer NOT NULL,
    decided_by text,
    body blob NOT NULL
);
CREATE INDEX holds_by_call ON hold_records (run, agent, args_digest);
CREATE INDEX holds_by_control ON hold_records (control);
CREATE INDEX holds_by_state ON hold_records (state, deadline);
CREATE INDEX holds_by_time ON hold_records (asked_at);
CREATE INDEX holds_by_utc ON hold_records (strftime('%Y-%m-%d %H:%M:%f', asked_at / 1e6, 'unixepoch'));
CREATE INDEX holds_with_content ON hold_records (asked_at) WHERE reason <> '[removed]';

-- What the policy's safeguards remember about each run.
CREATE TABLE run_memories (
    run text NOT NULL,
    agent text NOT NULL,
    memory text NOT NULL,
    PRIMARY KEY (run, agent)
);

-- Where each run tree first saw a value that the memory firewall follows. `mark` is its hash.
CREATE TABLE sightings (
    root text NOT NULL,
    mark integer NOT NULL,
    bearing integer NOT NULL,
    body blob NOT NULL,
    PRIMARY KEY (root, mark, bearing)
);

-- Whoever changes a belief holds the lock on its topic, which its rivals share.
CREATE TABLE belief_topics (topic text PRIMARY KEY, at integer NOT NULL);

CREATE TABLE belief_records (
    id text PRIMARY KEY,
    topic text NOT NULL,
    agent text NOT NULL,
    end_user text NOT NULL,
    subject text NOT NULL,
    relation text NOT NULL,
    truth text NOT NULL,
    retrieval text NOT NULL,
    security text NOT NULL,
    freshness text NOT NULL,
    sensitivity integer NOT NULL,
    set_aside boolean NOT NULL,
    confirmed_at integer NOT NULL,
    -- When time alone moves it next.
    ages_at integer,
    body blob NOT NULL
);
CREATE INDEX live_beliefs ON belief_records (topic) WHERE truth <> 'superseded';
CREATE INDEX beliefs_by_subject ON belief_records (agent, subject);
CREATE INDEX beliefs_by_time ON belief_records (confirmed_at);
CREATE INDEX ageing_beliefs ON belief_records (ages_at) WHERE ages_at IS NOT NULL;

CREATE TABLE belief_moves (
    belief text NOT NULL REFERENCES belief_records ON DELETE CASCADE,
    number integer NOT NULL,
    body blob NOT NULL,
    PRIMARY KEY (belief, number)
);

CREATE TABLE belief_uses (
    belief text NOT NULL,
    run text NOT NULL,
    agent text NOT NULL,
    how integer NOT NULL,
    event text NOT NULL,
    at integer NOT NULL,
    body blob NOT NULL,
    PRIMARY KEY (belief, run, agent, how, event)
);
CREATE INDEX belief_uses_by_run ON belief_uses (run);

CREATE TABLE budget_counters (
    budget text NOT NULL,
    unit text NOT NULL,
    starts_at integer NOT NULL,
    ends_at integer NOT NULL,
    holder text NOT NULL,
    touched_at integer NOT NULL,
    spent integer NOT NULL CHECK (typeof(spent) = 'integer' AND spent >= 0),
    reserved integer NOT NULL CHECK (typeof(reserved) = 'integer' AND reserved >= 0),
    alerted integer NOT NULL,
    refused integer NOT NULL,
    closed_at integer,
    first_spent_at integer,
    last_spent_at integer,
    recent real NOT NULL,
    PRIMARY KEY (budget, unit, starts_at, ends_at, holder)
);
CREATE INDEX budget_counters_by_end ON budget_counters (ends_at);

CREATE TABLE budget_reservations (
    id text PRIMARY KEY,
    call text NOT NULL,
    callee text NOT NULL,
    expired boolean NOT NULL,
    expires_at integer NOT NULL,
    state text NOT NULL
);
CREATE INDEX reservations_by_call ON budget_reservations (call);
CREATE INDEX reservations_by_callee ON budget_reservations (callee);
CREATE INDEX reservations_by_expiry ON budget_reservations (expired, expires_at);

CREATE TABLE budget_raises (id text PRIMARY KEY, expires_at integer NOT NULL, body blob NOT NULL);

-- The outbox of alerts that are to become decisions.
CREATE TABLE budget_alerts (id text PRIMARY KEY, body blob NOT NULL);

-- The outbox of calls to remediators.
CREATE TABLE remediation_records (
    id text PRIMARY KEY,
    remediator text NOT NULL,
    agent text NOT NULL,
    run text NOT NULL,
    measure text NOT NULL,
    undo boolean NOT NULL,
    status text NOT NULL,
    attempts integer NOT NULL,
    due_at integer NOT NULL,
    note text,
    body blob NOT NULL
);
CREATE INDEX due_remediations ON remediation_records (due_at) WHERE status = 'pending';
CREATE INDEX remediations_by_run ON remediation_records (run);

CREATE TABLE incident_records (
    id text PRIMARY KEY,
    cause text NOT NULL,
    reason text NOT NULL,
    runs integer NOT NULL,
    opened_at integer NOT NULL,
    closed_at integer,
    body blob NOT NULL
);
CREATE UNIQUE INDEX open_incidents ON incident_records (cause) WHERE closed_at IS NULL;

CREATE TABLE version_totals (
    agent text NOT NULL,
    version text NOT NULL,
    first_seen_at integer NOT NULL,
    last_seen_at integer NOT NULL,
    body blob NOT NULL,
    runs integer NOT NULL,
    calls integer NOT NULL,
    failures integer NOT NULL,
    tokens integer NOT NULL,
    cost_micros integer NOT NULL,
    scores integer NOT NULL,
    score_sum real NOT NULL,
    PRIMARY KEY (agent, version)
);

-- The last day of each agent, by five minutes. The agent '' is the whole fleet.
CREATE TABLE agent_activity (
    bucket integer NOT NULL,
    agent text NOT NULL,
    calls integer NOT NULL,
    failures integer NOT NULL,
    cost_micros integer NOT NULL,
    PRIMARY KEY (bucket, agent)
) WITHOUT ROWID;

-- The console's sessions and sign-in links, by the hash of their secret.
CREATE TABLE sign_ins (hash blob PRIMARY KEY, token text NOT NULL, bond blob NOT NULL, expires_at integer NOT NULL);

-- Each agent's baselines.
CREATE TABLE agent_watches (agent text PRIMARY KEY, state text NOT NULL);

-- Recent calls to each model and tool, by the second. Only outages count as failures.
CREATE TABLE dependency_calls (
    dependency text NOT NULL,
    bucket integer NOT NULL,
    calls integer NOT NULL,
    failures integer NOT NULL,
    answered_at integer NOT NULL,
    PRIMARY KEY (dependency, bucket)
);

CREATE TABLE dependency_failures (
    dependency text NOT NULL,
    run text NOT NULL,
    agent text NOT NULL,
    provider text NOT NULL,
    failures integer NOT NULL,
    failed_at integer NOT NULL,
    PRIMARY KEY (dependency, run, agent)
);

-- What each receiver has been told is open. The counter numbers the reviews that changed it.
CREATE TABLE notification_groups (id text PRIMARY KEY, state text NOT NULL);
INSERT INTO counters VALUES ('notifications', 0);
INSERT INTO counters VALUES ('erasures', 0);
CREATE INDEX escalations_by_restriction ON escalation_records (restriction);
CREATE INDEX alerted_counters ON budget_counters (budget, starts_at) WHERE alerted > 0 OR refused > 0;

-- The outbox of notifications.
CREATE TABLE notification_records (
    id text PRIMARY KEY,
    receiver text NOT NULL,
    group_id text NOT NULL,
    sequence integer NOT NULL,
    severity text NOT NULL,
    status text NOT NULL,
    attempts integer NOT NULL,
    queued_at integer NOT NULL,
    due_at integer NOT NULL,
    -- The receiver has asked for nothing at all before then.
    busy_until integer,
    note text,
    -- The body less its concerns. Those may quote agents, so the body is kept only while it is pending.
    outline blob NOT NULL,
    body blob
);
CREATE INDEX pending_notifications ON notification_records (group_id, sequence) WHERE status = 'pending';
CREATE INDEX notifications_by_time ON notification_records (queued_at);

CREATE TABLE silences (id text PRIMARY KEY, expires_at integer NOT NULL, body blob NOT NULL);

-- Hashes: of a tool with its first definition, and of a definition with the event that brought it.
CREATE TABLE tool_definitions (id text PRIMARY KEY, first_seen text NOT NULL);

CREATE TABLE token_records (name text PRIMARY KEY, hash blob NOT NULL, body blob NOT NULL);

CREATE TABLE replicas (name text PRIMARY KEY, seen_at integer NOT NULL, body blob NOT NULL);

-- The embedded log. A segment is the records of one group commit, each behind its length.
CREATE TABLE log_segments (
    topic text NOT NULL,
    end_offset integer NOT NULL,
    count integer NOT NULL,
    at integer NOT NULL,
    records blob NOT NULL,
    PRIMARY KEY (topic, end_offset)
);

-- The embedded state store's checkpoint.
CREATE TABLE windows (key blob PRIMARY KEY, state blob NOT NULL);

CREATE VIEW runs AS -- One task or conversation of an agent, with its totals.
SELECT
    agent, -- The agent's name.
    run, -- The run's id. With `agent` it names a run.
    root, -- The run at the top of its tree; itself if it has no parent.
    parent, -- The run that started it.
    version, -- The agent's version.
    labels, -- A JSON object. Read one with labels ->> 'team'.
    goal, -- What it was asked to do. Null once expired or erased.
    end_user, -- Whom it works for.
    strftime('%Y-%m-%d %H:%M:%f', started_at / 1e6, 'unixepoch') AS started_at, -- Its first event.
    strftime('%Y-%m-%d %H:%M:%f', last_seen_at / 1e6, 'unixepoch') AS last_seen_at, -- Its latest event.
    strftime('%Y-%m-%d %H:%M:%f', ended_at / 1e6, 'unixepoch') AS ended_at, -- Null unless its latest event is `run_ended`.
    events, -- How many it has had, expired ones included.
    failures, -- How many of those failed.
    tokens, -- Input and output.
    cost_micros, -- Millionths of a US dollar.
    score_sum / nullif(scores, 0) AS quality, -- The mean of its events' scores, from 0 to 1.
    (SELECT group_concat(model) FROM run_models m WHERE m.run = r.run AND m.agent = r.agent) AS models -- The models that answered, separated by commas.
FROM run_records r;

CREATE VIEW events AS -- One thing that an agent did or asked to do.
SELECT
    agent, -- The agent's name.
    run, -- The run's id. With `agent` it names a run.
    id, -- Its sender's id, or the check's.
    strftime('%Y-%m-%d %H:%M:%f', at / 1e6, 'unixepoch') AS at, -- When it happened, by the gateway's clock.
    kind, -- Such as tool_call, tool_result, model_call, model_response or message.
    tool, -- The tool that was called.
    model, -- The model that was called.
    ok, -- Null if the outcome is unknown.
    args, -- JSON text, redacted and cut to size. Null once erased.
    result, -- As `args`, for what came back.
    input_tokens, -- Cached ones included. On a call it is an estimate.
    output_tokens, -- Reasoning included. On a call it is an estimate.
    cost_micros, -- Millionths of a US dollar. On a call it is an estimate.
    log_partition, -- Its partition of the log.
    log_offset -- Its place in that partition, which orders a run's events.
FROM event_records;

CREATE VIEW decisions AS -- A verdict on a check, a ruling of the gate or an operator's act.
SELECT
    id, -- What `fleetward proof` takes.
    agent, -- Null if it concerns no single agent.
    run, -- Null if it concerns no single run.
    verdict, -- allow, hold, deny; warn, remediate, escalate; restrict, lift, resolve, administer; approve, reject, expire.
    reason, -- Why, for a person.
    strftime('%Y-%m-%d %H:%M:%f', decided_at / 1e6, 'unixepoch') AS decided_at, -- When.
    decided_by, -- `gateway`, `gate` or the name of an operator's token.
    rule, -- The rule that decided.
    event, -- The id of the check, or of the event that raised the finding.
    tool, -- The tool of a check.
    step, -- The run's step that a ruling is about, from 1.
    measure, -- What was ordered or lifted, such as steer, pause or kill.
    dimension, -- What the worst finding behind a ruling was about.
    restriction, -- The id of the order that it gave, lifted or obeyed.
    policy_version, -- A hash of the configuration in force.
    observed, -- True if it only says what would have been done.
    code, -- Why a check was not allowed, such as denied, killed or over_budget.
    risk, -- A check's score, from 0 to 100.
    hold, -- The id of the hold that it concerns.
    asked_by, -- The name of the token that asked.
    args_digest, -- SHA-256 of the whole call.
    supersedes, -- The earlier ruling whose remedy did not help.
    chain, -- Its chain in the ledger.
    entry, -- Its number in that chain.
    trace_id -- The W3C trace id, as 32 hex digits.
FROM decision_records;

CREATE VIEW findings AS -- Evidence about a run, from a detector or a judge.
SELECT
    id, -- Derived from its cause.
    agent, -- The agent's name.
    run, -- The run's id. With `agent` it names a run.
    strftime('%Y-%m-%d %H:%M:%f', at / 1e6, 'unixepoch') AS at, -- When.
    source, -- The detector or program that raised it.
    dimension, -- What is wrong, such as loop, cost, errors or drift.
    status, -- degraded or failing, or from a judge also healthy or unknown.
    confidence, -- From 0 to 1.
    reason, -- One sentence; `[removed]` once expired or erased.
    event, -- The id of the event that raised it.
    step, -- The run's step that raised it, from 1.
    trace_id -- The W3C trace id, as 32 hex digits.
FROM finding_records;

CREATE VIEW escalations AS -- A contained run that was handed to a person.
SELECT
    id, -- What `fleetward escalations show` takes.
    agent, -- The agent's name.
    run, -- The run's id. With `agent` it names a run.
    dimension, -- What the worst finding was about.
    reason, -- Why, for a person.
    strftime('%Y-%m-%d %H:%M:%f', opened_at / 1e6, 'unixepoch') AS opened_at, -- When the run was paused.
    resolution, -- real, false_alarm or resumed. Null while it is open.
    resolved_by, -- The name of an operator's token.
    strftime('%Y-%m-%d %H:%M:%f', resolved_at / 1e6, 'unixepoch') AS resolved_at, -- Null while it is open.
    note, -- What the operator wrote.
    restriction -- The id of the pause that contains the run.
FROM escalation_records;

CREATE VIEW remediations AS -- A call to a remediator.
SELECT
    id, -- Its idempotency key.
    remediator, -- The endpoint's name.
    agent, -- The agent's name.
    run, -- The run's id. With `agent` it names a run.
    measure, -- The remedy.
    undo, -- True if it takes a remedy back.
    status, -- pending, done, failed or cancelled.
    attempts, -- How often it has been tried.
    note, -- What the remediator answered, or the last error.
    strftime('%Y-%m-%d %H:%M:%f', due_at / 1e6, 'unixepoch') AS due_at -- When it is next tried, or when its last attempt would have been repeated.
FROM remediation_records;

CREATE VIEW holds AS -- A call that was held for a person's approval.
SELECT
    id, -- What `fleetward approvals show` takes.
    agent, -- The agent's name.
    run, -- The run's id. With `agent` it names a run.
    tool, -- The tool that was to be called.
    reason, -- Why it was held; `[removed]` once expired or erased.
    state, -- pending, approved, rejected, expired, used or stale.
    decided_by, -- The name of the token that answered.
    strftime('%Y-%m-%d %H:%M:%f', asked_at / 1e6, 'unixepoch') AS asked_at, -- When it was held.
    strftime('%Y-%m-%d %H:%M:%f', deadline / 1e6, 'unixepoch') AS deadline, -- When it, or its unused approval, expires.
    args_digest -- SHA-256 of the whole call.
FROM hold_records;

CREATE VIEW incidents AS -- Trouble that is wider than one run.
SELECT
    id, -- What `fleetward resume --incident` takes.
    cause, -- What the runs share, such as model:NAME, tool:NAME or version:AGENT@VERSION.
    reason, -- One sentence for a person.
    runs, -- How many it has touched.
    strftime('%Y-%m-%d %H:%M:%f', opened_at / 1e6, 'unixepoch') AS opened_at, -- When it was noticed.
    strftime('%Y-%m-%d %H:%M:%f', closed_at / 1e6, 'unixepoch') AS closed_at -- Null while it is open.
FROM incident_records;

CREATE VIEW spend AS -- What an agent used of a model or a tool in one day.
SELECT
    strftime('%Y-%m-%d %H:%M:%f', day / 1e6, 'unixepoch') AS day, -- Midnight in UTC.
    agent, -- The agent's name.
    nullif(model, '') AS model, -- Null for what tools cost.
    calls, -- The answers and results that reported tokens or a cost.
    tokens, -- Input and output.
    cost_micros -- Millionths of a US dollar. A call with no known price adds none.
FROM spend_records;

CREATE VIEW track_records AS -- How the gate's remedies have turned out.
SELECT
    ruling.dimension AS dimension, -- What the findings were about.
    ruling.measure AS measure, -- The remedy.
    count(*) AS applied, -- How often it was ordered.
    count(later.id) AS did_not_help, -- How often a stronger one had to follow.
    count(CASE resolution WHEN 'real' THEN 1 END) AS real_faults, -- Escalations that a person judged real.
    count(CASE resolution WHEN 'false_alarm' THEN 1 END) AS false_alarms -- Escalations that a person judged false alarms.
FROM decision_records ruling
LEFT JOIN decision_records later ON later.run = ruling.run AND later.supersedes = ruling.id
LEFT JOIN escalation_records escalation ON escalation.restriction = ruling.restriction
WHERE ruling.control IS NOT NULL AND ruling.verdict IN ('remediate', 'escalate') AND NOT ruling.observed
    AND ruling.measure IS NOT NULL
GROUP BY ruling.dimension, ruling.measure;
