"""The examples of docs/operations.md, on a database user with rights to rows only."""

import pytest

from harness import eventually
from support.local import example, shell
from support.plane import Client, Replica
from support.stores import psql

DANGEROUS = {"tool": "bash", "args": {"command": "rm -rf /"}}


def test_a_first_rollout_stops_one_team_and_reports_on_the_rest(cluster_env, tmp_path):
    config = tmp_path / "rollout.yaml"
    config.write_text(example("operations.md", "title=rollout.yaml"))
    with Replica(tmp_path, cluster_env | {"FLEETWARD_CONFIG": str(config)}) as plane:
        enforced = plane.check("billing", "r1", labels={"team": "payments"}, **DANGEROUS)
        assert enforced["verdict"] != "allow"
        assert plane.check("support", "r2", **DANGEROUS)["verdict"] == "allow"

        def look():
            rows = plane.rows(example("operations.md", "sql"))
            assert [row[:2] for row in rows] == [["support", enforced["verdict"]]]

        eventually(look)


def test_a_token_is_rotated(tmp_path):
    with Replica(tmp_path, {}) as plane:
        create = "fleetward tokens create billing-2027-01 --role agent --agent billing"
        old = Client(plane.url, shell(create, tmp_path, plane.env).strip())
        shell(example("operations.md", "sh"), tmp_path, plane.env)
        new = Client(plane.url, (tmp_path / "billing.token").read_text().strip())
        assert new.check("billing", "r1")["verdict"] == "allow"
        assert old.post("/v1/check", {"agent": "billing", "run": "r1"}).status_code == 401


def test_rights_to_rows_are_enough_to_expire_and_erase(cluster_env, database, tmp_path):
    days = "SELECT count(*) FROM pg_inherits WHERE inhparent = 'event_records'::regclass"
    before = psql(database.owner_url, days)
    # As if the last sweep had been a month ago: one day to drop, and today's still to make.
    psql(
        database.owner_url,
        "SELECT drop_event_days(now() + interval '9 days')",
        "SELECT add_event_day(now() - interval '30 days')",
    )
    old_day = psql(database.owner_url, "SELECT to_char(now() - interval '30 days', 'YYYYMMDD')")
    with Replica(tmp_path, cluster_env) as plane:

        def look():
            assert psql(database.owner_url, f"SELECT to_regclass('event_records_{old_day}')") == ""
            assert int(psql(database.owner_url, days)) >= int(before) - 1

        eventually(look)
        plane.check("billing", "r1", end_user="u1", args={"address": "1 High Street"})
        plane.cli("erase", "--end-user", "u1", "--reason", "on request")
        assert plane.rows("SELECT count(*) FROM events WHERE args LIKE '%High%'") == [[0]]
        assert plane.cli("ledger", "verify")["sound"]


@pytest.mark.parametrize(
    "statement",
    ["DROP VIEW decisions", "TRUNCATE decision_records", "CREATE TABLE mine (a int)"],
)
def test_the_replicas_user_cannot_change_the_schema(database, statement):
    database.migrate()
    with pytest.raises(AssertionError, match="permission denied|must be owner"):
        psql(database.url, statement)
