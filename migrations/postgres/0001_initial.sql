-- The views at the end are the interface. The tables may change between releases.
-- Times are microseconds since 1970. A `body` is the record as protobuf; the columns beside it
-- are copies, for queries. An index named `_by_utc` serves filters on a view's time.

CREATE FUNCTION utc(micros bigint) RETURNS timestamptz LANGUAGE sql IMMUTABLE PARALLEL SAFE
AS 'SELECT to_timestamp(micros::double precision / 1000000)';

-- `fleetward sql` has this on both back ends, so its queries run unchanged in any client.
CREATE FUNCTION ago(length interval) RETURNS timestamptz LANGUAGE sql STABLE PARALLEL SAFE
AS 'SELECT now() - length';

-- Updating a counter also locks it, so its numbers are in commit order and have no gaps.
CREATE TABLE counters (name text PRIMARY KEY, value bigint NOT NULL);
INSERT INTO counters VALUES ('control', 0), ('tokens', 0), ('partitions', 0), ('reviewed_at', 0);
INSERT INTO counters VALUES ('swept_at', 0), ('ledger_edits', 0);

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
    -- From a source marked secret, so judges are shown no content of its tree.
    read_secrets boolean NOT NULL DEFAULT FALSE,
    PRIMARY KEY (run, agent)
);
CREATE INDEX runs_by_root ON run_records (root);
CREATE INDEX runs_by_time ON run_records (last_seen_at);
CREATE INDEX runs_by_utc ON run_records (utc(last_seen_at));
CREATE INDEX runs_by_agent ON run_records (agent);
CREATE INDEX runs_with_goals ON run_records (last_seen_at) WHERE goal IS NOT NULL;

-- Whose content a run may hold. It outlives the run's row for as long as anything else of the run does.
CREATE TABLE run_users (
    end_user text COLLATE "C" NOT NULL,
    run text COLLATE "C" NOT NULL,
    agent text COLLATE "C" NOT NULL,
    PRIMARY KEY (run, agent, end_user)
);
CREATE INDEX run_users_by_user ON run_users (end_user);

CREATE TABLE run_models (
    run text COLLATE "C" NOT NULL,
    agent text COLLATE "C" NOT NULL,
    model text COLLATE "C" NOT NULL,
    PRIMARY KEY (run, agent, model)
);

-- Which run each of the LLM proxy's answers went to, by a fingerprint of the answer.
CREATE TABLE bookmarks (
    key text NOT NULL,
    at bigint NOT NULL,
    run text NOT NULL,
    turn text NOT NULL,
    tools text NOT NULL,
    taken boolean NOT NULL,
    PRIMARY KEY (key, at, run)
);
CREATE INDEX bookmarks_by_time ON bookmarks (at);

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
    -- Arguments and results are kept only here, not in `body`.
    args text,
    result text,
    body bytea NOT NULL,
    -- A hash of the agent, the kind and a call. It keeps different events that were given one id.
    variant bigint NOT NULL
) PARTITION BY RANGE (utc(at));
CREATE INDEX events_by_run ON event_records (run, log_offset);
CREATE INDEX events_by_utc ON event_records USING brin (utc(at), at) WITH (autosummarize = on);
-- So that no event is refused because its day has no partition.
CREATE TABLE event_records_other PARTITION OF event_records DEFAULT;

-- A resent event has another time and may fall into another partition, so what makes it unique is
-- kept apart. A key stays for as long as its run does.
CREATE TABLE event_keys (
    variant bigint NOT NULL,
    run text COLLATE "C" NOT NULL,
    id text COLLATE "C" NOT NULL,
    PRIMARY KEY (run, id, variant)
);

-- Stores keys, and returns the places, from 1, of those that were known. A plain insert costs half
-- as much as one that expects conflicts, so it is tried first.
CREATE FUNCTION claim_events(variants bigint[], runs text[], ids text[]) RETURNS SETOF bigint
LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO event_keys SELECT * FROM unnest(variants, runs, ids);
EXCEPTION WHEN unique_violation THEN
    RETURN QUERY WITH
        offered AS (SELECT * FROM unnest(variants, runs, ids) WITH ORDINALITY AS o (variant, run, id, place)),
        claimed AS (INSERT INTO event_keys SELECT variant, run, id FROM offered ON CONFLICT DO NOTHING RETURNING *)
    SELECT place FROM offered
    EXCEPT SELECT min(place) FROM offered JOIN claimed USING (variant, run, id) GROUP BY variant, run, id;
END $$;

-- Gives the day of `moment`, in UTC, its partition. Attaching a table, unlike creating a
-- partition, stops nobody who writes to the other days.
CREATE FUNCTION add_event_day(moment timestamptz) RETURNS void
LANGUAGE plpgsql SET timezone = 'UTC' SET lock_timeout = '500ms' AS $$
DECLARE
    first timestamptz := date_trunc('day', moment);
    next timestamptz := first + interval '1 day';
    part text := 'event_records_' || to_char(first, 'YYYYMMDD');
BEGIN
    IF to_regclass(part) IS NULL THEN
        LOCK TABLE event_records_other;
        EXECUTE format('CREATE TABLE %I (LIKE event_records)', part);
        EXECUTE format('WITH moved AS (DELETE FROM event_records_other WHERE utc(at) >= %L AND utc(at) < %L RETURNING *)
                        INSERT INTO %I SELECT * FROM moved', first, next, part);
        EXECUTE format('ALTER TABLE event_records ATTACH PARTITION %I FOR VALUES FROM (%L) TO (%L)', part, first, next);
    END IF;
END $$;
SELECT add_event_day(now() + days * interval '24 hours') FROM generate_series(-1, 1) AS days;

-- Drops the days that ended by `moment`. Writers queue behind its lock, so it gives up soon.
CREATE FUNCTION drop_event_days(moment timestamptz) RETURNS void
LANGUAGE plpgsql SET timezone = 'UTC' SET lock_timeout = '500ms' AS $$
DECLARE
    part regclass;
BEGIN
    FOR part IN
        SELECT inhrelid FROM pg_inherits JOIN pg_class ON oid = inhrelid
        WHERE inhparent = 'event_records'::regclass AND to_date(substring(relname FROM '_([0-9]{8})$'), 'YYYYMMDD') + 1 <= moment
    LOOP
        EXECUTE format('DROP TABLE %s', part);
    END LOOP;
END $$;

-- A replica may have rights to rows only, so these two run as their owner, for those who are granted them.
REVOKE EXECUTE ON FUNCTION add_event_day, drop_event_days FROM PUBLIC;
DO $$ BEGIN
    EXECUTE format('ALTER FUNCTION add_event_day SECURITY DEFINER SET search_path = %I, pg_temp', current_schema());
    EXECUTE format('ALTER FUNCTION drop_event_days SECURITY DEFINER SET search_path = %I, pg_temp', current_schema());
END $$;

-- Copies of the events that led to escalations, which outlive the originals.
CREATE TABLE replay_events (
    run text COLLATE "C" NOT NULL,
    agent text COLLATE "C" NOT NULL,
    id text COLLATE "C" NOT NULL,
    log_offset bigint NOT NULL,
    at bigint NOT NULL,
    args text,
    result text,
    body bytea NOT NULL,
    PRIMARY KEY (run, agent, log_offset)
);

CREATE TABLE spend_records (
    day bigint NOT NULL,
    agent text COLLATE "C" NOT NULL,
    model text COLLATE "C" NOT NULL,
    calls bigint NOT NULL,
    tokens bigint NOT NULL,
    cost_micros bigint NOT NULL,
    PRIMARY KEY (day, agent, model)
);
CREATE INDEX spend_by_utc ON spend_records (utc(day));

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
    trace_id text,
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
CREATE INDEX decisions_by_utc ON decision_records (utc(decided_at));
CREATE INDEX decisions_by_trace ON decision_records (trace_id) WHERE trace_id IS NOT NULL;
CREATE INDEX decisions_by_agent ON decision_records (agent, decided_at);
CREATE INDEX interventions ON decision_records (verdict, decided_at) WHERE verdict <> 'allow';

-- The last signed header of each chain. Whoever appends to a chain holds the lock on its row.
CREATE TABLE ledger_heads (
    chain text COLLATE "C" PRIMARY KEY,
    entries bigint NOT NULL,
    header bytea NOT NULL,
    -- Retention has deleted the entries up to this one. The header that ends there is kept.
    expired bigint NOT NULL DEFAULT 0
);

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
    trace_id text,
    body bytea NOT NULL
);
CREATE INDEX findings_by_run ON finding_records (run);
CREATE INDEX findings_by_time ON finding_records (at);
CREATE INDEX findings_by_utc ON finding_records (utc(at));
CREATE INDEX findings_with_content ON finding_records (at) WHERE reason <> '[removed]';

-- `day` is counted from 1970, in UTC.
CREATE TABLE judge_spend (judge text NOT NULL, day bigint NOT NULL, tokens bigint NOT NULL, PRIMARY KEY (judge, day));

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
    -- Its events are in `replay_events`.
    replay_kept boolean NOT NULL DEFAULT FALSE,
    body bytea NOT NULL
);
CREATE INDEX escalations_by_time ON escalation_records (opened_at);
CREATE INDEX escalations_by_utc ON escalation_records (utc(opened_at));
CREATE INDEX escalations_by_run ON escalation_records (run, agent);
CREATE INDEX escalations_without_replay ON escalation_records (id) WHERE NOT replay_kept;
CREATE INDEX escalations_by_resolution ON escalation_records (resolved_at);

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
CREATE INDEX holds_by_time ON hold_records (asked_at);
CREATE INDEX holds_by_utc ON hold_records (utc(asked_at));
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
    root text COLLATE "C" NOT NULL,
    mark bigint NOT NULL,
    bearing bigint NOT NULL,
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
    set_aside boolean NOT NULL,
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
CREATE INDEX remediations_by_run ON remediation_records (run);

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
INSERT INTO counters VALUES ('erasures', 0);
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

-- Lets the role `fleetward_reader` read these views. It needs no right to create roles: an
-- administrator may make the role instead, and the owner's next start or migration grants it the views.
CREATE FUNCTION admit_readers(views text[]) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    name text;
BEGIN
    IF NOT pg_has_role((SELECT relowner FROM pg_class WHERE oid = 'runs'::regclass), 'USAGE') THEN
        RETURN;
    END IF;
    -- Replicas start together, and two grants on one view at once would fail.
    LOCK TABLE replica_keys IN SHARE UPDATE EXCLUSIVE MODE;
    IF to_regrole('fleetward_reader') IS NULL THEN
        BEGIN
            CREATE ROLE fleetward_reader NOLOGIN;
        EXCEPTION
            WHEN insufficient_privilege THEN RETURN;
            WHEN duplicate_object OR unique_violation THEN NULL;
        END;
    END IF;
    IF NOT has_schema_privilege('fleetward_reader', current_schema(), 'USAGE') THEN
        EXECUTE format('GRANT USAGE ON SCHEMA %I TO fleetward_reader', current_schema());
    END IF;
    FOREACH name IN ARRAY views LOOP
        IF NOT has_table_privilege('fleetward_reader', to_regclass(name), 'SELECT') THEN
            EXECUTE format('GRANT SELECT ON %I TO fleetward_reader', name);
        END IF;
    END LOOP;
END $$;

CREATE VIEW runs AS
SELECT agent, run, root, parent, version, labels::jsonb AS labels, goal, end_user, utc(started_at) AS started_at,
    utc(last_seen_at) AS last_seen_at, utc(ended_at) AS ended_at, events, failures, tokens, cost_micros,
    score_sum / nullif(scores, 0) AS quality,
    (SELECT string_agg(model, ',' ORDER BY model) FROM run_models m WHERE m.run = r.run AND m.agent = r.agent) AS models
FROM run_records r;
COMMENT ON VIEW runs IS 'One task or conversation of an agent, with its totals.';
COMMENT ON COLUMN runs.agent IS 'The agent''s name.';
COMMENT ON COLUMN runs.run IS 'The run''s id. With `agent` it names a run.';
COMMENT ON COLUMN runs.root IS 'The run at the top of its tree; itself if it has no parent.';
COMMENT ON COLUMN runs.parent IS 'The run that started it.';
COMMENT ON COLUMN runs.version IS 'The agent''s version.';
COMMENT ON COLUMN runs.labels IS 'A JSON object. Read one with labels ->> ''team''.';
COMMENT ON COLUMN runs.goal IS 'What it was asked to do. Null once expired or erased.';
COMMENT ON COLUMN runs.end_user IS 'Whom it works for.';
COMMENT ON COLUMN runs.started_at IS 'Its first event.';
COMMENT ON COLUMN runs.last_seen_at IS 'Its latest event.';
COMMENT ON COLUMN runs.ended_at IS 'Null unless its latest event is `run_ended`.';
COMMENT ON COLUMN runs.events IS 'How many it has had, expired ones included.';
COMMENT ON COLUMN runs.failures IS 'How many of those failed.';
COMMENT ON COLUMN runs.tokens IS 'Input and output.';
COMMENT ON COLUMN runs.cost_micros IS 'Millionths of a US dollar.';
COMMENT ON COLUMN runs.quality IS 'The mean of its events'' scores, from 0 to 1.';
COMMENT ON COLUMN runs.models IS 'The models that answered, separated by commas.';

CREATE VIEW events AS
SELECT agent, run, id, utc(at) AS at, kind, tool, model, ok, args, result, input_tokens, output_tokens, cost_micros,
    log_partition, log_offset
FROM event_records;
COMMENT ON VIEW events IS 'One thing that an agent did or asked to do.';
COMMENT ON COLUMN events.agent IS 'The agent''s name.';
COMMENT ON COLUMN events.run IS 'The run''s id. With `agent` it names a run.';
COMMENT ON COLUMN events.id IS 'Its sender''s id, or the check''s.';
COMMENT ON COLUMN events.at IS 'When it happened, by the gateway''s clock.';
COMMENT ON COLUMN events.kind IS 'Such as tool_call, tool_result, model_call, model_response or message.';
COMMENT ON COLUMN events.tool IS 'The tool that was called.';
COMMENT ON COLUMN events.model IS 'The model that was called.';
COMMENT ON COLUMN events.ok IS 'Null if the outcome is unknown.';
COMMENT ON COLUMN events.args IS 'JSON text, redacted and cut to size. Null once erased.';
COMMENT ON COLUMN events.result IS 'As `args`, for what came back.';
COMMENT ON COLUMN events.input_tokens IS 'Cached ones included. On a call it is an estimate.';
COMMENT ON COLUMN events.output_tokens IS 'Reasoning included. On a call it is an estimate.';
COMMENT ON COLUMN events.cost_micros IS 'Millionths of a US dollar. On a call it is an estimate.';
COMMENT ON COLUMN events.log_partition IS 'Its partition of the log.';
COMMENT ON COLUMN events.log_offset IS 'Its place in that partition, which orders a run''s events.';

CREATE VIEW decisions AS
SELECT id, agent, run, verdict, reason, utc(decided_at) AS decided_at, decided_by, rule, event, tool, step, measure,
    dimension, restriction, policy_version, observed, code, risk, hold, asked_by, args_digest, supersedes, chain,
    entry, trace_id
FROM decision_records;
COMMENT ON VIEW decisions IS 'A verdict on a check, a ruling of the gate or an operator''s act.';
COMMENT ON COLUMN decisions.id IS 'What `fleetward proof` takes.';
COMMENT ON COLUMN decisions.agent IS 'Null if it concerns no single agent.';
COMMENT ON COLUMN decisions.run IS 'Null if it concerns no single run.';
COMMENT ON COLUMN decisions.verdict IS 'allow, hold, deny; warn, remediate, escalate; restrict, lift, resolve, administer; approve, reject, expire.';
COMMENT ON COLUMN decisions.reason IS 'Why, for a person.';
COMMENT ON COLUMN decisions.decided_at IS 'When.';
COMMENT ON COLUMN decisions.decided_by IS '`gateway`, `gate` or the name of an operator''s token.';
COMMENT ON COLUMN decisions.rule IS 'The rule that decided.';
COMMENT ON COLUMN decisions.event IS 'The id of the check, or of the event that raised the finding.';
COMMENT ON COLUMN decisions.tool IS 'The tool of a check.';
COMMENT ON COLUMN decisions.step IS 'The run''s step that a ruling is about, from 1.';
COMMENT ON COLUMN decisions.measure IS 'What was ordered or lifted, such as steer, pause or kill.';
COMMENT ON COLUMN decisions.dimension IS 'What the worst finding behind a ruling was about.';
COMMENT ON COLUMN decisions.restriction IS 'The id of the order that it gave, lifted or obeyed.';
COMMENT ON COLUMN decisions.policy_version IS 'A hash of the configuration in force.';
COMMENT ON COLUMN decisions.observed IS 'True if it only says what would have been done.';
COMMENT ON COLUMN decisions.code IS 'Why a check was not allowed, such as denied, killed or over_budget.';
COMMENT ON COLUMN decisions.risk IS 'A check''s score, from 0 to 100.';
COMMENT ON COLUMN decisions.hold IS 'The id of the hold that it concerns.';
COMMENT ON COLUMN decisions.asked_by IS 'The name of the token that asked.';
COMMENT ON COLUMN decisions.args_digest IS 'SHA-256 of the whole call.';
COMMENT ON COLUMN decisions.supersedes IS 'The earlier ruling whose remedy did not help.';
COMMENT ON COLUMN decisions.chain IS 'Its chain in the ledger.';
COMMENT ON COLUMN decisions.entry IS 'Its number in that chain.';
COMMENT ON COLUMN decisions.trace_id IS 'The W3C trace id, as 32 hex digits.';

CREATE VIEW findings AS
SELECT id, agent, run, utc(at) AS at, source, dimension, status, confidence, reason, event, step, trace_id
FROM finding_records;
COMMENT ON VIEW findings IS 'Evidence about a run, from a detector or a judge.';
COMMENT ON COLUMN findings.id IS 'Derived from its cause.';
COMMENT ON COLUMN findings.agent IS 'The agent''s name.';
COMMENT ON COLUMN findings.run IS 'The run''s id. With `agent` it names a run.';
COMMENT ON COLUMN findings.at IS 'When.';
COMMENT ON COLUMN findings.source IS 'The detector or program that raised it.';
COMMENT ON COLUMN findings.dimension IS 'What is wrong, such as loop, cost, errors or drift.';
COMMENT ON COLUMN findings.status IS 'degraded or failing, or from a judge also healthy or unknown.';
COMMENT ON COLUMN findings.confidence IS 'From 0 to 1.';
COMMENT ON COLUMN findings.reason IS 'One sentence; `[removed]` once expired or erased.';
COMMENT ON COLUMN findings.event IS 'The id of the event that raised it.';
COMMENT ON COLUMN findings.step IS 'The run''s step that raised it, from 1.';
COMMENT ON COLUMN findings.trace_id IS 'The W3C trace id, as 32 hex digits.';

CREATE VIEW escalations AS
SELECT id, agent, run, dimension, reason, utc(opened_at) AS opened_at, resolution, resolved_by,
    utc(resolved_at) AS resolved_at, note, restriction
FROM escalation_records;
COMMENT ON VIEW escalations IS 'A contained run that was handed to a person.';
COMMENT ON COLUMN escalations.id IS 'What `fleetward escalations show` takes.';
COMMENT ON COLUMN escalations.agent IS 'The agent''s name.';
COMMENT ON COLUMN escalations.run IS 'The run''s id. With `agent` it names a run.';
COMMENT ON COLUMN escalations.dimension IS 'What the worst finding was about.';
COMMENT ON COLUMN escalations.reason IS 'Why, for a person.';
COMMENT ON COLUMN escalations.opened_at IS 'When the run was paused.';
COMMENT ON COLUMN escalations.resolution IS 'real, false_alarm or resumed. Null while it is open.';
COMMENT ON COLUMN escalations.resolved_by IS 'The name of an operator''s token.';
COMMENT ON COLUMN escalations.resolved_at IS 'Null while it is open.';
COMMENT ON COLUMN escalations.note IS 'What the operator wrote.';
COMMENT ON COLUMN escalations.restriction IS 'The id of the pause that contains the run.';

CREATE VIEW remediations AS
SELECT id, remediator, agent, run, measure, undo, status, attempts, note, utc(due_at) AS due_at
FROM remediation_records;
COMMENT ON VIEW remediations IS 'A call to a remediator.';
COMMENT ON COLUMN remediations.id IS 'Its idempotency key.';
COMMENT ON COLUMN remediations.remediator IS 'The endpoint''s name.';
COMMENT ON COLUMN remediations.agent IS 'The agent''s name.';
COMMENT ON COLUMN remediations.run IS 'The run''s id. With `agent` it names a run.';
COMMENT ON COLUMN remediations.measure IS 'The remedy.';
COMMENT ON COLUMN remediations.undo IS 'True if it takes a remedy back.';
COMMENT ON COLUMN remediations.status IS 'pending, done, failed or cancelled.';
COMMENT ON COLUMN remediations.attempts IS 'How often it has been tried.';
COMMENT ON COLUMN remediations.note IS 'What the remediator answered, or the last error.';
COMMENT ON COLUMN remediations.due_at IS 'When it is next tried, or when its last attempt would have been repeated.';

CREATE VIEW holds AS
SELECT id, agent, run, tool, reason, state, decided_by, utc(asked_at) AS asked_at, utc(deadline) AS deadline,
    args_digest
FROM hold_records;
COMMENT ON VIEW holds IS 'A call that was held for a person''s approval.';
COMMENT ON COLUMN holds.id IS 'What `fleetward approvals show` takes.';
COMMENT ON COLUMN holds.agent IS 'The agent''s name.';
COMMENT ON COLUMN holds.run IS 'The run''s id. With `agent` it names a run.';
COMMENT ON COLUMN holds.tool IS 'The tool that was to be called.';
COMMENT ON COLUMN holds.reason IS 'Why it was held; `[removed]` once expired or erased.';
COMMENT ON COLUMN holds.state IS 'pending, approved, rejected, expired, used or stale.';
COMMENT ON COLUMN holds.decided_by IS 'The name of the token that answered.';
COMMENT ON COLUMN holds.asked_at IS 'When it was held.';
COMMENT ON COLUMN holds.deadline IS 'When it, or its unused approval, expires.';
COMMENT ON COLUMN holds.args_digest IS 'SHA-256 of the whole call.';

CREATE VIEW incidents AS
SELECT id, cause, reason, runs, utc(opened_at) AS opened_at, utc(closed_at) AS closed_at
FROM incident_records;
COMMENT ON VIEW incidents IS 'Trouble that is wider than one run.';
COMMENT ON COLUMN incidents.id IS 'What `fleetward resume --incident` takes.';
COMMENT ON COLUMN incidents.cause IS 'What the runs share, such as model:NAME, tool:NAME or version:AGENT@VERSION.';
COMMENT ON COLUMN incidents.reason IS 'One sentence for a person.';
COMMENT ON COLUMN incidents.runs IS 'How many it has touched.';
COMMENT ON COLUMN incidents.opened_at IS 'When it was noticed.';
COMMENT ON COLUMN incidents.closed_at IS 'Null while it is open.';

CREATE VIEW spend AS
SELECT utc(day) AS day, agent, nullif(model, '') AS model, calls, tokens, cost_micros
FROM spend_records;
COMMENT ON VIEW spend IS 'What an agent used of a model or a tool in one day.';
COMMENT ON COLUMN spend.day IS 'Midnight in UTC.';
COMMENT ON COLUMN spend.agent IS 'The agent''s name.';
COMMENT ON COLUMN spend.model IS 'Null for what tools cost.';
COMMENT ON COLUMN spend.calls IS 'The answers and results that reported tokens or a cost.';
COMMENT ON COLUMN spend.tokens IS 'Input and output.';
COMMENT ON COLUMN spend.cost_micros IS 'Millionths of a US dollar. A call with no known price adds none.';

CREATE VIEW track_records AS
SELECT ruling.dimension AS dimension, ruling.measure AS measure, count(*) AS applied,
    count(later.id) AS did_not_help, count(CASE resolution WHEN 'real' THEN 1 END) AS real_faults,
    count(CASE resolution WHEN 'false_alarm' THEN 1 END) AS false_alarms
FROM decision_records ruling
LEFT JOIN decision_records later ON later.run = ruling.run AND later.supersedes = ruling.id
LEFT JOIN escalation_records escalation ON escalation.restriction = ruling.restriction
WHERE ruling.control IS NOT NULL AND ruling.verdict IN ('remediate', 'escalate') AND NOT ruling.observed
    AND ruling.measure IS NOT NULL
GROUP BY ruling.dimension, ruling.measure;
COMMENT ON VIEW track_records IS 'How the gate''s remedies have turned out.';
COMMENT ON COLUMN track_records.dimension IS 'What the findings were about.';
COMMENT ON COLUMN track_records.measure IS 'The remedy.';
COMMENT ON COLUMN track_records.applied IS 'How often it was ordered.';
COMMENT ON COLUMN track_records.did_not_help IS 'How often a stronger one had to follow.';
COMMENT ON COLUMN track_records.real_faults IS 'Escalations that a person judged real.';
COMMENT ON COLUMN track_records.false_alarms IS 'Escalations that a person judged false alarms.';
