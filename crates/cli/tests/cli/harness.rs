//! Runs the binary, and a plane for it to talk to.

use std::io::{BufRead, BufReader, Read};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::time::{Duration, Instant};
use std::{fs, thread};

use fleetward::Connection;
use fleetward_proto::{AcknowledgeRequest, Acknowledgement, CheckRequest, EmitRequest, Event};
use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;
use tempfile::TempDir;

use crate::samples;

pub const BINARY: &str = env!("CARGO_BIN_EXE_fleetward");
/// Only a failing test waits this long.
const PATIENCE: Duration = Duration::from_secs(120);

/// A folder to work in, with none of the user's settings.
pub struct Shell {
    folder: TempDir,
    url: Option<String>,
}

impl Shell {
    pub fn new() -> Self {
        Self { folder: tempfile::tempdir().unwrap(), url: None }
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        fs::write(self.path(name), content).unwrap();
    }

    pub fn program(&self, program: impl AsRef<Path>) -> Command {
        let mut command = Command::new(program.as_ref());
        command
            .current_dir(&self.folder)
            .env_clear()
            .env("FLEETWARD_DATA", self.path("data"))
            .env("FLEETWARD_LISTEN", "127.0.0.1:0")
            .envs(self.url.iter().map(|url| ("FLEETWARD_URL", url)))
            .stdin(Stdio::null());
        command
    }

    /// `line` is split as a shell would split it.
    pub fn command(&self, line: &str) -> Command {
        let mut command = self.program(BINARY);
        command.args(shlex::split(line).unwrap());
        command
    }

    /// The stdout of a command that must succeed.
    #[track_caller]
    pub fn ok(&self, line: &str) -> String {
        Ran::of(&mut self.command(line)).succeeded()
    }

    /// The stderr of a command that must fail.
    #[track_caller]
    pub fn fails(&self, line: &str) -> String {
        Ran::of(&mut self.command(line)).failed()
    }

    #[track_caller]
    pub fn json(&self, line: &str) -> Value {
        serde_json::from_str(&self.ok(&format!("{line} --json"))).unwrap()
    }

    #[track_caller]
    pub fn json_lines(&self, line: &str) -> Vec<Value> {
        json_lines(&self.ok(&format!("{line} --json")))
    }
}

#[derive(Debug)]
pub struct Ran {
    pub status: ExitStatus,
    pub stdout: String,
    pub stderr: String,
}

impl Ran {
    pub fn of(command: &mut Command) -> Self {
        let output = command.output().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Self { status: output.status, stdout: text(output.stdout), stderr: text(output.stderr) }
    }

    #[track_caller]
    pub fn succeeded(self) -> String {
        assert!(self.status.success(), "{self:#?}");
        self.stdout
    }

    /// With the exit code of an error or of bad usage, and not that of a crash.
    #[track_caller]
    pub fn failed(self) -> String {
        assert!(matches!(self.status.code(), Some(1 | 2)), "{self:#?}");
        self.stderr
    }
}

/// A process that runs until it is dropped.
pub struct Running {
    child: Child,
    pub stdout: Lines,
    pub stderr: Lines,
}

impl Running {
    pub fn start(command: &mut Command) -> Self {
        let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        let stdout = Lines::of(child.stdout.take().unwrap());
        let stderr = Lines::of(child.stderr.take().unwrap());
        Self { child, stdout, stderr }
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.child), signal).unwrap();
    }

    pub fn wait(&mut self) -> ExitStatus {
        eventually("the process to exit", || self.child.try_wait().unwrap())
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
        if thread::panicking() {
            self.stderr.0.iter().for_each(|line| eprintln!("{line}"));
        }
    }
}

pub struct Lines(Receiver<String>);

impl Lines {
    fn of(pipe: impl Read + Send + 'static) -> Self {
        let (sender, receiver) = mpsc::channel();
        let mut lines = BufReader::new(pipe).lines().map_while(Result::ok);
        thread::spawn(move || lines.try_for_each(|line| sender.send(line)));
        Self(receiver)
    }

    /// The next line that has `text` in it.
    #[track_caller]
    pub fn with(&self, text: &str) -> String {
        let mut lines = std::iter::from_fn(|| self.0.recv_timeout(PATIENCE).ok());
        let Some(line) = lines.find(|line| line.contains(text)) else { panic!("no `{text}`") };
        line
    }
}

/// A running plane, and a shell that points at it.
pub struct Plane {
    pub server: Running,
    pub shell: Shell,
}

impl std::ops::Deref for Plane {
    type Target = Shell;

    fn deref(&self) -> &Shell {
        &self.shell
    }
}

impl Plane {
    pub fn start() -> Self {
        let shell = Shell::new();
        let serve = shell.command("serve");
        Self::start_with(shell, serve)
    }

    pub fn configured(config: &str) -> Self {
        let shell = Shell::new();
        shell.write("configured.yaml", config);
        let serve = shell.command("serve --config configured.yaml");
        Self::start_with(shell, serve)
    }

    pub fn start_with(mut shell: Shell, mut serve: Command) -> Self {
        let server = Running::start(&mut serve);
        let announced = server.stdout.with("listening on http://");
        shell.url = announced.split_whitespace().next_back().map(str::to_owned);
        Self { server, shell }
    }

    /// Records events, and waits until `runs` counts them.
    pub fn record(&self, events: impl IntoIterator<Item = Event>) {
        let events: Vec<_> = events.into_iter().collect();
        let expected = self.events_recorded() + events.len() as u64;
        self.as_agent(async |mut gateway| {
            for batch in events.chunks(fleetward_proto::MAX_BATCH_EVENTS) {
                let emitted = gateway.emit(EmitRequest { events: batch.to_vec() }).await.unwrap();
                assert_eq!(emitted.into_inner().rejected, []);
            }
        });
        eventually("the events", || (self.events_recorded() >= expected).then_some(()));
    }

    /// The code with which the run's next call is denied, or nothing if it is allowed.
    pub fn denial(&self, agent: &str, run: &str) -> String {
        let event = Event { tool: "search".into(), ..samples::of(agent, run) };
        let request = CheckRequest { event: Some(event), pending: Vec::new() };
        self.as_agent(async |mut gateway| gateway.check(request).await.unwrap().into_inner().code)
    }

    pub fn acknowledge(&self, restriction: &str, agent: &str, run: &str) {
        let acknowledgements = vec![Acknowledgement {
            restriction: restriction.into(),
            agent: agent.into(),
            run: run.into(),
            instance: "worker:7".into(),
        }];
        let request = AcknowledgeRequest { acknowledgements };
        self.as_agent(async |mut gateway| gateway.acknowledge(request).await.unwrap());
    }

    /// Has the gate escalate a new run, and gives the escalation's id.
    pub fn escalate(&self, agent: &str, run: &str) -> String {
        self.record([samples::step(agent, run, "refund", "declined")]);
        self.ok(&format!(
            "flag --agent {agent} --run {run} --dimension tone --confidence 0.6 --reason 'It is rude.'"
        ));
        eventually("the escalation", || {
            let open = self.json("escalations")["escalations"].take();
            let found = open.as_array()?.iter().find(|escalation| escalation["run"] == run)?;
            found["id"].as_str().map(str::to_owned)
        })
    }

    /// Sent with the agent's token, unless `headers` has one. Gives the status and the body.
    pub fn post(
        &self,
        path: &str,
        headers: &[(&str, &str)],
        body: impl Into<Vec<u8>>,
    ) -> (u16, String) {
        let url = format!("{}{path}", self.url.as_ref().unwrap());
        let mut request = reqwest::Client::builder().no_proxy().build().unwrap().post(url);
        if headers.iter().all(|(name, _)| !["authorization", "x-api-key"].contains(name)) {
            let token = fs::read_to_string(self.path("data/agent.token")).unwrap();
            request = request.bearer_auth(token.trim());
        }
        for (name, value) in headers {
            request = request.header(*name, *value);
        }
        block_on(async {
            let response = request.body(body.into()).send().await.unwrap();
            (response.status().as_u16(), response.text().await.unwrap())
        })
    }

    pub fn in_force(&self) -> Vec<Value> {
        self.json("restrictions --limit 10000")["restrictions"].as_array().unwrap().clone()
    }

    pub fn connection(&self) -> Connection {
        Connection::new(self.url.as_ref().unwrap()).with_data_folder(self.path("data"))
    }

    fn as_agent<T>(&self, call: impl AsyncFnOnce(fleetward::Gateway) -> T) -> T {
        block_on(async { call(self.connection().gateway().unwrap()).await })
    }

    fn events_recorded(&self) -> u64 {
        let runs = self.json("runs --limit 10000")["runs"].take();
        runs.as_array().unwrap().iter().filter_map(|run| run["events"].as_u64()).sum()
    }
}

/// Connections close with the runtime, so that none holds up the plane's drain.
pub fn block_on<T>(future: impl Future<Output = T>) -> T {
    tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(future)
}

#[track_caller]
pub fn eventually<T>(what: &str, mut look: impl FnMut() -> Option<T>) -> T {
    let started = Instant::now();
    loop {
        if let Some(found) = look() {
            return found;
        }
        assert!(started.elapsed() < PATIENCE, "gave up waiting for {what}");
        thread::sleep(Duration::from_millis(20));
    }
}

pub fn json_lines(text: &str) -> Vec<Value> {
    text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

#[track_caller]
pub fn assert_says(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "no `{part}` in:\n{text}");
    }
}
