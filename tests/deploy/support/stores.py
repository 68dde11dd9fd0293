"""A Kafka, a Redis and a database with only the rights that docs/operations.md lists."""

import os
import re
import secrets
from contextlib import contextmanager
from urllib.parse import urlsplit

from confluent_kafka import admin

from harness import PATIENCE, ROOT, output
from support.local import BINARY, Process, example, free_port, page

PASSWORD = "the-password-of-the-deployment-tests"
SUPERUSER_URL = os.environ["FLEETWARD_TEST_POSTGRES_URL"]


def psql(url, *statements):
    commands = [f"--command={statement}" for statement in statements]
    return output(["psql", "-XAtq", "--set=ON_ERROR_STOP=1", url, *commands], {}).strip()


class Database:
    """The tests' Postgres is shared, so the manual's names get a suffix."""

    def __init__(self):
        self.user = self.name = f"deploy_{secrets.token_hex(4)}"
        self.owner = f"{self.name}_owner"
        server = urlsplit(SUPERUSER_URL).netloc.rpartition("@")[2]
        self.url = f"postgres://{self.user}@{server}/{self.name}"
        self.owner_url = f"postgres://{self.owner}@{server}/{self.name}"
        rights = example("operations.md", "title=rights.sql").replace("fleetward", self.name)
        self.statements = rights.splitlines()

    def __enter__(self):
        psql(SUPERUSER_URL, *self.statements)
        return self

    def __exit__(self, *_):
        self.drop()
        psql(SUPERUSER_URL, f"DROP USER {self.user}, {self.owner}")

    def drop(self):
        psql(SUPERUSER_URL, f"DROP DATABASE IF EXISTS {self.name} WITH (FORCE)")

    def create_again(self):
        psql(SUPERUSER_URL, *(it for it in self.statements if "CREATE USER" not in it))

    def migrate(self, env=None):
        command = [BINARY, "migrate", "--postgres-url", self.owner_url, "--grant", self.user]
        output(command, env or {})


@contextmanager
def strict_redis(folder, certificates):
    port = free_port()
    user = example("operations.md", "title=redis.acl").replace("PASSWORD", PASSWORD)
    settings = f"""
        bind 127.0.0.1
        port 0
        tls-port {port}
        tls-cert-file {certificates}/server.pem
        tls-key-file {certificates}/server.key
        tls-auth-clients no
        save ""
        user default off
        {user}"""
    (folder / "redis.conf").write_text(settings)
    with Process(folder / "redis.log", ["redis-server", "redis.conf"]) as redis:
        redis.until(lambda: "Ready to accept" in redis.log.read_text())
        yield f"rediss://fleetward@127.0.0.1:{port}"


class StrictKafka(Process):
    """Users come in at `address`, by TLS and SCRAM. The plain port is the administrator's."""

    def __init__(self, folder, certificates):
        self.address, plain, controller = (f"127.0.0.1:{free_port()}" for _ in range(3))
        keys = [(certificates / name).read_text() for name in ["server.key", "server.pem"]]
        (folder / "keystore.pem").write_text("".join(keys))
        scram = "org.apache.kafka.common.security.scram.ScramLoginModule"
        settings = f"""
            listeners=PLAINTEXT://{plain},CONTROLLER://{controller},SASL_SSL://{self.address}
            controller.quorum.voters=1@{controller}
            authorizer.class.name=org.apache.kafka.metadata.authorizer.StandardAuthorizer
            super.users=User:ANONYMOUS
            ssl.keystore.type=PEM
            ssl.keystore.location=keystore.pem
            sasl.enabled.mechanisms=SCRAM-SHA-512
            listener.name.sasl_ssl.scram-sha-512.sasl.jaas.config={scram} required;"""
        usual = (ROOT / "crates/xtask/src/services/kafka.properties").read_text()
        (folder / "server.properties").write_text(usual + settings)
        users = [
            f"--add-scram=SCRAM-SHA-512=[name={name},password={name}-{PASSWORD}]"
            for name in ["fleetward", "fleetward_owner"]
        ]
        java = ["java", "-cp", os.environ["KAFKA_JARS"] + "/*", "-Xmx512m", "-XX:-UsePerfData"]
        java += ["-XX:TieredStopAtLevel=1", "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn"]
        form = ["kafka.tools.StorageTool", "format", "--cluster-id", "ZmxlZXR3YXJkLWxvY2FsIQ"]
        with Process(folder / "kafka.log", [*java, *form, "-c", "server.properties", *users]) as it:
            assert it.child.wait(PATIENCE) == 0
        super().__init__(folder / "kafka.log", [*java, "kafka.Kafka", "server.properties"])
        self.admin = admin.AdminClient({"bootstrap.servers": plain, "log_level": 0})

    def grant(self):
        rows = re.findall(
            r"^\| `(\w+)` \| (topic|group) `(.+?)` \| (.+?) \|", page("operations.md"), re.M
        )
        bindings = [
            admin.AclBinding(
                admin.ResourceType[kind.upper()],
                name.removesuffix("*"),
                admin.ResourcePatternType["PREFIXED" if name.endswith("*") else "LITERAL"],
                f"User:{user}",
                "*",
                admin.AclOperation[re.sub(r"\B([A-Z])", r"_\1", operation).upper()],
                admin.AclPermissionType.ALLOW,
            )
            for user, kind, name, operations in rows
            for operation in operations.split(", ")
        ]
        for made in self.admin.create_acls(bindings, request_timeout=PATIENCE).values():
            made.result()
