"""The procedures of docs/backups.md."""

import json
import subprocess

import pytest

from support.local import BINARY, example, shell
from support.plane import Client, Replica

VERDICTS = "SELECT run, count(*) FROM decisions WHERE run LIKE 'work-%' GROUP BY run ORDER BY run"


@pytest.fixture
def follow(tmp_path):
    return lambda title, env: shell(example("backups.md", f"title={title}"), tmp_path, env)


def kill(plane, agent):
    plane.cli("kill", "--agent", agent, "--reason", "broken", "--wait", "0")


def work(plane, run):
    for step in range(3):
        assert plane.check("billing", run, args={"step": step})["verdict"] == "allow"
    plane.await_rows(f"SELECT count(*) FROM decisions WHERE run = '{run}'", [[3]])


def save_heads(plane, file):
    file.write_text(json.dumps(plane.cli("ledger", "heads")))
    return file


def fits(plane, heads):
    command = [BINARY, "ledger", "verify", "--json", "--heads", heads]
    return json.loads(subprocess.run(command, env=plane.env, capture_output=True).stdout)["sound"]


def test_a_restored_postgres_catches_up_with_kafka(cluster_env, database, follow, tmp_path):
    stores = {"OWNER_URL": database.owner_url}
    with Replica(tmp_path, cluster_env) as plane:
        work(plane, "work-before")
        kill(plane, "early")
        token = shell("fleetward tokens create old --role viewer", tmp_path, plane.env).strip()
        early_heads = save_heads(plane, tmp_path / "early.jsonl")
        follow("dump", stores)

        work(plane, "work-after")
        plane.get_paused("billing", "costly")
        plane.cli("tokens", "revoke", "old")
        for agent in ["late", *(f"late-{number}" for number in range(8))]:
            kill(plane, agent)
        late_heads = save_heads(plane, tmp_path / "late.jsonl")

        database.drop()
        follow("hold", plane.env)
        plane.stop()
    database.create_again()
    follow("restore", stores)

    with Replica(tmp_path, cluster_env) as plane:
        assert plane.check("early", "e")["code"] == "killed"
        # Its kill is lost, and only the pause of the fleet holds it.
        assert plane.check("late", "l")["code"] == "paused"
        plane.await_rows(VERDICTS, [["work-after", 3], ["work-before", 3]])
        plane.await_rows("SELECT count(*) FROM findings WHERE run = 'costly'", [[1]])
        assert Client(plane.url, token).post("/v1/list_runs", {}).ok

        orders = json.loads((tmp_path / "orders.json").read_text())["restrictions"]
        for order in orders:
            if order["measure"] == "kill" and order["scope"]["agent"] != "early":
                kill(plane, order["scope"]["agent"])
        follow("release", plane.env)
        assert plane.check("late", "l")["code"] == "killed"
        assert plane.check("billing", "costly")["code"] == "paused"
        work(plane, "work-restored")
        assert fits(plane, early_heads) and not fits(plane, late_heads)


def test_a_failover_that_lost_commits_loses_no_record(cluster_env, database, follow, tmp_path):
    stores = {"OWNER_URL": database.owner_url}
    with Replica(tmp_path, cluster_env) as plane:
        work(plane, "work-before")
        follow("dump", stores)
        work(plane, "work-lost")
        kill(plane, "late")
        database.drop()
        database.create_again()
        shell('pg_restore -1 --dbname "$OWNER_URL" fleetward.dump', tmp_path, stores)

        plane.until(lambda: "has lost commits" in plane.log.read_text())
        assert plane.check("late", "l")["code"] == "killed"
        plane.await_rows("SELECT agent FROM decisions WHERE verdict = 'restrict'", [["late"]])
        plane.emit({"agent": "billing", "run": "work-lost", "kind": "run_ended"})
        plane.await_rows(VERDICTS, [["work-before", 3], ["work-lost", 3]])


def test_a_plane_goes_on_with_a_new_log(cluster_env, database, follow, tmp_path):
    with Replica(tmp_path, cluster_env) as plane:
        for run in ["work-1", "work-2", "work-3"]:
            work(plane, run)
        plane.get_paused("billing", "costly")
        plane.cli("resume", "--run", "costly", "--reason", "it may go on")
        kill(plane, "early")
        heads = save_heads(plane, tmp_path / "heads.jsonl")
        plane.stop()

    new_log = cluster_env | {"FLEETWARD_PREFIX": f"{database.name}-2"}
    with pytest.raises(ChildProcessError, match="the topic was"), Replica(tmp_path, new_log) as it:
        it.until(lambda: False)
    follow("new-log", {"OWNER_URL": database.owner_url})
    with Replica(tmp_path, new_log) as plane:
        assert plane.check("early", "e")["code"] == "killed"
        plane.get_paused("billing", "costly")
        work(plane, "work-4")
        assert plane.rows(VERDICTS) == [[f"work-{number}", 3] for number in [1, 2, 3, 4]]
        assert fits(plane, heads)


def test_a_copy_of_a_running_embedded_plane_is_whole(follow, tmp_path):
    with Replica(tmp_path, {"FLEETWARD_ADMIN_TOKEN": ""}) as plane:
        token = (tmp_path / "data/admin.token").read_text().strip()
        admin = Client(plane.url, token)
        work(admin, "work-before")
        kill(admin, "early")
        heads = save_heads(admin, tmp_path / "heads.jsonl")
        # Acknowledged, and so in the copy, whether or not the recorder has come to it.
        admin.check("billing", "work-last")
        follow("copy", {"FLEETWARD_DATA": str(tmp_path / "data")})
        kill(admin, "late")

    restored = {"FLEETWARD_ADMIN_TOKEN": "", "FLEETWARD_DATA": str(tmp_path / "backup")}
    with Replica(tmp_path, restored) as plane:
        admin = Client(plane.url, token)
        assert admin.check("early", "e")["code"] == "killed"
        assert admin.check("late", "l")["verdict"] == "allow"
        admin.await_rows(VERDICTS, [["work-before", 3], ["work-last", 1]])
        admin.get_paused("billing", "costly")
        assert fits(admin, heads)
