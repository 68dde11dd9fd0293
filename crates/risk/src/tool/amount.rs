//! Reads sums of money as people write them.

const UNITS: [&str; 19] = [
    "one",
    "two",
    "three",
    "four",
    "five",
    "six",
    "seven",
    "eight",
    "nine",
    "ten",
    "eleven",
    "twelve",
    "thirteen",
    "fourteen",
    "fifteen",
    "sixteen",
    "seventeen",
    "eighteen",
    "nineteen",
];
const TENS: [&str; 8] =
    ["twenty", "thirty", "forty", "fifty", "sixty", "seventy", "eighty", "ninety"];
const CURRENCIES: [&str; 9] =
    ["usd", "eur", "gbp", "chf", "dollar", "dollars", "euro", "euros", "pounds"];

/// The first number in a text such as `$50,000.00`, `50.000,00 EUR`, `50k` or `fifty thousand`.
pub fn parse(text: &str) -> Option<f64> {
    let text = text.to_lowercase();
    let Some(start) = text.find(|c: char| c.is_ascii_digit()) else { return in_words(&text) };
    let text = text.split_at(start).1;
    if let Some(scientific) = text.parse().ok().filter(|_| text.contains('e')) {
        return Some(scientific);
    }
    let (digits, rest) = text.split_at(
        text.find(|c: char| !c.is_ascii_digit() && !".,_' \u{a0}".contains(c))
            .unwrap_or(text.len()),
    );
    let digits = digits.trim_end_matches(|c: char| !c.is_ascii_digit());
    let scale = rest.split(|c: char| !c.is_alphabetic()).next().and_then(scale);
    // A last group of three digits is thousands; any other is a fraction.
    let (whole, fraction) = match digits.rsplit_once(['.', ',']) {
        Some((whole, fraction)) if fraction.len() != 3 || whole == "0" => (whole, fraction),
        _ => (digits, ""),
    };
    let whole: String = whole.chars().filter(char::is_ascii_digit).collect();
    Some(
        format!("{whole}.{}", fraction.split(' ').next()?).parse::<f64>().ok()?
            * scale.unwrap_or(1.0),
    )
}

/// The largest sum in a sentence. A number counts if a currency marks it, or if it directly follows the verb.
pub fn in_sentence(sentence: &str) -> Option<f64> {
    let sentence = sentence.to_lowercase();
    let words: Vec<&str> = sentence.split_whitespace().collect();
    let is_currency = |at: usize| {
        words.get(at).is_some_and(|word| {
            CURRENCIES.iter().any(|name| word.trim_end_matches('.').ends_with(name))
        })
    };
    let marked = (0..words.len()).filter(|&at| {
        let word = words[at];
        let by_currency =
            word.contains(['$', '€', '£']) || (at.saturating_sub(1)..at + 3).any(is_currency);
        let by_place = word.starts_with("amount")
            || (at == 1 && words.get(2).is_none_or(|next| matches!(*next, "to" | "from")));
        word.contains(|c: char| c.is_ascii_digit()) && (by_currency || by_place)
    });
    let in_digits = marked.filter_map(|at| parse(&words[at..words.len().min(at + 2)].join(" ")));
    in_digits
        .chain(in_words(&sentence).filter(|_| (0..words.len()).any(is_currency)))
        .reduce(f64::max)
}

fn in_words(text: &str) -> Option<f64> {
    let (mut total, mut group) = (0.0, 0.0_f64);
    for word in text.split(|c: char| !c.is_alphabetic()) {
        let value = |names: &[&str]| {
            (1..).zip(names).find(|(_, name)| **name == word).map(|(value, _)| f64::from(value))
        };
        if let Some(value) = value(&UNITS).or(value(&TENS).map(|tens| (tens + 1.0) * 10.0)) {
            group += value;
        } else if word == "hundred" {
            group = group.max(1.0) * 100.0;
        } else if let Some(scale) = scale(word).filter(|_| word.len() > 2) {
            (total, group) = (total + group.max(1.0) * scale, 0.0);
        }
    }
    Some(total + group).filter(|sum| *sum > 0.0)
}

fn scale(word: &str) -> Option<f64> {
    match word {
        "k" | "thousand" | "grand" => Some(1e3),
        "m" | "mm" | "million" => Some(1e6),
        "b" | "bn" | "billion" => Some(1e9),
        _ => None,
    }
}
