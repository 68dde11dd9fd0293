//! The ways into the services that need TLS and a password or a certificate.

use std::fs;
use std::os::unix::fs::{MetadataExt, chown};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use anyhow::Result;
use rustix::process::Signal;

use super::net::{self, HOST};
use super::server::{Kind, Server};
use super::{POSTGRES, Services, kafka};
use crate::command::Run;
use crate::{folders, tools, wait};

/// Of Kafka's and Postgres's user `by_password`, and of Redis.
const PASSWORD: &str = "the-password-of-the-tests";
const PATIENCE: Duration = Duration::from_secs(60);

const fn redis(name: &'static str) -> Kind {
    Kind { name, stop_signal: Signal::KILL }
}

/// The first is alone, and the others are a cluster.
pub const REDISES: [Kind; 4] =
    [redis("redis-tls"), redis("redis-a"), redis("redis-b"), redis("redis-c")];

/// Kafka's listeners, which have to be known before it starts.
pub struct Listeners {
    certificates: PathBuf,
    sasl: String,
    mutual: String,
}

impl Listeners {
    pub fn prepare(folder: &Path, [sasl_port, mutual_port]: [u16; 2]) -> Result<Self> {
        let certificates = certificates(folder);
        Command::new(folders::workspace().join("tests/certificates.sh"))
            .arg(&certificates)
            .read()?;
        let [key, cert] = ["server.key", "server.pem"].map(|it| fs::read(certificates.join(it)));
        fs::write(certificates.join("keystore.pem"), [key?, cert?].concat())?;
        Ok(Self {
            certificates,
            sasl: kafka::address(sasl_port),
            mutual: kafka::address(mutual_port),
        })
    }

    /// To follow the other entries of `listeners`.
    pub fn settings(&self) -> String {
        let (Self { sasl, mutual, .. }, folder) = (self, self.certificates.display());
        let modules = "org.apache.kafka.common.security";
        let scram = format!("sasl.jaas.config={modules}.scram.ScramLoginModule required;");
        format!(
            "SASL_SSL://{sasl},SSL://{mutual}
             ssl.keystore.type=PEM
             ssl.keystore.location={folder}/keystore.pem
             ssl.truststore.type=PEM
             ssl.truststore.location={folder}/ca.pem
             listener.name.ssl.ssl.client.auth=required
             sasl.enabled.mechanisms=PLAIN,SCRAM-SHA-256,SCRAM-SHA-512
             listener.name.sasl_ssl.scram-sha-256.{scram}
             listener.name.sasl_ssl.scram-sha-512.{scram}
             listener.name.sasl_ssl.plain.sasl.jaas.config={modules}.plain.PlainLoginModule \
                 required user_by_password=\"{PASSWORD}\";"
        )
    }

    /// For the formatting of its storage.
    pub fn scram_users() -> [String; 2] {
        [256, 512].map(|bits| {
            format!("--add-scram=SCRAM-SHA-{bits}=[name=by_password,password={PASSWORD}]")
        })
    }

    pub fn variables(&self) -> Vec<(&'static str, String)> {
        vec![
            ("CERTIFICATES", self.certificates.display().to_string()),
            ("PASSWORD", PASSWORD.into()),
            ("KAFKA_SASL", self.sasl.clone()),
            ("KAFKA_MUTUAL", self.mutual.clone()),
        ]
    }
}

fn certificates(folder: &Path) -> PathBuf {
    folder.join("certificates")
}

impl Services {
    /// A step of its own, since clients take up TLS once Postgres offers it, and benchmarks must not.
    pub fn secure(&mut self, adjust: fn(&mut Command)) -> Result<()> {
        let Some(folder) = &self.folder else { return Ok(()) };
        secure_postgres(folder, &self.urls.postgres)?;
        let [alone, cluster @ ..] =
            start_redises(folder, adjust)?.map(|it| format!("rediss://{it}"));
        self.urls
            .secured
            .extend([("REDIS_TLS_URL", alone), ("REDIS_CLUSTER_URL", cluster.join(","))]);
        Ok(())
    }
}

fn secure_postgres(folder: &Path, url: &str) -> Result<()> {
    let home = Server::new(POSTGRES, folder).home().to_owned();
    let owner = home.metadata()?;
    for name in ["ca.pem", "server.pem", "server.key"] {
        fs::copy(certificates(folder).join(name), home.join(name))?;
        chown(home.join(name), Some(owner.uid()), Some(owner.gid()))?;
    }
    let rules = "hostssl all by_password all scram-sha-256
                 hostssl all by_certificate all cert
                 host all by_password,by_certificate all reject\n";
    let file = home.join("pg_hba.conf");
    fs::write(&file, rules.to_owned() + &fs::read_to_string(&file)?)?;

    let psql = tools::POSTGRES.find_or_install()?.canonicalize()?.with_file_name("psql");
    let statements = [
        &format!("CREATE USER by_password PASSWORD '{PASSWORD}'"),
        "CREATE USER by_certificate",
        "ALTER SYSTEM SET ssl = on",
        "ALTER SYSTEM SET ssl_ca_file = 'ca.pem'",
        "ALTER SYSTEM SET ssl_cert_file = 'server.pem'",
        "SELECT pg_reload_conf()",
    ];
    let run = |url: &str, statements: &[&str]| {
        let statements = statements.iter().flat_map(|statement| ["-c", statement]);
        Command::new(&psql).args(["-X", "-v", "ON_ERROR_STOP=1", url]).args(statements).read()
    };
    run(url, &statements)?;
    wait::until(PATIENCE, || Ok(run(&format!("{url}?sslmode=require"), &["SELECT"]).is_ok()))
}

/// Returns their addresses. Each wants the password and a client certificate.
fn start_redises(folder: &Path, adjust: fn(&mut Command)) -> Result<[String; 4]> {
    let (program, files) = (tools::REDIS.find_or_install()?, certificates(folder));
    let cli = |port: u16, args: &[&str]| {
        let mut cli = Command::new(program.with_file_name("redis-cli"));
        cli.current_dir(&files).env("REDISCLI_AUTH", PASSWORD).args(["-p", &port.to_string()]);
        cli.args(["--tls", "--cacert", "ca.pem", "--cert", "client.pem", "--key", "client.key"]);
        cli.args(args).read()
    };
    let says = |port, args: &[&str], text| cli(port, args).is_ok_and(|it| it.contains(text));

    let [alone, a, b, c, bus_a, bus_b, bus_c] = net::free_ports()?;
    let ports = [(alone, None), (a, Some(bus_a)), (b, Some(bus_b)), (c, Some(bus_c))];
    for (kind, (port, bus)) in REDISES.into_iter().zip(ports) {
        let (server, mut command) = (Server::new(kind, folder), Command::new(&program));
        server.create_home()?;
        command.args(["--bind", &HOST.to_string(), "--port", "0", "--tls-port", &port.to_string()]);
        command.args(["--save", "", "--requirepass", PASSWORD]);
        for (flag, name) in [("ca-cert", "ca.pem"), ("cert", "server.pem"), ("key", "server.key")] {
            command.arg(format!("--tls-{flag}-file")).arg(files.join(name));
        }
        if let Some(bus) = bus {
            command.args(["--cluster-enabled", "yes", "--tls-cluster", "yes"]);
            command.args(["--cluster-port", &bus.to_string()]);
        }
        adjust(&mut command);
        server.wait_until_ready(server.spawn(command)?, || says(port, &["ping"], "PONG"))?;
    }

    let addresses = ports.map(|(port, _)| format!("{HOST}:{port}"));
    let nodes = addresses.iter().skip(1).map(String::as_str);
    let create: Vec<_> =
        ["--cluster-yes", "--cluster", "create"].into_iter().chain(nodes).collect();
    cli(a, &create)?;
    let is_whole = |port| says(port, &["cluster", "info"], "cluster_state:ok");
    wait::until(PATIENCE, || Ok([a, b, c].into_iter().all(is_whole)))?;
    Ok(addresses)
}
