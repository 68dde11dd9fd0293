//! Follows a shell script without running it: which commands would run, in which folder, on what input.

mod args;
mod builtin;
mod command;
mod expand;
mod parse;
mod search;
mod syntax;
mod word;

use std::collections::BTreeMap;
use std::rc::Rc;

pub use word::unescape;

use crate::limits;
use crate::path::{self, Touch};
use crate::review::{HOLD, Review, UNKNOWN};
use syntax::{Chain, Kind, ParseError, Redirect, Script, Stage};

/// What flows through a pipe, or is in a file that the script wrote.
#[derive(Clone, Debug, Default)]
enum Stream {
    #[default]
    Empty,
    Text(Rc<str>),
    /// The contents of a file that was there before the call.
    File,
    /// The contents of a file that holds credentials.
    Secret,
    Download,
    Unknown,
}

impl Stream {
    fn text(text: impl Into<Rc<str>>) -> Self {
        Self::Text(text.into())
    }

    /// The output of a program that is not followed. A download or a secret stays one however it is encoded.
    fn transformed(&self) -> Self {
        if matches!(self, Self::Download | Self::Secret) { self.clone() } else { Self::Unknown }
    }
}

/// The state that a subshell inherits and cannot change for its parent.
#[derive(Clone, Default)]
struct Scope {
    folder: Rc<str>,
    /// Positional parameters are here too, under `0`, `1`, ... and `@`.
    variables: Rc<BTreeMap<Rc<str>, Rc<str>>>,
}

struct Function {
    body: Rc<Stage>,
    called: bool,
    running: bool,
}

pub struct Shell<'r, 'k> {
    review: &'r mut Review<'k>,
    scope: Scope,
    functions: BTreeMap<String, Function>,
    files: BTreeMap<String, Stream>,
    /// The current command is in a pipeline or in the background.
    forked: bool,
    /// A substitution in the words being expanded gave credentials.
    spliced_secret: bool,
}

impl<'r, 'k> Shell<'r, 'k> {
    pub fn new(review: &'r mut Review<'k>, folder: &str) -> Self {
        let scope = Scope { folder: folder.into(), ..Scope::default() };
        Self {
            review,
            scope,
            functions: BTreeMap::new(),
            files: BTreeMap::new(),
            forked: false,
            spliced_secret: false,
        }
    }

    pub fn assess_script(mut self, text: &str) {
        self.source(text, &Stream::Empty);
        // The shell may outlive this call, and a later one could use the function without showing its body.
        let unused = self.functions.iter().filter(|(_, function)| !function.called);
        for name in unused.map(|(name, _)| name.clone()).collect::<Vec<_>>() {
            self.call(&name, None, &Stream::Empty);
        }
    }

    pub fn assess_argv(mut self, argv: &[String]) {
        self.run(argv, &Stream::Empty);
    }

    fn source(&mut self, text: &str, input: &Stream) -> Stream {
        if !self.review.admit(text, limits::TEXT_BYTES) {
            return Stream::Unknown;
        }
        let (script, error) = parse::parse(text);
        let output = self.script(&script, input);
        match error {
            Some(ParseError::Syntax) => {
                self.review.note_unparsed(HOLD, "sh", "is given a script that does not parse")
            }
            Some(ParseError::TooLarge) => self.review.note_limit(),
            None => {}
        }
        output
    }

    fn script(&mut self, script: &Script, input: &Stream) -> Stream {
        let mut output = Stream::Empty;
        for chain in script {
            let next = self.chain(chain, input);
            output = self.join(output, next);
        }
        output
    }

    fn chain(&mut self, chain: &Chain, input: &Stream) -> Stream {
        let mut output = Stream::Empty;
        let mut certain = None;
        for stages in &chain.pipelines {
            let forks = chain.background || stages.len() > 1;
            let forked = self.forked;
            self.forked |= forks;
            let piped = stages.iter().fold(input.clone(), |input, stage| {
                if forks {
                    self.subshell(|shell| shell.stage(stage, input))
                } else {
                    self.stage(stage, input)
                }
            });
            self.forked = forked;
            output = self.join(output, piped);
            certain.get_or_insert_with(|| self.scope.clone());
        }
        if let Some(certain) = certain {
            self.doubt_changes_since(&certain);
        }
        output
    }

    fn stage(&mut self, stage: &Stage, input: Stream) -> Stream {
        self.deeper(|shell| {
            let input = stage
                .redirects
                .iter()
                .fold(input, |input, redirect| shell.redirected_input(redirect, input));
            let output = shell.command(&stage.kind, &input);
            for redirect in &stage.redirects {
                let (target, touch) = match redirect {
                    Redirect::Write(target) => (target, Touch::Overwrite),
                    Redirect::Append(target) => (target, Touch::Write),
                    _ => continue,
                };
                let target = shell.expand_whole(target, &output);
                shell.write_file(">", touch, &target, output.clone());
            }
            output
        })
    }

    fn redirected_input(&mut self, redirect: &Redirect, input: Stream) -> Stream {
        match redirect {
            Redirect::Read(file) => {
                let file = self.expand_whole(file, &input);
                self.read_file(&file, &input)
            }
            Redirect::HereString(word) => Stream::text(self.expand_whole(word, &input)),
            Redirect::Heredoc(body) => body
                .get()
                .map_or(Stream::Empty, |body| Stream::text(self.expand_whole(body, &input))),
            Redirect::Write(_) | Redirect::Append(_) => input,
        }
    }

    fn command(&mut self, kind: &Kind, input: &Stream) -> Stream {
        match kind {
            Kind::Simple { assignments, words } => {
                // The words are expanded first: in `x=a rm $x`, `rm` does not see the new value.
                let outer = std::mem::take(&mut self.spliced_secret);
                let argv = self.expand(words, input);
                // Credentials in a command's arguments go where those on its input would.
                let input = match (std::mem::replace(&mut self.spliced_secret, outer), input) {
                    (true, Stream::Empty) => &Stream::Secret,
                    _ => input,
                };
                let before = self.scope.clone();
                for assignment in assignments {
                    let assignment = self.expand_whole(assignment, input);
                    self.assign(&assignment);
                }
                let output = self.run(&argv, input);
                if !assignments.is_empty() && !argv.is_empty() {
                    self.scope.variables = before.variables;
                }
                output
            }
            Kind::Group(script) => self.script(script, input),
            Kind::Subshell(script) => self.subshell(|shell| shell.script(script, input)),
            Kind::Branches { words, scripts } => {
                self.expand(words, input);
                let mut output = Stream::Empty;
                for script in scripts {
                    let before = self.scope.clone();
                    let next = self.script(script, input);
                    output = self.join(output, next);
                    self.doubt_changes_since(&before);
                }
                output
            }
            Kind::For { variable, values, body } => {
                let mut values = self.expand(values, input);
                if values.is_empty() {
                    values.push(UNKNOWN.into());
                }
                values.iter().fold(Stream::Empty, |output, value| {
                    self.set(variable, value);
                    let next = self.script(body, input);
                    self.join(output, next)
                })
            }
            Kind::Function { name, body } => {
                self.functions.insert(
                    name.clone(),
                    Function { body: Rc::clone(body), called: false, running: false },
                );
                Stream::Empty
            }
            Kind::Test(words) => {
                self.expand(words, input);
                Stream::Empty
            }
        }
    }

    /// Follows a call of a function that the script defined. Its arguments are unknown if there is no `argv`.
    fn call(&mut self, name: &str, argv: Option<&[String]>, input: &Stream) -> Option<Stream> {
        let function = self.functions.get_mut(name)?;
        function.called = true;
        if std::mem::replace(&mut function.running, true) {
            if self.forked {
                self.review.note(
                    95,
                    crate::Effect::Destroy,
                    name,
                    "starts copies of itself without end",
                );
            }
            return Some(Stream::Unknown);
        }
        let body = Rc::clone(&function.body);
        let outer = self.positional();
        self.set_positional(argv.unwrap_or_default());
        let forked = std::mem::take(&mut self.forked);
        let output = self.stage(&body, input.clone());
        self.forked = forked;
        self.set_positional(&outer);
        self.functions.get_mut(name)?.running = false;
        Some(output)
    }

    fn subshell<T>(&mut self, inside: impl FnOnce(&mut Self) -> T) -> T {
        let outer = self.scope.clone();
        let result = inside(self);
        self.scope = outer;
        result
    }

    fn deeper(&mut self, inside: impl FnOnce(&mut Self) -> Stream) -> Stream {
        if !self.review.descend() {
            return Stream::Unknown;
        }
        let output = inside(self);
        self.review.ascend();
        output
    }

    /// One stream followed by another.
    fn join(&mut self, first: Stream, second: Stream) -> Stream {
        // Copying is far cheaper than the parsing that the work is measured in.
        const COPIES_PER_UNIT: usize = 16;
        match (first, second) {
            (Stream::Empty, only) | (only, Stream::Empty) => only,
            (Stream::Download, _) | (_, Stream::Download) => Stream::Download,
            (Stream::Secret, _) | (_, Stream::Secret) => Stream::Secret,
            (Stream::File, Stream::File) => Stream::File,
            (Stream::Text(a), Stream::Text(b))
                if self.review.spend((a.len() + b.len()) / COPIES_PER_UNIT) =>
            {
                Stream::text([a, b].concat())
            }
            _ => Stream::Unknown,
        }
    }

    fn read_file(&mut self, file: &str, input: &Stream) -> Stream {
        if matches!(file, "-" | "/dev/stdin") {
            return input.clone();
        }
        if !self.review.spend(limits::STEP) {
            return Stream::Unknown;
        }
        let file = path::resolve(&self.scope.folder, file);
        match self.files.get(&file) {
            Some(contents) => contents.clone(),
            None if path::holds_credentials(self.review.index, &file) => Stream::Secret,
            None => Stream::File,
        }
    }

    /// Scores a write, and remembers the contents in case the script goes on to run them.
    fn write_file(&mut self, subject: &str, touch: Touch, file: &str, contents: Stream) {
        self.review.note_path(subject, touch, &self.scope.folder, file);
        let file = path::resolve(&self.scope.folder, file);
        let kept = self.files.remove(&file).filter(|_| touch == Touch::Write).unwrap_or_default();
        // What an ordinary program generates is as trusted as a file that was already there.
        let contents = match self.join(kept, contents) {
            Stream::Unknown => Stream::File,
            known => known,
        };
        self.files.insert(file, contents);
    }
}
