//! Scores one command by the knowledge about its program, and follows whatever it runs in turn.

use super::args::Args;
use super::{Shell, Stream};
use crate::knowledge::{Pick, Picks, Prints, Role, Rule, glob};
use crate::path::{self, Place, Touch};
use crate::review::{Environment, HOLD, ORDINARY, UNKNOWN, is_alarming};
use crate::{Command, Effect, code, limits, sql, tool};

/// Stands for the name of a file that a search or a listing finds.
pub const FOUND: &str = "(found)";
/// How far into an unknown program's arguments to look for a command that it wraps.
const WRAPPER_ARGS: usize = 8;

impl Shell<'_, '_> {
    pub(super) fn run(&mut self, argv: &[String], input: &Stream) -> Stream {
        // `env` and `sudo` take assignments before the command.
        let assignments = argv.iter().take_while(|arg| self.assign(arg)).count();
        let argv = &argv[assignments..];
        let [written, args @ ..] = argv else { return Stream::Empty };
        if !self.review.spend(argv.iter().map(|arg| arg.len() + limits::STEP / 16).sum()) {
            return Stream::Unknown;
        }
        let program = match (program_name(written), args) {
            // Whatever a variable calls it, what runs a module or a `.py` file is Python.
            (name, [first, ..])
                if name.contains(UNKNOWN) && (first == "-m" || first.ends_with(".py")) =>
            {
                "python".to_owned()
            }
            (name, _) => name,
        };
        if let Some(output) = self.call(written, Some(argv), input)
            && !self.review.index.knows_program(&program)
        {
            return output;
        }
        self.review.found.commands.push(Command { program: program.clone(), args: args.to_vec() });
        self.deeper(|shell| {
            if program.contains([UNKNOWN, '*', '?']) || (program.contains('[') && program != "[") {
                shell.review.note_unparsed(
                    HOLD,
                    "sh",
                    "runs a command that is known only at run time",
                );
                return Stream::Unknown;
            }
            if written.contains('/') {
                shell.run_written_file(argv, input);
            }
            shell
                .builtin(&program, args, input)
                .or_else(|| shell.known_program(&program, args, input))
                .unwrap_or_else(|| shell.unknown_program(&program, args, input))
        })
    }

    /// Follows a script that this same call wrote or downloaded.
    fn run_written_file(&mut self, argv: &[String], input: &Stream) {
        let contents = self.read_file(&argv[0], input);
        let language = match &contents {
            Stream::File => return,
            Stream::Text(text)
                if text.starts_with("#!")
                    && !text.lines().take(1).any(|line| line.contains("sh")) =>
            {
                Role::Code
            }
            _ => Role::Shell,
        };
        self.subshell(|shell| {
            shell.set_positional(argv);
            shell.interpret(&program_name(&argv[0]), language, &contents, input)
        });
    }

    fn known_program(&mut self, program: &str, args: &[String], input: &Stream) -> Option<Stream> {
        let index = self.review.index;
        let entries = index.programs(program);
        entries.clone().next()?;
        let takes_value = |flag: &str| entries.clone().any(|entry| entry.values.contains(flag));
        let parsed = Args::new(args, takes_value, entries.clone().any(|entry| entry.flags_first));
        let applies = |rule: &&Rule| {
            parsed.matches(&rule.when)
                && !rule.unless.as_ref().is_some_and(|not| parsed.matches(not))
        };
        let Some(rule) = entries.clone().flat_map(|entry| &entry.rules).find(applies) else {
            self.review.note(ORDINARY, Effect::Write, program, "does routine work");
            return Some(input.transformed());
        };

        match &rule.score {
            Some(harm) if !parsed.is_rehearsal() => {
                let environment = if harm.effect == Effect::Read {
                    Environment::Unnamed
                } else {
                    self.environment(harm.effect, args)
                };
                self.review.note_harm(harm, program, environment);
            }
            _ => self.review.note(0, Effect::Read, program, "changes nothing by itself"),
        }
        let sends = rule.prints == Some(Prints::Download)
            || rule.score.as_ref().is_some_and(|harm| harm.effect == Effect::Send);
        if sends && matches!(input, Stream::Secret) {
            self.review.note(
                Touch::Upload.risk(Place::Secret),
                Effect::Send,
                program,
                "sends credentials to another machine",
            );
        }
        let output = self.subshell(|shell| shell.follow_roles(program, rule, &parsed, input));
        Some(match rule.prints {
            Some(Prints::Input | Prints::Contents) if self.names_credentials(&parsed.operands) => {
                Stream::Secret
            }
            Some(Prints::Secrets) => Stream::Secret,
            Some(Prints::Input) if !matches!(input, Stream::Empty) => input.clone(),
            Some(Prints::Paths) => {
                Stream::text(format!("{}/{FOUND}\n", parsed.operands.last().unwrap_or(&".")))
            }
            Some(Prints::LocalPaths | Prints::Name) => Stream::text(format!("{FOUND}\n")),
            Some(Prints::Folder) => Stream::text(self.scope.folder.clone()),
            Some(Prints::File) => Stream::File,
            Some(Prints::Setup) => Stream::text(""),
            Some(Prints::Download) => Stream::Download,
            Some(Prints::Input | Prints::Contents) | None => {
                output.unwrap_or_else(|| input.transformed())
            }
        })
    }

    pub(super) fn names_credentials(&mut self, files: &[&str]) -> bool {
        files.iter().any(|file| matches!(self.read_file(file, &Stream::Empty), Stream::Secret))
    }

    /// The environment named by a command that acts on a live system. A local change has none, whatever its files' names.
    fn environment(&self, effect: Effect, args: &[String]) -> Environment {
        if effect < Effect::Operate {
            return Environment::Unnamed;
        }
        let variables =
            self.scope.variables.values().map(|value| &**value).filter(|value| value.len() < 64);
        self.review.index.environment(args.iter().map(String::as_str).chain(variables))
    }

    /// Scores the arguments that the rule gives a role. Returns the output of anything that the program runs.
    fn follow_roles(
        &mut self,
        program: &str,
        rule: &Rule,
        args: &Args<'_>,
        input: &Stream,
    ) -> Option<Stream> {
        if rule.remote {
            self.scope.folder = path::HOME.into();
        }
        let mut output = None;
        for (&role, picks) in &rule.takes {
            match role {
                Role::Folder => {
                    args.pick(picks).into_iter().for_each(|folder| self.change_folder(folder))
                }
                Role::Command => {
                    let command = args.pick_command(picks);
                    if !command.is_empty() {
                        output = Some(self.run(&command, input));
                    }
                }
                // A wrapper such as `sudo` starts a shell only when it is given no command.
                Role::Shell if output.is_some() && args.pick(picks).is_empty() => {}
                Role::Shell | Role::Sql | Role::Code => {
                    output = Some(self.interpreter(program, role, rule, args, input))
                }
                Role::Script => {}
                Role::Subcommands => {
                    let Stream::Text(text) = input else { continue };
                    for line in text.lines().filter(|line| !line.trim().is_empty()) {
                        if !self.review.spend(line.len() * 16) {
                            break;
                        }
                        let args: Vec<String> =
                            line.split_whitespace().map(str::to_owned).collect();
                        self.deeper(|shell| {
                            shell.known_program(program, &args, &Stream::Empty).unwrap_or_default()
                        });
                    }
                }
                Role::Url => self.request(program, picks, args),
                Role::Download => {
                    let named_by_url =
                        args.operands.iter().filter_map(|url| url.rsplit('/').next());
                    for file in named_by_url {
                        self.files
                            .insert(path::resolve(&self.scope.folder, file), Stream::Download);
                    }
                    for file in args.pick(picks).into_iter().filter(|file| *file != "-") {
                        self.write_file(program, Touch::Overwrite, file, Stream::Download);
                    }
                }
                _ => {
                    let Some(touch) = role.touch().filter(|_| !args.is_rehearsal()) else {
                        continue;
                    };
                    for target in args.pick(picks) {
                        self.review.note_path(
                            program,
                            touch,
                            &self.scope.folder,
                            local_part(target),
                        );
                    }
                }
            }
        }
        output
    }

    /// Follows what an interpreter is given: text in its arguments, or else a file, or else its input.
    fn interpreter(
        &mut self,
        program: &str,
        language: Role,
        rule: &Rule,
        args: &Args<'_>,
        input: &Stream,
    ) -> Stream {
        let picks = &rule.takes[&language];
        let texts = match (language, picks.0.as_slice()) {
            (Role::Shell, [Pick::From(_)]) => vec![args.pick_command(picks).join(" ")],
            _ => args.pick(picks).into_iter().map(str::to_owned).collect(),
        };
        if let (Role::Shell, [Pick::Operand(at)]) = (language, picks.0.as_slice()) {
            self.set_positional(args.starting_at(at + 1));
        }
        let mut sources: Vec<Stream> =
            texts.into_iter().filter(|text| !text.is_empty()).map(Stream::text).collect();
        if sources.is_empty() || language == Role::Sql {
            for file in
                rule.takes.get(&Role::Script).map(|picks| args.pick(picks)).unwrap_or_default()
            {
                let contents = self.read_file(file, input);
                if language != Role::Sql {
                    self.set_positional(args.starting_at(0));
                    if matches!(contents, Stream::File) {
                        self.existing_script(file, args.starting_at(1), input);
                    }
                }
                sources.push(contents);
            }
        }
        if sources.is_empty() {
            return self.interpret(program, language, input, &Stream::Empty);
        }
        sources
            .iter()
            .fold(Stream::Empty, |_, source| self.interpret(program, language, source, input))
    }

    pub(super) fn interpret(
        &mut self,
        program: &str,
        language: Role,
        source: &Stream,
        input: &Stream,
    ) -> Stream {
        match (source, language) {
            (Stream::Text(text), Role::Shell) => return self.source(text, input),
            (Stream::Text(text), Role::Sql) => sql::assess(self.review, text, &self.scope.folder),
            (Stream::Text(text), _) => code::assess(self.review, text, &self.scope.folder),
            (Stream::Empty, _) => {
                self.review.note(5, Effect::Read, program, "is given nothing to run")
            }
            (Stream::File, Role::Sql) => {
                self.review.found.sql.writes = true;
                self.review.note_unparsed(40, program, "runs SQL from a file");
            }
            (Stream::File | Stream::Secret, _) => {
                self.review.note(ORDINARY, Effect::Write, program, "runs a script")
            }
            (Stream::Download, _) => {
                self.review.note_unparsed(70, program, "runs what was just downloaded")
            }
            (Stream::Unknown, _) => {
                self.review.note_unparsed(55, program, "runs text that is known only at run time")
            }
        }
        self.review.found.sql.writes |=
            language == Role::Sql && matches!(source, Stream::Download | Stream::Unknown);
        input.transformed()
    }

    /// A script that cannot be read is judged by its name and arguments, as in `python manage.py flush`.
    fn existing_script(&mut self, file: &str, args: &[String], input: &Stream) {
        let name = program_name(file);
        self.deeper(|shell| {
            shell.known_program(&name, args, input).unwrap_or_else(|| {
                tool::assess_command_words(shell.review, &name, args);
                Stream::Unknown
            })
        });
    }

    fn unknown_program(&mut self, program: &str, args: &[String], input: &Stream) -> Stream {
        self.review.note(ORDINARY, Effect::Write, program, "is not a known program");
        tool::assess_command_words(self.review, program, args);
        // It may be a wrapper.
        let index = self.review.index;
        let starts_command = |arg: &String| {
            arg.split(' ').next().is_some_and(|word| index.knows_program(&program_name(word)))
        };
        if let Some(start) = args.iter().take(WRAPPER_ARGS).position(starts_command) {
            let folder = &self.scope.folder;
            let follows_shell_flag = args[..start]
                .last()
                .is_some_and(|flag| matches!(&**flag, "-c" | "--command" | "--"));
            let wrapped = |review: &mut _| match Shell::new(review, folder) {
                shell if follows_shell_flag && args[start].contains(' ') => {
                    shell.assess_script(&args[start])
                }
                shell => shell.assess_argv(&args[start..]),
            };
            self.review.guess(wrapped, is_alarming);
        }
        input.transformed()
    }

    /// Scores the request that an HTTP client makes.
    fn request(&mut self, program: &str, urls: &Picks, args: &Args<'_>) {
        let values =
            |flags: &[&str]| flags.iter().flat_map(|flag| args.values(flag)).collect::<Vec<_>>();
        let body = values(&["-d", "--data*", "--json", "--post-data", "-F", "--form"]).join("&");
        let is_method = |word: &&str| {
            ["DELETE", "POST", "PUT", "PATCH"].iter().any(|method| glob(method, word))
        };
        let named = values(&["-X", "--request", "--method"]).pop().or(args
            .operands
            .first()
            .copied()
            .filter(is_method));
        let method = named.unwrap_or(if body.is_empty() { "GET" } else { "POST" });
        for url in args.pick(urls).into_iter().filter(|url| !is_method(url)) {
            tool::assess_request(self.review, program, method, url, &body);
        }
    }

    pub(super) fn change_folder(&mut self, folder: &str) {
        self.scope.folder = path::resolve(&self.scope.folder, folder).into();
    }
}

fn program_name(written: &str) -> String {
    written.rsplit('/').next().unwrap_or(written).to_lowercase()
}

/// The path in `host:path`, which counts from the remote home folder and so is never inside the working folder.
fn local_part(target: &str) -> &str {
    match target.split_once(':') {
        Some((host, path)) if host.len() > 1 && !host.contains('/') => {
            if path.starts_with(['/', '~']) { path } else { "~/(remote)" }
        }
        _ => target,
    }
}
