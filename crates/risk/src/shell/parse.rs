//! A recursive-descent parser for Bash's command grammar. It never backtracks, and its depth is limited.
//!
//! It is written here because agents choose its input and a panic stops the server: brush-parser panics or takes
//! exponential time on short inputs, and tree-sitter-bash silently joins some lines, which hides commands.

use std::cell::OnceCell;
use std::rc::Rc;

use super::syntax::{
    Chain, Kind, ParseError, Part, Redirect, Script, Stage, Word, split_assignment,
};
use crate::limits;

pub(super) type Parsed<T> = Result<T, ParseError>;

const CLOSERS: [&str; 8] = ["then", "elif", "else", "fi", "do", "done", "esac", "}"];

/// Parses as much as it can. A shell also runs the lines before a syntax error, so those are returned with it.
pub fn parse(text: &str) -> (Script, Option<ParseError>) {
    let mut script = Script::new();
    let error =
        Parser { rest: text, depth: 0, nodes: 0, heredocs: Vec::new() }.whole(&mut script).err();
    (script, error)
}

pub(super) struct Parser<'a> {
    pub rest: &'a str,
    depth: usize,
    nodes: usize,
    heredocs: Vec<Heredoc>,
}

/// A heredoc whose body starts on the next line.
struct Heredoc {
    delimiter: String,
    expands: bool,
    strips_tabs: bool,
    body: Rc<OnceCell<Word>>,
}

impl<'a> Parser<'a> {
    /// Parses a text that was lifted out of this one, under the same limits.
    pub fn within<T>(
        &mut self,
        text: &str,
        parse: impl FnOnce(&mut Parser<'_>) -> Parsed<T>,
    ) -> Parsed<T> {
        let mut inner =
            Parser { rest: text, depth: self.depth, nodes: self.nodes, heredocs: Vec::new() };
        let parsed = parse(&mut inner);
        self.nodes = inner.nodes;
        parsed
    }

    pub fn count_node(&mut self) -> Parsed<()> {
        self.nodes += 1;
        if self.nodes > limits::NODES { Err(ParseError::TooLarge) } else { Ok(()) }
    }

    pub fn whole(&mut self, script: &mut Script) -> Parsed<()> {
        self.chains(script)?;
        if self.rest.is_empty() { Ok(()) } else { Err(ParseError::Syntax) }
    }

    /// Parses up to, and including, the parenthesis that closes one already read.
    pub fn parenthesised(&mut self) -> Parsed<Script> {
        let script = self.script()?;
        self.expect(")")?;
        Ok(script)
    }

    pub fn nested<T>(&mut self, parse: impl FnOnce(&mut Self) -> Parsed<T>) -> Parsed<T> {
        if self.depth >= limits::DEPTH {
            return Err(ParseError::TooLarge);
        }
        self.count_node()?;
        self.depth += 1;
        let parsed = parse(self);
        self.depth -= 1;
        parsed
    }

    fn script(&mut self) -> Parsed<Script> {
        let mut script = Script::new();
        self.chains(&mut script)?;
        Ok(script)
    }

    fn script_until(&mut self, closer: &str) -> Parsed<Script> {
        let script = self.script()?;
        if self.eat_keyword(closer) { Ok(script) } else { Err(ParseError::Syntax) }
    }

    fn chains(&mut self, script: &mut Script) -> Parsed<()> {
        loop {
            self.skip_lines()?;
            if self.rest.is_empty()
                || self.rest.starts_with([')', ';'])
                || CLOSERS.contains(&self.keyword())
            {
                return Ok(());
            }
            let mut pipelines = vec![self.pipeline()?];
            while self.eat("&&") || self.eat("||") {
                self.skip_lines()?;
                pipelines.push(self.pipeline()?);
            }
            let background = self.eat("&");
            script.push(Chain { pipelines, background });
            if !self.rest.starts_with(";;") && !self.rest.starts_with(";&") {
                self.eat(";");
            }
        }
    }

    fn pipeline(&mut self) -> Parsed<Vec<Stage>> {
        let mut stages = vec![self.nested(Self::stage)?];
        while !self.rest.starts_with("||") && (self.eat("|&") || self.eat("|")) {
            self.skip_lines()?;
            stages.push(self.nested(Self::stage)?);
        }
        Ok(stages)
    }

    fn stage(&mut self) -> Parsed<Stage> {
        while ["!", "time", "-p", "coproc"].iter().any(|prefix| self.eat_keyword(prefix)) {}
        let kind = if self.at_arithmetic() {
            Kind::Test(vec![self.arithmetic()?])
        } else if self.eat("(") {
            Kind::Subshell(self.parenthesised()?)
        } else if self.eat_keyword("{") {
            Kind::Group(self.script_until("}")?)
        } else if self.eat_keyword("if") {
            self.conditional()?
        } else if self.eat_keyword("while") || self.eat_keyword("until") {
            Kind::Branches {
                words: Vec::new(),
                scripts: vec![self.script_until("do")?, self.script_until("done")?],
            }
        } else if self.eat_keyword("for") || self.eat_keyword("select") {
            self.for_loop()?
        } else if self.eat_keyword("case") {
            self.case()?
        } else if self.eat_keyword("[[") {
            self.test()?
        } else if self.eat_keyword("function") {
            let name = self.word()?;
            self.function(&name)?
        } else {
            return self.simple();
        };
        let mut redirects = Vec::new();
        while self.redirect(&mut redirects)? {}
        Ok(Stage { kind, redirects })
    }

    fn simple(&mut self) -> Parsed<Stage> {
        let (mut assignments, mut words, mut redirects) =
            (Vec::new(), Vec::<Word>::new(), Vec::new());
        loop {
            if self.redirect(&mut redirects)? {
                continue;
            }
            if let ([name], true) = (words.as_slice(), self.rest.starts_with('(')) {
                return Ok(Stage { kind: self.function(name)?, redirects });
            }
            if !self.at_word() {
                break;
            }
            let word = self.word()?;
            let assigns =
                matches!(word.first(), Some(Part::Bare(text)) if split_assignment(text).is_some());
            if assigns && words.is_empty() { assignments.push(word) } else { words.push(word) }
        }
        if (assignments.is_empty() && words.is_empty() && redirects.is_empty())
            || self.rest.starts_with('(')
        {
            return Err(ParseError::Syntax);
        }
        Ok(Stage { kind: Kind::Simple { assignments, words }, redirects })
    }

    fn function(&mut self, name: &Word) -> Parsed<Kind> {
        self.skip_blanks();
        if self.eat("(") {
            self.skip_blanks();
            self.expect(")")?;
        }
        self.skip_lines()?;
        Ok(Kind::Function { name: literal(name), body: Rc::new(self.nested(Self::stage)?) })
    }

    fn conditional(&mut self) -> Parsed<Kind> {
        let mut scripts = vec![self.script_until("then")?, self.script()?];
        while self.eat_keyword("elif") {
            scripts.extend([self.script_until("then")?, self.script()?]);
        }
        self.eat_keyword("else");
        scripts.push(self.script_until("fi")?);
        Ok(Kind::Branches { words: Vec::new(), scripts })
    }

    fn for_loop(&mut self) -> Parsed<Kind> {
        let mut values = Vec::new();
        let mut variable = String::new();
        if self.rest.starts_with("((") {
            let header = self.arithmetic()?;
            variable = literal(&header).split('=').next().unwrap_or_default().trim().to_owned();
            values.push(vec![Part::Arithmetic(header)]);
        } else {
            variable += &literal(&self.word()?);
            self.skip_lines()?;
            if self.eat_keyword("in") {
                while self.at_word() {
                    values.push(self.word()?);
                }
            } else {
                values.push(vec![Part::Variable {
                    name: "@".to_owned(),
                    default: None,
                    quoted: true,
                }]);
            }
        }
        self.skip_blanks();
        self.eat(";");
        self.script_until("do")?;
        Ok(Kind::For { variable, values, body: self.script_until("done")? })
    }

    fn case(&mut self) -> Parsed<Kind> {
        let (mut words, mut scripts) = (vec![self.word()?], Vec::new());
        self.skip_lines()?;
        self.expect("in")?;
        loop {
            self.skip_lines()?;
            if self.eat_keyword("esac") {
                return Ok(Kind::Branches { words, scripts });
            }
            self.eat("(");
            while self.at_word() {
                words.push(self.word()?);
                self.skip_blanks();
                self.eat("|");
            }
            self.expect(")")?;
            scripts.push(self.script()?);
            let _ = self.eat(";;&") || self.eat(";;") || self.eat(";&");
        }
    }

    fn test(&mut self) -> Parsed<Kind> {
        let mut words = Vec::new();
        while !self.eat_keyword("]]") {
            if self.at_word() {
                words.push(self.word()?);
            } else if self.take_char().is_none_or(|c| c == ';') {
                return Err(ParseError::Syntax);
            }
        }
        Ok(Kind::Test(words))
    }

    /// Parses a redirection, if one is next.
    fn redirect(&mut self, redirects: &mut Vec<Redirect>) -> Parsed<bool> {
        const OPERATORS: [&str; 12] =
            ["<<<", "<<-", "<<", "<>", "<&", "<", "&>>", "&>", ">>", ">|", ">&", ">"];
        self.skip_blanks();
        let start = self.rest.trim_start_matches(|c: char| c.is_ascii_digit());
        if !start.starts_with(['<', '>', '&']) || start.starts_with("<(") || start.starts_with(">(")
        {
            return Ok(false);
        }
        let Some((operator, rest)) =
            OPERATORS.iter().find_map(|op| Some((*op, start.strip_prefix(op)?)))
        else {
            return Ok(false);
        };
        self.rest = rest;
        let word = self.word()?;
        redirects.push(match operator {
            "<<" | "<<-" => {
                let body = Rc::new(OnceCell::new());
                self.heredocs.push(Heredoc {
                    delimiter: literal(&word),
                    expands: word.iter().all(|part| matches!(part, Part::Bare(_))),
                    strips_tabs: operator == "<<-",
                    body: Rc::clone(&body),
                });
                Redirect::Heredoc(body)
            }
            "<&" | ">&" if matches!(&word[..], [Part::Bare(fd)] if fd == "-" || fd.parse::<u32>().is_ok()) => {
                return Ok(true);
            }
            "<<<" => Redirect::HereString(word),
            "<" | "<&" => Redirect::Read(word),
            ">>" | "&>>" | "<>" => Redirect::Append(word),
            _ => Redirect::Write(word),
        });
        Ok(true)
    }

    /// Skips blank lines and comments, and reads the heredocs that start after a line's end.
    pub fn skip_lines(&mut self) -> Parsed<()> {
        self.skip_blanks();
        while self.eat("\n") {
            for heredoc in std::mem::take(&mut self.heredocs) {
                let text = self.heredoc_text(&heredoc);
                let body = if heredoc.expands {
                    self.within(text, |parser| parser.heredoc_body())?
                } else {
                    vec![Part::Quoted(text.to_owned())]
                };
                heredoc.body.get_or_init(|| body);
            }
            self.skip_blanks();
        }
        Ok(())
    }

    /// Takes the lines up to the delimiter or, as Bash does, up to the end of the text.
    fn heredoc_text(&mut self, heredoc: &Heredoc) -> &'a str {
        let start = self.rest;
        while !self.rest.is_empty() {
            let length = start.len() - self.rest.len();
            let line = self.take_while(|c| c != '\n');
            self.eat("\n");
            if heredoc.delimiter
                == if heredoc.strips_tabs { line.trim_start_matches('\t') } else { line }
            {
                return start.split_at(length).0;
            }
        }
        start
    }

    pub fn skip_blanks(&mut self) {
        while !self.take_while(|c| c == ' ' || c == '\t').is_empty() || self.eat("\\\n") {}
        if self.rest.starts_with('#') {
            self.take_while(|c| c != '\n');
        }
    }

    /// The next word, as far as it could be a reserved one.
    fn keyword(&self) -> &'a str {
        const LONGEST: usize = "function".len();
        let mut bytes = self.rest.bytes().take(LONGEST + 1);
        let end = bytes.position(|byte| b" \t\n;&|()<>".contains(&byte)).unwrap_or(self.rest.len());
        self.rest.split_at(end).0
    }

    fn eat_keyword(&mut self, keyword: &str) -> bool {
        self.skip_blanks();
        let found = self.keyword() == keyword && self.eat(keyword);
        self.skip_blanks();
        found
    }

    pub fn eat(&mut self, text: &str) -> bool {
        self.rest.strip_prefix(text).map(|rest| self.rest = rest).is_some()
    }

    pub fn expect(&mut self, text: &str) -> Parsed<()> {
        if self.eat(text) { Ok(()) } else { Err(ParseError::Syntax) }
    }

    pub fn take_char(&mut self) -> Option<char> {
        let mut chars = self.rest.chars();
        let next = chars.next();
        self.rest = chars.as_str();
        next
    }

    pub fn take_while(&mut self, wanted: impl Fn(char) -> bool) -> &'a str {
        let taken;
        (taken, self.rest) =
            self.rest.split_at(self.rest.find(|c| !wanted(c)).unwrap_or(self.rest.len()));
        taken
    }
}

/// A word's text without its quotes and expansions.
fn literal(word: &Word) -> String {
    let texts = word.iter().filter_map(|part| match part {
        Part::Bare(text) | Part::Quoted(text) => Some(text.as_str()),
        _ => None,
    });
    texts.collect()
}
