//! The part of the parser that reads one word: quotes, escapes and expansions.

use super::parse::{Parsed, Parser};
use super::syntax::{ParseError, Part, Script, Word, is_name_char};

const ENDS_WORD: [char; 10] = [' ', '\t', '\n', ';', '&', '|', '(', ')', '<', '>'];
const SPECIAL: [char; 5] = ['\\', '\'', '"', '$', '`'];
/// How far ahead to look for the `))` that tells arithmetic from two subshells.
const ARITHMETIC_BYTES: usize = 256;

impl Parser<'_> {
    pub fn at_word(&mut self) -> bool {
        self.skip_blanks();
        self.rest.starts_with(|c| !ENDS_WORD.contains(&c))
            || self.rest.starts_with("<(")
            || self.rest.starts_with(">(")
    }

    pub fn word(&mut self) -> Parsed<Word> {
        if !self.at_word() {
            return Err(ParseError::Syntax);
        }
        self.count_node()?;
        let mut word = Word::new();
        loop {
            self.parts_until(&ENDS_WORD, &mut word)?;
            let follows = |ends: &[char]| matches!(word.last(), Some(Part::Bare(text)) if text.ends_with(ends));
            if self.eat("<(") || self.eat(">(") {
                word.push(Part::Process(self.parenthesised()?));
            } else if follows(&['=']) && self.eat("(") {
                word.push(self.nested(Self::array)?);
            } else if follows(&['?', '*', '+', '@', '!']) && self.eat("(") {
                // An extended glob, which may match anything.
                if let Some(Part::Bare(text)) = word.last_mut() {
                    text.pop();
                    text.push('*');
                }
                let mut inner = Word::new();
                self.parts_until(&[')'], &mut inner)?;
                self.expect(")")?;
                word.extend(
                    inner
                        .into_iter()
                        .filter(|part| !matches!(part, Part::Bare(_) | Part::Quoted(_))),
                );
            } else {
                return Ok(word);
            }
        }
    }

    fn array(&mut self) -> Parsed<Part> {
        let mut items = Vec::new();
        loop {
            self.skip_lines()?;
            if self.eat(")") {
                return Ok(Part::Array(items));
            }
            items.push(self.word()?);
        }
    }

    /// Reads unquoted text up to one of `ends`.
    fn parts_until(&mut self, ends: &[char], word: &mut Word) -> Parsed<()> {
        loop {
            let text = self.take_while(|c| !ends.contains(&c) && !SPECIAL.contains(&c));
            if !text.is_empty() {
                word.push(Part::Bare(text.to_owned()));
            }
            if self.eat("\\") {
                word.extend(
                    self.take_char().filter(|&c| c != '\n').map(|c| Part::Quoted(c.into())),
                );
            } else if self.eat("'") {
                word.push(Part::Quoted(self.take_while(|c| c != '\'').to_owned()));
                self.expect("'")?;
            } else if self.eat("$'") {
                word.push(Part::Quoted(unescape(&self.escaped_until('\'')?)));
            } else if self.eat("\"") || self.eat("$\"") {
                self.quoted_parts(Some('"'), word)?;
                self.expect("\"")?;
            } else if self.rest.starts_with(['$', '`']) {
                word.push(self.nested(|parser| parser.expansion(false))?);
            } else {
                return Ok(());
            }
        }
    }

    pub fn heredoc_body(&mut self) -> Parsed<Word> {
        let mut word = Word::new();
        self.quoted_parts(None, &mut word)?;
        Ok(word)
    }

    /// Reads text in which only `$`, backquotes and backslashes are special.
    fn quoted_parts(&mut self, end: Option<char>, word: &mut Word) -> Parsed<()> {
        let special = |c| matches!(c, '\\' | '$' | '`') || Some(c) == end;
        loop {
            word.push(Part::Quoted(self.take_while(|c| !special(c)).to_owned()));
            if self.eat("\\") {
                match self.take_char() {
                    Some('\n') | None => {}
                    Some(c) if special(c) => word.push(Part::Quoted(c.into())),
                    Some(c) => word.push(Part::Quoted(format!("\\{c}"))),
                }
            } else if self.rest.starts_with(['$', '`']) {
                word.push(self.nested(|parser| parser.expansion(true))?);
            } else {
                return Ok(());
            }
        }
    }

    /// Takes the text up to an unescaped `end`, keeping its escapes.
    fn escaped_until(&mut self, end: char) -> Parsed<String> {
        let mut text = String::new();
        loop {
            text += self.take_while(|c| c != end && c != '\\');
            match self.take_char().ok_or(ParseError::Syntax)? {
                '\\' => text.extend(['\\'].into_iter().chain(self.take_char())),
                _ => return Ok(text),
            }
        }
    }

    fn expansion(&mut self, quoted: bool) -> Parsed<Part> {
        if self.eat("`") {
            let text = self
                .escaped_until('`')?
                .replace("\\`", "`")
                .replace("\\$", "$")
                .replace("\\\\", "\\");
            let mut script = Script::new();
            return match self.within(&text, |parser| parser.whole(&mut script)) {
                // Bash parses backquotes only when it runs them, and carries on if that fails.
                Ok(()) | Err(ParseError::Syntax) if !text.contains('\n') => {
                    Ok(Part::Substitution { script, quoted })
                }
                result => result.map(|()| Part::Substitution { script, quoted }),
            };
        }
        self.expect("$")?;
        if self.at_arithmetic() {
            return Ok(Part::Arithmetic(self.arithmetic()?));
        }
        if self.eat("(") {
            return Ok(Part::Substitution { script: self.parenthesised()?, quoted });
        }
        if self.eat("{") {
            return self.braced_variable(quoted);
        }
        let name = if self.rest.starts_with(|c: char| c.is_ascii_digit() || "@*#?$!-".contains(c)) {
            self.take_char().into_iter().collect()
        } else {
            self.take_while(is_name_char).to_owned()
        };
        Ok(if name.is_empty() {
            Part::Quoted("$".to_owned())
        } else {
            Part::Variable { name, default: None, quoted }
        })
    }

    fn braced_variable(&mut self, quoted: bool) -> Parsed<Part> {
        let name = if self.eat("@") { "@" } else { self.take_while(is_name_char) }.to_owned();
        let _ = self.eat("[@]") || self.eat("[*]");
        let has_default = [":-", ":=", "-", "="].iter().any(|operator| self.eat(operator));
        let required = !has_default && (self.eat(":?") || self.eat("?"));
        let mut inner = Word::new();
        self.parts_until(&['}'], &mut inner)?;
        self.expect("}")?;
        let is_message =
            required && inner.iter().all(|part| matches!(part, Part::Bare(_) | Part::Quoted(_)));
        Ok(if has_default || is_message || inner.is_empty() {
            Part::Variable { name, default: has_default.then_some(inner), quoted }
        } else {
            Part::Opaque(inner)
        })
    }

    /// Whether `((` is next and is closed by `))`. Otherwise it opens two subshells, as in `((a); b)`.
    pub fn at_arithmetic(&self) -> bool {
        let Some(inner) = self.rest.strip_prefix("((") else { return false };
        let mut open = 1;
        let close = inner.bytes().take(ARITHMETIC_BYTES).position(|byte| {
            open += i32::from(byte == b'(') - i32::from(byte == b')');
            open == 0
        });
        close.is_some_and(|at| inner.as_bytes().get(at + 1) == Some(&b')'))
    }

    pub fn arithmetic(&mut self) -> Parsed<Word> {
        self.expect("((")?;
        let (mut word, mut open) = (Word::new(), 2);
        while open > 0 {
            self.parts_until(&['(', ')'], &mut word)?;
            open += if self.take_char().ok_or(ParseError::Syntax)? == '(' { 1 } else { -1 };
        }
        Ok(word)
    }
}

/// Interprets C-style escapes, as `$'...'`, `printf` and the string literals of most languages do.
pub fn unescape(text: &str) -> String {
    let mut plain = String::with_capacity(text.len());
    let mut chars = text.chars().peekable();
    while let Some(c) = chars.next() {
        if c != '\\' {
            plain.push(c);
            continue;
        }
        let (radix, digits) = match chars.next_if(|c| !c.is_digit(8)) {
            None => (8, 3),
            Some('x') => (16, 2),
            Some('u') => (16, 4),
            Some('U') => (16, 8),
            Some(other) => {
                match other {
                    'n' => plain.push('\n'),
                    't' => plain.push('\t'),
                    '\\' | '\'' | '"' => plain.push(other),
                    _ => plain.extend(['\\', other]),
                }
                continue;
            }
        };
        let digits = std::iter::from_fn(|| chars.next_if(|c| c.is_digit(radix))?.to_digit(radix))
            .take(digits);
        plain.extend(char::from_u32(digits.fold(0, |code, digit| code * radix + digit)));
    }
    plain
}
