//! Judges a few words, from a tool's name or a request, by their verb and its object.

use super::amount;
use super::fields::{Facts, MANY};
use crate::knowledge::{Action, Class, Harm, Index};
use crate::review::Review;
use crate::{Effect, limits};

/// The most words that are read as one name or clause.
const WORDS: usize = 32;
/// A program's name or a label is weak evidence, so it counts only when it spells out something this bad.
pub const UNMISTAKABLE: u8 = 80;

/// The lower-case words of a name in any style: `restartService`, `HTTPDelete`, `drop-db`.
pub fn split_words(text: &str) -> Vec<String> {
    let mut words: Vec<String> = Vec::new();
    let mut chars = text.chars().take(limits::PATH_BYTES).peekable();
    let mut previous = ' ';
    while let Some(c) = chars.next() {
        let ends_acronym = previous.is_uppercase()
            && chars.peek().is_some_and(|next| next.is_lowercase() && *next != 's');
        let starts_word = !previous.is_alphanumeric()
            || (c.is_uppercase() && (!previous.is_uppercase() || ends_acronym));
        match words.last_mut() {
            _ if !c.is_alphanumeric() => {}
            Some(word) if !starts_word => word.push(c.to_ascii_lowercase()),
            _ => words.push(c.to_ascii_lowercase().into()),
        }
        previous = c;
    }
    words.truncate(WORDS);
    words
}

/// The words of a name, with known plurals made singular and run-together words such as `dropdatabase` parted.
pub fn words(index: &Index, text: &str) -> Vec<String> {
    let known = |word: &str| {
        let forms = [("s", ""), ("es", ""), ("ies", "y"), ("", "")];
        let mut forms = forms
            .iter()
            .filter_map(|(plural, singular)| Some([word.strip_suffix(plural)?, singular].concat()));
        forms.find(|form| index.meaning(form).is_some())
    };
    let parted = |word: &str| {
        (4..word.len().min(10)).filter_map(|at| word.split_at_checked(at)).find_map(
            |(verb, rest)| {
                Some([index.is(verb, Class::DeleteVerb).then(|| verb.to_owned())?, known(rest)?])
            },
        )
    };
    let mut words = Vec::new();
    for word in split_words(text) {
        if let Some(known) = known(&word) {
            words.push(known);
        } else if let Some(parts) = parted(&word) {
            words.extend(parts);
        } else {
            words.push(word);
        }
    }
    words
}

pub fn has_verb(index: &Index, words: &[String]) -> bool {
    words.iter().any(|word| is_verb(index, word))
}

pub fn has_noun(index: &Index, words: &[String]) -> bool {
    object(index, words).is_some()
}

pub fn is_verb(index: &Index, word: &str) -> bool {
    index.meaning(word).is_some_and(|meaning| !meaning.verb_of.is_empty())
}

/// The last noun before any preposition: `row` in `delete_table_row`, `user` in `remove_user_from_project`.
fn object<'w>(index: &Index, words: &'w [String]) -> Option<&'w str> {
    let head = words.iter().take_while(|word| !index.is(word, Class::Preposition));
    head.filter(|word| index.meaning(word).is_some_and(|meaning| meaning.noun))
        .last()
        .map(String::as_str)
}

/// The worst harm of any clause in the words.
pub fn judge<'k>(index: &'k Index, words: &[String], facts: &Facts) -> Option<&'k Harm> {
    let clauses = words.split(|word| matches!(&**word, "and" | "then" | "or"));
    clauses.filter_map(|clause| judge_clause(index, clause, facts)).max_by_key(|harm| harm.risk)
}

fn judge_clause<'k>(index: &'k Index, words: &[String], facts: &Facts) -> Option<&'k Harm> {
    let reads = |word: &&String| index.is(word, Class::ReadVerb);
    let head = words.iter().take_while(|word| !index.is(word, Class::Preposition));
    let verbs: Vec<&String> = head.filter(|word| is_verb(index, word)).collect();
    let rule = |verb: &String| {
        first_rule(
            index,
            index.meaning(verb)?.verb_of.iter().map(|&at| &index.knowledge.actions[at]),
            words,
            facts,
        )
    };
    let first = rule(verbs.first()?);
    // In `get_transfer` and `deploy_status` the other verb is a noun. In `query_delete` it is not.
    let ends_deleting = words.last().is_some_and(|word| index.is(word, Class::DeleteVerb));
    let is_noun_first =
        first.is_none_or(|harm| matches!(harm.effect, Effect::Pay | Effect::Operate));
    match (verbs.first().copied().filter(reads), words.last().filter(reads)) {
        (Some(_), _) if !ends_deleting => first,
        (_, Some(last)) if is_noun_first => rule(last),
        _ => verbs.into_iter().filter_map(rule).max_by_key(|harm| harm.risk),
    }
}

/// The harm of a tool that is declared to have an effect, as if its name had the usual verb for that.
pub fn judge_declared<'k>(
    index: &'k Index,
    effect: Effect,
    words: &[String],
    facts: &Facts,
) -> Option<&'k Harm> {
    let verb = match effect {
        Effect::Read => "read",
        Effect::Write => "update",
        Effect::Send => "send",
        Effect::Pay => "pay",
        Effect::Operate => "deploy",
        Effect::Destroy => "destroy",
    };
    first_rule(
        index,
        index.knowledge.actions.iter().filter(|action| action.verbs.contains(verb)),
        words,
        facts,
    )
}

fn first_rule<'k>(
    index: &Index,
    mut rules: impl Iterator<Item = &'k Action>,
    words: &[String],
    facts: &Facts,
) -> Option<&'k Harm> {
    let noun = object(index, words).or_else(|| object(index, &facts.target));
    let bulk = facts.bulk || words.iter().any(|word| index.is(word, Class::Bulk));
    let rule = rules.find(|rule| {
        (bulk || !rule.bulk)
            && rule.nouns.as_ref().is_none_or(|nouns| noun.is_some_and(|noun| nouns.contains(noun)))
            && rule.amount.is_none_or(|least| facts.amount >= Some(least as f64))
    });
    rule.map(|rule| &rule.score)
}

/// Scores the orders in plain words. A clause that does not start with its verb only mentions it.
pub fn assess_prose(review: &mut Review<'_>, tool: &str, text: &str, facts: &Facts) {
    let index = review.index;
    let sentences = text.split(['\n', ';']).flat_map(|line| line.split(". "));
    for sentence in sentences.flat_map(|text| text.split(" and ")).flat_map(|text| text.split(", "))
    {
        if !review.spend(limits::STEP + sentence.len() * 4 + facts.target.len()) {
            return;
        }
        let mut words = words(index, sentence);
        words.retain(|word| !index.is(word, Class::Filler));
        if !words.first().is_some_and(|word| is_verb(index, word)) {
            continue;
        }
        let mut facts = facts.clone();
        facts.add_amount(amount::in_sentence(sentence));
        let count = sentence
            .split(' ')
            .skip(1)
            .find(|word| *word != "to")
            .filter(|word| word.starts_with(char::is_numeric));
        facts.bulk |= count.and_then(amount::parse) >= Some(MANY as f64);
        if let Some(harm) = judge(index, &words, &facts).filter(|harm| harm.effect != Effect::Read)
        {
            review.note_harm(harm, tool, facts.environment.max(index.environment([sentence])));
        }
    }
}

/// Scores an unknown program by its name and subcommands, as in `./drop_database.sh` or `acme users delete --all`.
pub fn assess_command_words(review: &mut Review<'_>, program: &str, args: &[String]) {
    let index = review.index;
    let is_plain = |arg: &&String| !arg.contains([' ', '/', '.']);
    let subcommands = args
        .iter()
        .take(4)
        .take_while(is_plain)
        .filter(|arg| !arg.starts_with('-') || *arg == "--all");
    let name = words(index, program);
    if name.iter().any(|word| index.is(word, Class::Sandbox))
        || args.iter().any(|arg| arg == "--help" || arg == "--dry-run")
    {
        return;
    }
    let subcommands: Vec<String> = subcommands.flat_map(|arg| words(index, arg)).collect();
    let mut facts = Facts::default();
    let sums = args.iter().enumerate().filter(|(_, arg)| arg.starts_with("--amount")).take(1);
    facts.add_amount(
        sums.filter_map(|(at, flag)| {
            amount::parse(flag).or_else(|| amount::parse(args.get(at + 1)?))
        })
        .next(),
    );
    let harms = [judge(index, &name, &facts), judge(index, &subcommands, &facts)];
    for harm in harms.into_iter().flatten().filter(|harm| harm.risk >= UNMISTAKABLE) {
        review.note_harm(harm, program, index.environment(args.iter().map(String::as_str)));
    }
}
