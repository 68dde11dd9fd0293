//! `find` and `xargs`, which run a command on paths that the script does not spell out.

use super::args::Args;
use super::command::FOUND;
use super::{Shell, Stream};
use crate::path::Touch;
use crate::review::UNKNOWN;

const NARROWING_TESTS: [&str; 13] = [
    "-name", "-iname", "-path", "-ipath", "-regex", "-iregex", "-mtime", "-mmin", "-atime",
    "-ctime", "-newer", "-size", "-empty",
];
const XARGS_VALUES: [&str; 13] = [
    "-I",
    "-n",
    "-P",
    "-L",
    "-s",
    "-d",
    "-E",
    "-a",
    "-j",
    "--max-args",
    "--max-procs",
    "--delimiter",
    "--jobs",
];

impl Shell<'_, '_> {
    pub(super) fn find(&mut self, args: &[String], input: &Stream) -> Stream {
        let args =
            &args[args.iter().take_while(|arg| matches!(&***arg, "-H" | "-L" | "-P")).count()..];
        let (roots, mut expression) =
            args.split_at(args.iter().take_while(|arg| !arg.starts_with(['-', '(', '!'])).count());
        let roots = if roots.is_empty() { &[".".to_owned()] } else { roots };
        // Tests narrow only the actions that follow them: `find / -delete -name x` deletes everything.
        let (mut name, mut negated) = ("*", false);
        let found =
            |name: &str| roots.iter().map(|root| format!("{root}/{name}")).collect::<Vec<_>>();
        while let [word, rest @ ..] = expression {
            expression = rest;
            match word.as_str() {
                "-o" | "-or" => name = "*",
                "-type"
                    if name == "*" && !negated && rest.first().is_some_and(|kind| kind == "l") =>
                {
                    name = FOUND
                }
                "-name" | "-iname" if !negated => name = rest.first().map_or(FOUND, String::as_str),
                test if NARROWING_TESTS.contains(&test) && !negated && name == "*" => name = FOUND,
                "-delete" | "-exec" | "-execdir" | "-ok" | "-okdir"
                    if !self.review.spend(roots.len() * (name.len() + 64)) =>
                {
                    return Stream::Unknown;
                }
                "-delete" => {
                    for path in found(name) {
                        self.review.note_path("find", Touch::DeleteTree, &self.scope.folder, &path);
                    }
                }
                "-exec" | "-execdir" | "-ok" | "-okdir" => {
                    let command;
                    (command, expression) = rest.split_at(
                        rest.iter().take_while(|arg| !matches!(&***arg, ";" | "+")).count(),
                    );
                    for path in found(name) {
                        self.run_with(command, "{}", &path, input);
                    }
                }
                _ => {}
            }
            negated = matches!(word.as_str(), "!" | "-not");
        }
        if !self.review.spend(roots.len() * name.len()) {
            return Stream::Unknown;
        }
        Stream::text(found(name).join("\n") + "\n")
    }

    pub(super) fn xargs(&mut self, program: &str, args: &[String], input: &Stream) -> Stream {
        let args = Args::new(args, |flag| XARGS_VALUES.contains(&flag), true);
        let command = args.starting_at(0);
        let (command, items) = match (command.iter().position(|arg| arg == ":::"), input) {
            (Some(at), _) => (&command[..at], command[at + 1..].join("\n")),
            (None, Stream::Text(text)) if self.review.spend(text.len()) => {
                (command, text.to_string())
            }
            (None, _) => (command, UNKNOWN.into()),
        };
        // `parallel` hands its command to a shell.
        let through_shell = ["sh".to_owned(), "-c".to_owned(), command.join(" ")];
        let placeholder = args.values("-I").next().filter(|text| !text.is_empty()).unwrap_or("{}");
        if command.iter().any(|arg| arg.contains(placeholder)) {
            let command = if program == "parallel" { &through_shell } else { command };
            for item in items.lines() {
                self.run_with(command, placeholder, item, &Stream::Empty);
            }
        } else if program == "parallel" {
            self.subshell(|shell| {
                shell.source(&format!("{} {}", command.join(" "), items.replace('\n', " ")), input)
            });
        } else if !command.is_empty() {
            let items = match command.last() {
                Some(flag) if flag == "-c" => vec![items],
                _ => items
                    .split_whitespace()
                    .map(|item| item.trim_matches(['"', '\'']).to_owned())
                    .collect(),
            };
            self.subshell(|shell| shell.run(&[command, &items].concat(), &Stream::Empty));
        }
        Stream::Unknown
    }

    fn run_with(&mut self, command: &[String], placeholder: &str, item: &str, input: &Stream) {
        let mut argv = Vec::with_capacity(command.len());
        for arg in command {
            if !self.review.spend(1)
                || !self.review.spend(arg.len() + arg.matches(placeholder).count() * item.len())
            {
                return;
            }
            argv.push(arg.replace(placeholder, item));
        }
        self.subshell(|shell| shell.run(&argv, input));
    }
}
