-- Fills a plane's new Postgres database with six days of a fleet, for timing pages and queries:
--
--     psql "$FLEETWARD_POSTGRES_URL" -v agents=10000 -f crates/bench/history.sql
--
-- Each agent gets 20 runs of 50 events, and the run `marathon` has 10,000 steps. The decisions are
-- not signed, so the ledger of this database does not verify, and the events have no keys, so
-- they must not be sent again.
\set ON_ERROR_STOP on
SET synchronous_commit = off;
SET jit = off;
SET max_parallel_workers_per_gather = 0;
SELECT (extract(epoch FROM now()))::bigint AS now, :agents * 20 AS runs \gset
SELECT add_event_day(now() - days * interval '24 hours') FROM generate_series(0, 7) AS days \g /dev/null

-- Bodies are protobuf. A message that is given in several pieces is read as one.
CREATE SCHEMA pb;
CREATE FUNCTION pb.wide(n bigint) RETURNS bytea LANGUAGE sql IMMUTABLE AS $$
    SELECT substring(int8send(((n & 127) << 32) | (((n >> 7) & 127) << 24) | (((n >> 14) & 127) << 16)
        | (((n >> 21) & 127) << 8) | (n >> 28) | x'8080808000'::bigint) FROM 4) $$;
CREATE FUNCTION pb.varint(n bigint) RETURNS bytea LANGUAGE plpgsql IMMUTABLE AS $$
    BEGIN RETURN CASE WHEN n < 128 THEN substring(int8send(n) FROM 8) ELSE pb.wide(n) END; END $$;
CREATE FUNCTION pb.number(field int, n bigint) RETURNS bytea LANGUAGE sql IMMUTABLE AS $$
    SELECT coalesce(pb.varint(field * 8) || pb.varint(n), '') $$;
CREATE FUNCTION pb.message(field int, content bytea) RETURNS bytea LANGUAGE plpgsql IMMUTABLE AS $$
    BEGIN RETURN coalesce(pb.varint(field * 8 + 2) || pb.varint(length(content)) || content, ''); END $$;
CREATE FUNCTION pb.text(field int, content text) RETURNS bytea LANGUAGE sql AS $$
    SELECT pb.message(field, convert_to(content, 'UTF8')) $$;
CREATE FUNCTION pb.time(field int, seconds bigint) RETURNS bytea LANGUAGE sql IMMUTABLE AS $$
    SELECT coalesce(pb.varint(field * 8 + 2) || '\x0608'::bytea || pb.wide(seconds), '') $$;

-- Every fifth run is a child of the one before. One in a hundred is paused, and the latest of those wait.
CREATE TEMP TABLE fleet AS
SELECT *, pb.text(1, agent) || pb.text(2, '1.4') || pb.message(3, pb.text(1, 'team') || pb.text(2, team)) || pb.text(4, run) AS identity,
    pb.message(1, pb.text(3, agent) || pb.text(4, '1.4') || pb.text(6, run)) AS piece,
    pb.text(7, agent) || pb.text(8, run) AS decision_piece
FROM (
    SELECT n, CASE WHEN n = :runs THEN 'marathon' ELSE 'run-' || lpad(n::text, 7, '0') END COLLATE "C" AS run,
        'agent-' || lpad((n % :agents)::text, 5, '0') AS agent, 'team-' || n % :agents % 40 AS team,
        CASE WHEN n % 5 = 4 THEN 'run-' || lpad((n - 1)::text, 7, '0') END AS parent,
        'agent-' || lpad(((n - 1) % :agents)::text, 5, '0') AS parent_agent,
        'user-' || n % 30011 AS end_user, CASE WHEN n = :runs THEN 30001 ELSE 50 END AS length,
        CASE WHEN n = :runs THEN :now - 30001 ELSE :now - 50 - (:runs - n) * 518400 / :runs END AS start,
        n % 101 = 0 AS paused, n % 101 = 0 AND n > :runs * 0.98 AS waits
    FROM generate_series(0::bigint, :runs) AS n
) AS runs;

-- After its start, a run has a model's answer, a call and its result, again and again, a second apart.
CREATE TEMP TABLE script AS
SELECT *, pb.message(1, pb.text(1, id) || pb.number(2, kind_number) || pb.text(11, tool) || pb.text(19, model)
    || pb.text(12, CASE WHEN tool IS NOT NULL THEN 'c' || (place - 1) / 3 END) || pb.number(16, ok::int)
    || pb.message(21, nullif(pb.number(1, input_tokens) || pb.number(2, output_tokens), '')) || pb.number(22, cost_micros)) AS piece
FROM (
    SELECT place, 'e' || place AS id, kind, kind_number,
        CASE WHEN kind LIKE 'tool%' THEN (ARRAY['search', 'lookup', 'refund', 'send_email'])[(place - 1) / 3 % 4 + 1] END AS tool,
        CASE WHEN kind_number = 6 THEN 'gpt-5' END AS model, CASE WHEN kind_number IN (4, 6) THEN place % 24 <> 15 END AS ok,
        CASE WHEN kind_number = 6 THEN 900 END AS input_tokens, CASE WHEN kind_number = 6 THEN 100 END AS output_tokens,
        CASE WHEN kind_number = 6 THEN 2125 END AS cost_micros,
        CASE WHEN kind_number = 3 THEN '{"order":' || place || '}' END AS args,
        CASE WHEN kind_number = 4 THEN '"order ' || place - 1 || ' is paid"' END AS result
    FROM generate_series(0, 30000) AS place,
        LATERAL (SELECT CASE WHEN place = 0 THEN 1 ELSE (ARRAY[4, 6, 3])[place % 3 + 1] END AS kind_number) AS number,
        LATERAL (SELECT (ARRAY['run_started', '', 'tool_call', 'tool_result', '', 'model_response'])[kind_number] AS kind) AS name
) AS places;
CREATE INDEX ON script (place);
ANALYZE fleet, script;

INSERT INTO run_records (run, agent, root, parent, version, labels, body, goal, end_user, announced,
    started_at, last_seen_at, ended_at, events, failures, tokens, cost_micros, scores, score_sum)
SELECT run, agent, coalesce(parent, run), parent, '1.4', json_build_object('team', team)::text,
    pb.message(1, identity) || pb.message(2, CASE WHEN parent IS NOT NULL THEN pb.message(1, pb.text(1, parent_agent) || pb.text(4, parent)) END),
    'Settle order ' || n, end_user, FALSE, start * 1000000, (start + length - 1) * 1000000,
    CASE WHEN NOT waits AND start < :now - 600 THEN (start + length - 1) * 1000000 END,
    length, (length + 8) / 24, (length + 1) / 3 * 1000, (length + 1) / 3 * 2125, 0, 0
FROM fleet;
INSERT INTO run_models SELECT run, agent, 'gpt-5' FROM fleet;
INSERT INTO run_users SELECT end_user, run, agent FROM fleet;
INSERT INTO spend_records
SELECT started_at / 86400000000 * 86400000000, agent, 'gpt-5', sum(tokens / 1000), sum(tokens), sum(cost_micros)
FROM run_records GROUP BY 1, 2 ORDER BY 1, 2;
INSERT INTO version_totals
SELECT agent, '1.4', min(started_at), max(last_seen_at), pb.text(1, agent) || pb.text(2, '1.4')
        || pb.message(3, pb.text(1, 'team') || pb.text(2, min(labels)::json ->> 'team')),
    count(*), sum(events * 2 / 3), sum(failures), sum(tokens), sum(cost_micros), 0, 0
FROM run_records GROUP BY agent;

-- For the console's worst case, every agent is busy in each five minutes of the hour before and after now.
INSERT INTO agent_activity (bucket, agent, calls, failures, cost_micros)
SELECT (:now / 300 + ahead)::bigint * 300000000, agent, 20 + abs(hashtext(agent || ahead) % 40),
    abs(hashtext(ahead || agent) % 3), abs(hashtext(agent || ahead) % 90000)
FROM generate_series(-12, 12) AS ahead, version_totals ORDER BY 1, 2;
INSERT INTO agent_activity (bucket, agent, calls, failures, cost_micros)
SELECT bucket, '', sum(calls), sum(failures), sum(cost_micros) FROM agent_activity GROUP BY bucket;

CREATE TEMP TABLE paused AS
SELECT *, pb.text(1, 'fnd_' || n) || pb.text(2, 'loops') || pb.text(3, 'loop') || pb.number(4, 2) || '\x29cdccccccccccec3f'::bytea
    || pb.text(6, reason) || pb.message(7, identity) || pb.text(9, 'e48') || pb.number(10, 16) || pb.time(13, at) AS finding
FROM (SELECT *, start + 48 AS at, CASE WHEN NOT waits THEN start + 600 END AS resolved, 1 + (n % 7 = 0)::int AS resolution,
    'The run is making no progress: `send_email` has returned the same result 4 times.' AS reason FROM fleet WHERE paused) AS runs;
INSERT INTO finding_records (id, agent, run, source, dimension, status, confidence, reason, event, step, at, body)
SELECT 'fnd_' || n, agent, run, 'loops', 'loop', 'failing', 0.9, reason, 'e48', 16, at * 1000000, finding FROM paused;
INSERT INTO escalation_records (id, agent, run, dimension, reason, restriction, opened_at, resolution, resolved_by, resolved_at, body)
SELECT 'esc_' || n, agent, run, 'loop', reason, 'res_' || n, at * 1000000,
    CASE WHEN NOT waits THEN (ARRAY['real', 'false_alarm'])[resolution] END, CASE WHEN NOT waits THEN 'admin' END, resolved * 1000000,
    pb.text(1, 'esc_' || n) || pb.text(2, agent) || pb.text(3, run) || pb.text(4, reason) || pb.message(5, finding)
        || pb.text(6, 'res_' || n) || pb.time(7, at) || pb.text(12, 'loop')
        || CASE WHEN waits THEN '' ELSE pb.number(8, resolution) || pb.text(9, 'admin') || pb.time(10, resolved) END
FROM paused;
INSERT INTO restriction_records (id, control, measure, automatic, ordered_at, ends_at, body)
SELECT 'res_' || n, 0, 'pause', TRUE, at * 1000000, coalesce(resolved * 1000000, 9223372036854775807),
    pb.text(1, 'res_' || n) || pb.number(2, 4) || pb.message(3, pb.text(2, agent) || pb.text(3, run)) || pb.text(4, reason)
        || pb.text(5, 'gate') || pb.time(6, at) || pb.number(7, 1) || pb.text(8, 'loop') || pb.time(14, resolved) || pb.message(17, identity)
FROM paused;
INSERT INTO decision_records (id, control, agent, run, verdict, reason, rule, decided_by, decided_at, event, step, measure, dimension,
    restriction, risk, policy_version, observed, chain, entry, hash, body)
SELECT 'rul_' || n, 0, agent, run, 'escalate', reason, 'ladder', 'gate', at * 1000000, 'e48', 16, 'pause', 'loop',
    'res_' || n, 0, 'cfg_1', FALSE, 'history-gate', n, '',
    pb.text(1, 'rul_' || n) || pb.number(2, 6) || pb.text(3, reason) || pb.text(4, 'ladder') || pb.text(5, 'gate') || pb.time(6, at)
        || decision_piece || pb.text(9, 'e48') || pb.number(11, 16) || pb.number(12, 4) || pb.text(13, 'res_' || n) || pb.text(15, 'loop')
FROM paused;
INSERT INTO hold_records (id, control, agent, run, tool, args_digest, reason, asked_at, state, deadline, decided_by, body)
SELECT 'hold_' || n, 0, agent, run, 'refund', md5(run), 'A refund needs approval.', (start + 8) * 1000000,
    CASE WHEN waits THEN 'pending' ELSE 'used' END, (start + 604800) * 1000000, CASE WHEN NOT waits THEN 'admin' END,
    pb.text(1, 'hold_' || n) || pb.number(2, CASE WHEN waits THEN 1 ELSE 5 END) || pb.text(4, 'A refund needs approval.')
        || pb.message(3, pb.text(1, 'e8') || pb.number(2, 3) || pb.text(3, agent) || pb.text(6, run) || pb.text(11, 'refund')
            || pb.message(14, pb.text(1, '{"order":8}')))
        || pb.text(5, 'refunds') || pb.time(8, start + 8) || pb.time(9, start + 604800) || pb.text(13, md5(run))
FROM paused;
INSERT INTO incident_records (id, cause, reason, runs, opened_at, closed_at, body)
SELECT 'inc_' || n, 'tool:search', '`search` is failing.', 40, at * 1000000, resolved * 1000000,
    pb.text(1, 'inc_' || n) || pb.text(2, 'tool:search') || pb.text(3, '`search` is failing.') || pb.number(5, 40)
        || pb.time(6, at) || pb.time(7, resolved)
FROM paused WHERE n % 50 = 0 AND NOT waits;

-- Rows go in by time, as the recorder's do.
SET enable_hashjoin = off;
SET enable_mergejoin = off;

-- A third of the calls are checked, and all of the marathon's. One check in two hundred is denied.
CREATE TEMP TABLE verdicts AS
SELECT place, id, tool, denied, verdict, reason, rule, pb.number(2, 1 + 2 * denied::int) || pb.text(3, reason) || pb.text(4, rule)
    || pb.text(5, 'gateway') || pb.text(9, id) || pb.text(10, tool) || pb.text(16, 'cfg_1') || pb.text(20, code) AS piece, code
FROM script, (VALUES (FALSE, 'allow', '', 'default', NULL), (TRUE, 'deny', 'This agent may not do that.', 'limits', 'denied'))
    AS answers (denied, verdict, reason, rule, code)
WHERE kind = 'tool_call' ORDER BY place;
CREATE INDEX ON verdicts (place);
ANALYZE verdicts;
INSERT INTO decision_records (id, agent, run, verdict, reason, rule, decided_by, decided_at, event, tool, code, risk, asked_by,
    policy_version, observed, trace_id, chain, entry, hash, body)
SELECT named.id, agent, run, verdict, reason, rule, 'gateway', (start + place) * 1000000, v.id, tool, code, 0, 'agent',
    'cfg_1', FALSE, lpad(n::text, 32, '0'), 'history', n * 50 + place, '',
    '\x0a10'::bytea || convert_to(named.id, 'UTF8') || v.piece || decision_piece || '\x320608'::bytea || pb.wide(start + place)
FROM fleet, LATERAL (
    SELECT * FROM verdicts WHERE place < length AND (place % 9 = 8 OR length > 50) AND denied = ((n + place) % 199 = 0) OFFSET 0
) AS v, LATERAL (SELECT 'dec_' || lpad((n * 50 + place)::text, 12, '0') AS id) AS named;

INSERT INTO event_records (run, agent, id, log_partition, log_offset, at, kind, tool, model, ok,
    input_tokens, output_tokens, cost_micros, args, result, body, variant)
SELECT run, agent, id, 0, n * 50 + place, (start + place) * 1000000, kind, tool, model, ok,
    input_tokens, output_tokens, cost_micros, args, result, f.piece || s.piece || '\x0a09da010608'::bytea || pb.wide(start + place), 0
FROM fleet f, LATERAL (SELECT * FROM script WHERE place < length OFFSET 0) AS s;

SET client_min_messages = warning;
DROP SCHEMA pb CASCADE;
VACUUM ANALYZE;
