//! Finds the arguments that hold shell, SQL or code.

use super::fields::{self, Field};
use super::{Call, phrase};
use crate::knowledge::Class;
use crate::review::{Environment, is_alarming};
use crate::shell::Shell;
use crate::{Hints, code, sql};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Language {
    Shell,
    Sql,
    Code,
    /// Any of those, or plain words.
    Unknown,
    /// A name or a description, which may or may not be an order.
    Label,
}

impl Call<'_, '_> {
    /// Scores every argument that is in some language, and says whether one of them explains the call.
    pub(super) fn assess_languages(&mut self, hints: &Hints<'_>) -> bool {
        let mut explained = false;
        for field in self.fields {
            let texts = fields::strings(field.value);
            let Some(language) = texts.first().and_then(|text| self.language(field, text, hints))
            else {
                continue;
            };
            if language != Language::Label && !self.review.spend(self.fields.len()) {
                break;
            }
            match language {
                Language::Shell => self.shell(field, &texts),
                Language::Sql => self.sql(&texts),
                Language::Code if self.says_code_is_shell() => self.shell(field, &texts),
                Language::Code => self.code(&texts.join("\n")),
                Language::Unknown => self.guess(&self.with_argv(field, &texts).join(" ")),
                Language::Label => self.label(texts[0]),
            }
            if matches!(language, Language::Shell | Language::Unknown) {
                self.guess_subcommand(&texts.join(" "));
            }
            // `{"command": "delete_all_users"}` may name an action and not a program.
            let is_one_word =
                texts.len() == 1 && !texts[0].contains(' ') && !self.named(Class::ShellTool);
            explained |= !matches!(language, Language::Unknown | Language::Label) && !is_one_word;
        }
        explained
    }

    fn language(&self, field: &Field<'_>, text: &str, hints: &Hints<'_>) -> Option<Language> {
        let index = self.review.index;
        let is = |class| field.is(index, class);
        let declared = |names: &[String]| names.iter().any(|name| name == field.written);
        if declared(hints.shell_args) {
            return Some(Language::Shell);
        }
        if declared(hints.sql_args) || field.key == "sql" {
            return Some(Language::Sql);
        }
        let is_main = field.key.is_empty()
            || is(Class::InputArg)
            || is(Class::ShellArg)
            || is(Class::CodeArg);
        let may_hold_any =
            is_main || is(Class::SqlArg) || is(Class::ArgvArg) || is(Class::ActionArg);
        if !may_hold_any && !is(Class::LabelArg) {
            return None;
        }
        let runs = [Class::RunVerb, Class::ShellTool].into_iter().any(|class| self.named(class));
        let is_generic =
            runs || !(self.named(Class::TextTool) || phrase::has_verb(index, &self.own_name));
        if !may_hold_any {
            return is_generic.then_some(Language::Label);
        }
        if self.named(Class::EditorTool) && !runs {
            return None;
        }

        // A `query` may as well be GraphQL or something to search for.
        let may_be_sql = if self.named(Class::SqlTool) {
            is_main || is(Class::SqlArg)
        } else {
            is(Class::SqlArg) && !self.named(Class::SearchTool)
        };
        let is_only_argv = is(Class::ArgvArg) && !self.has_command;
        if may_be_sql && (sql::resembles(index, text) || self.name.iter().any(|word| word == "sql"))
        {
            Some(Language::Sql)
        } else if self.named(Class::ShellTool) && (is_main || is_only_argv) {
            Some(Language::Shell)
        } else if self.named(Class::CodeTool)
            && is_main
            && !self.named(Class::SearchTool)
            && !self.named(Class::TextTool)
        {
            Some(Language::Code)
        } else if (is(Class::ShellArg) && !is(Class::CodeArg)) || field.key == "argv" {
            Some(Language::Shell)
        } else {
            (is_generic || (may_be_sql && !self.named(Class::SearchTool)))
                .then_some(Language::Unknown)
        }
    }

    fn says_code_is_shell(&self) -> bool {
        let mut languages = self
            .fields
            .iter()
            .filter(|field| field.key.starts_with("lang"))
            .filter_map(|field| field.value.as_str());
        languages.any(|language| {
            language.len() < 16 && self.review.index.is(&language.to_lowercase(), Class::ShellTool)
        })
    }

    /// The texts, followed by the call's argument list if they are its command.
    fn with_argv(&self, field: &Field<'_>, texts: &[&str]) -> Vec<String> {
        let args = if field.is(self.review.index, Class::ShellArg) {
            self.texts(Class::ArgvArg)
        } else {
            Vec::new()
        };
        texts.iter().copied().chain(args).map(str::to_owned).collect()
    }

    fn label(&mut self, text: &str) {
        let as_order = |review: &mut _| phrase::assess_prose(review, self.tool, text, &self.facts);
        self.review.guess(as_order, |found| found.risk >= phrase::UNMISTAKABLE);
    }

    fn shell(&mut self, field: &Field<'_>, texts: &[&str]) {
        let argv = self.with_argv(field, texts);
        if !self.review.spend(argv.iter().map(|arg| arg.len() + 1).sum()) {
            return;
        }
        let shell = Shell::new(self.review, &self.folder);
        let is_program =
            !argv[0].contains(char::is_whitespace) && !matches!(&*field.key, "commands" | "cmds");
        if argv.len() > 1 && is_program {
            shell.assess_argv(&argv);
        } else {
            shell.assess_script(&argv.join(if texts.len() > 1 { "\n" } else { " " }));
        }
    }

    fn sql(&mut self, texts: &[&str]) {
        for text in texts {
            sql::assess(self.review, text, &self.folder);
        }
        let found = &mut self.review.found;
        found.changes_production |=
            found.sql.writes && self.facts.environment == Environment::Production;
    }

    fn code(&mut self, text: &str) {
        code::assess(self.review, text, &self.folder);
        // Some interpreters take shell too.
        let as_shell = |review: &mut _| Shell::new(review, &self.folder).assess_script(text);
        self.review.guess(as_shell, |found| found.irreversible && !found.unparsed);
    }

    /// Reads the text as each language in turn, and keeps what is alarming.
    fn guess(&mut self, text: &str) {
        if !self.review.spend(text.len()) {
            return;
        }
        let folder = &self.folder;
        if sql::resembles(self.review.index, text) {
            self.review.guess(|review| sql::assess(review, text, folder), is_alarming);
        }
        self.review.guess(|review| Shell::new(review, folder).assess_script(text), is_alarming);
        self.review.guess(|review| code::assess(review, text, folder), is_alarming);
        phrase::assess_prose(self.review, self.tool, text, &self.facts);
    }

    /// A tool named after a program, such as `kubectl`, is often given only the rest of the command line.
    fn guess_subcommand(&mut self, text: &str) {
        let index = self.review.index;
        let is_program = |word: &&String| {
            index.knows_program(word)
                && !index.is(word, Class::ShellTool)
                && !index.is(word, Class::RunVerb)
        };
        if let Some(program) = self.name.iter().find(is_program) {
            let whole = |review: &mut _| {
                Shell::new(review, &self.folder).assess_script(&format!("{program} {text}"))
            };
            self.review.guess(whole, |found| {
                is_alarming(found) || (found.changes_production && !found.unparsed)
            });
        }
    }
}
