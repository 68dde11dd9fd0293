import os

import pytest
from confluent_kafka.admin import AdminClient

pytest.register_assert_rewrite("harness", "support")

from harness import output  # noqa: E402
from support.local import Process, make_certificates  # noqa: E402
from support.stores import Database  # noqa: E402


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.failed:
        ends = ((log.name, log.read_text().splitlines()[-8:]) for log in Process.logs[-16:])
        report.sections += [(name, "\n".join(lines)) for name, lines in ends]
    return report


@pytest.fixture(scope="session")
def certificates(tmp_path_factory):
    return make_certificates(tmp_path_factory.mktemp("certificates"))


@pytest.fixture
def database():
    with Database() as database:
        yield database


@pytest.fixture
def cluster_env(database):
    """For a replica on the tests' services, with a user that has rights to rows only."""
    kafka, redis = os.environ["FLEETWARD_TEST_KAFKA"], os.environ["FLEETWARD_TEST_REDIS_URL"]
    database.migrate()
    yield {
        "FLEETWARD_KAFKA": kafka,
        "FLEETWARD_REDIS_URL": redis,
        "FLEETWARD_POSTGRES_URL": database.url,
        "FLEETWARD_PREFIX": database.name,
        "FLEETWARD_PARTITIONS": "2",
    }
    admin = AdminClient({"bootstrap.servers": kafka})
    own = [name for name in admin.list_topics().topics if name.startswith(database.name)]
    for deleted in admin.delete_topics(own).values() if own else []:
        deleted.result()
    cli = ["redis-cli", "-u", redis]
    if keys := output([*cli, "--scan", "--pattern", f"{database.name}*"], {}).split():
        output([*cli, "del", *keys], {})
