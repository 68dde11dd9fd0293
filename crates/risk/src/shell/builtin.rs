//! Commands that change the shell's state or produce text, which a table of rules cannot describe.

use base64::Engine;
use base64::engine::general_purpose::STANDARD_NO_PAD;

use super::args::Args;
use super::{Shell, Stream, unescape};
use crate::Effect;
use crate::knowledge::Role;
use crate::path::{self, Touch};
use crate::review::UNKNOWN;

impl Shell<'_, '_> {
    /// Follows the command and returns its output, if it is one of these.
    pub(super) fn builtin(
        &mut self,
        program: &str,
        args: &[String],
        input: &Stream,
    ) -> Option<Stream> {
        let plain = || Args::new(args, |_| false, false);
        let output = match program {
            "cd" | "pushd" | "popd" => {
                let previous = self.scope.folder.clone();
                match (program, plain().operands.first()) {
                    ("popd", _) | (_, Some(&"-")) => {
                        let back = self.scope.variables.get("OLDPWD").cloned();
                        self.scope.folder =
                            back.unwrap_or_else(|| self.review.start_folder().into());
                    }
                    (_, folder) => self.change_folder(folder.unwrap_or(&path::HOME)),
                }
                self.set("OLDPWD", &previous);
                Stream::Empty
            }
            "export" | "local" | "declare" | "typeset" | "readonly" => {
                for arg in args {
                    self.assign(arg);
                }
                Stream::Empty
            }
            "unset" => {
                plain().operands.iter().for_each(|name| self.set(name, ""));
                Stream::Empty
            }
            "set" | "shift" => {
                let mut positional = self.positional();
                if let Some(start) = args.iter().position(|arg| arg == "--") {
                    positional = args[start..].to_vec();
                } else if program == "shift" && positional.len() > 1 {
                    positional.remove(1);
                }
                self.set_positional(&positional);
                Stream::Empty
            }
            "read" => {
                let lines = match input {
                    Stream::Text(text) => text.trim_end().replace('\n', "\u{1f}"),
                    _ => UNKNOWN.into(),
                };
                let names =
                    Args::new(args, |flag| matches!(flag, "-p" | "-d" | "-t" | "-n"), false)
                        .operands;
                names.iter().for_each(|name| self.set(name, &lines));
                Stream::Empty
            }
            "alias" => {
                for (_, text) in args.iter().filter_map(|arg| arg.split_once('=')) {
                    self.subshell(|shell| shell.source(text, input));
                }
                Stream::Empty
            }
            "eval" => self.source(&args.join(" "), input),
            "source" | "." => {
                let contents = self.read_file(args.first()?, input);
                self.interpret(program, Role::Shell, &contents, input)
            }
            "pwd" => Stream::text(self.scope.folder.clone()),
            "mktemp" => Stream::text("/tmp/(temporary)"),
            "which" | "realpath" | "readlink" => Stream::text(plain().operands.join("\n")),
            "dirname" => Stream::text(match args.last()?.rsplit_once('/') {
                Some((folder, _)) => format!("{folder}/"),
                None if args.last()?.contains(UNKNOWN) => UNKNOWN.into(),
                None => ".".to_owned(),
            }),
            "echo" => {
                let flags = args
                    .iter()
                    .take_while(|arg| matches!(&***arg, "-n" | "-e" | "-E" | "-ne" | "-en"))
                    .count();
                let text = args[flags..].join(" ") + "\n";
                Stream::text(if args[..flags].iter().any(|flag| flag.contains('e')) {
                    unescape(&text)
                } else {
                    text
                })
            }
            "printf" => self.printf(args)?,
            "cat" => match plain().operands.as_slice() {
                [] => input.clone(),
                files => files.iter().fold(Stream::Empty, |output, file| {
                    let contents = self.read_file(file, input);
                    self.join(output, contents)
                }),
            },
            "tee" => {
                let args = plain();
                let touch = if args.has("-a") || args.has("--append") {
                    Touch::Write
                } else {
                    Touch::Overwrite
                };
                args.operands
                    .iter()
                    .for_each(|file| self.write_file(program, touch, file, input.clone()));
                input.clone()
            }
            "base64" => {
                let args = plain();
                match input {
                    Stream::Text(text)
                        if ["-d", "-D", "--decode"].iter().any(|flag| args.has(flag)) =>
                    {
                        self.review
                            .spend(text.len())
                            .then(|| decode_base64(text))
                            .flatten()
                            .unwrap_or(Stream::Unknown)
                    }
                    _ if self.names_credentials(&args.operands) => Stream::Secret,
                    _ => input.transformed(),
                }
            }
            "find" => self.find(args, input),
            "xargs" | "parallel" => self.xargs(program, args, input),
            _ => return None,
        };
        self.review.note(5, Effect::Read, program, "only reads");
        Some(output)
    }

    fn printf(&mut self, args: &[String]) -> Option<Stream> {
        let (format, mut values) = match args {
            [flag, name, ..] if flag == "-v" => {
                self.set(name, &UNKNOWN.to_string());
                return Some(Stream::Empty);
            }
            [dashes, format, values @ ..] if dashes == "--" => (format, values.iter()),
            [format, values @ ..] => (format, values.iter()),
            [] => return None,
        };
        let mut text = String::new();
        // The format is used again for as long as there are values.
        while self.review.spend(format.len() + 1) {
            let mut pieces = format.split('%');
            text.extend(pieces.next());
            for piece in pieces {
                text.extend(values.next().map(String::as_str));
                text.extend(piece.chars().skip_while(|c| !c.is_ascii_alphabetic()).skip(1));
            }
            if values.len() == 0 || !format.contains('%') {
                break;
            }
        }
        Some(Stream::text(unescape(&text)))
    }
}

fn decode_base64(text: &str) -> Option<Stream> {
    let digits = text.replace(|c: char| c.is_whitespace() || c == '=', "");
    String::from_utf8(STANDARD_NO_PAD.decode(digits).ok()?).ok().map(Stream::text)
}
