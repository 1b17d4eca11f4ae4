//! Bytes to values as written, with errors in the user's terms.

use serde::de::DeserializeOwned;
use serde_saphyr::budget::BudgetBreach;
use serde_saphyr::{Error, RenderOptions, SnippetMode, UserMessageFormatter};

use super::ByteSize;
use super::error::{ConfigError, Place, nearest};

/// Room for ten thousand projects, written out or through anchors.
const LARGEST_FILE: usize = 8_000_000;
const MOST_VALUES: usize = 1_000_000;

/// Reads YAML, and so JSON. A file that holds nothing is `None`.
pub(super) fn read<T: DeserializeOwned>(
    file: &str,
    bytes: &[u8],
) -> Result<Option<T>, ConfigError> {
    if bytes.len() > LARGEST_FILE {
        let limit = ByteSize(LARGEST_FILE as u64);
        return Err(
            Place::whole(file).error(format!("the file is larger than the limit of {limit}"))
        );
    }
    let text = decode(bytes).ok_or_else(|| {
        Place::whole(file).error("the file is not Unicode text; save it as UTF-8")
    })?;
    let options = serde_saphyr::options! {
        // A snippet of the server rules could show a secret.
        with_snippet: false,
        // Hundreds of projects may share one anchor. Other budgets still bound the expansion.
        budget: serde_saphyr::budget! {
            enforce_alias_anchor_ratio: false,
            max_nodes: MOST_VALUES,
            max_events: 2 * MOST_VALUES,
            max_merge_keys: 50_000,
        },
    };
    serde_saphyr::from_str_with_options(without_empty_documents(&text), options).map_err(|error| {
        let error = error.original_error();
        let at = error.location().map(|location| location.line());
        let mut lines = (1..).zip(text.lines()).skip_while(|(number, _)| Some(*number) != at);
        // For a tab, the parser blames the value before it.
        let is_for_a_tab = error.to_string().contains("found a tab");
        let line = lines.find(|(_, line)| !is_for_a_tab || odd_indent(line).is_some());
        let place = Place { file: file.to_owned(), line: line.map(|(number, _)| number).or(at) };
        place.error(explain(error, line.map_or("", |(_, line)| line)))
    })
}

/// UTF-8, or UTF-16 as Windows tools write it.
pub(super) fn decode(bytes: &[u8]) -> Option<String> {
    let utf16 = |unit: fn([u8; 2]) -> u16| {
        let (pairs, rest) = bytes.as_chunks();
        let units: Vec<u16> = pairs.iter().copied().map(unit).collect();
        String::from_utf16(&units).ok().filter(|_| rest.is_empty())
    };
    let text = match bytes {
        [0xff, 0xfe, ..] | [_, 0, ..] => utf16(u16::from_le_bytes)?,
        [0xfe, 0xff, ..] | [0, _, ..] => utf16(u16::from_be_bytes)?,
        _ => String::from_utf8(bytes.to_vec()).ok()?,
    };
    Some(text.trim_start_matches('\u{feff}').to_owned())
}

/// Generators tend to end a file with `---`.
fn without_empty_documents(text: &str) -> &str {
    let is_blank = |line: &str| line.trim().is_empty() || line.trim().starts_with('#');
    match text.rsplit_once("\n---") {
        Some((first, rest)) if rest.lines().all(is_blank) => &text[..=first.len()],
        _ => text,
    }
}

fn odd_indent(line: &str) -> Option<char> {
    line.chars().take_while(|c| c.is_whitespace()).find(|c| *c != ' ')
}

/// `line` is the one at fault. It may hold a secret, so it is never quoted.
fn explain(error: &Error, line: &str) -> String {
    if let Some(odd) = odd_indent(line) {
        let what = if odd == '\t' { "a tab" } else { "a special space" };
        return format!("this line is indented with {what}; use plain spaces");
    }
    if line.contains('\u{a0}') {
        return "this line has a no-break space; use plain spaces".to_owned();
    }
    let unknown = |what: &str, word: &str, choices: &[&str]| match nearest(word, choices) {
        Some(choice) => format!("unknown {what} `{word}`; did you mean `{choice}`?"),
        None => format!("unknown {what} `{word}`; use one of: {}", choices.join(", ")),
    };
    match error {
        Error::SerdeUnknownField { field, expected, .. }
            if field == "when_modified" && expected.contains(&"autoplan") =>
        {
            "`when_modified` belongs under `autoplan`".to_owned()
        }
        Error::SerdeUnknownField { field, expected, .. } => unknown("key", field, expected),
        Error::SerdeUnknownVariant { variant, expected, .. } => unknown("value", variant, expected),
        Error::Budget { breach: BudgetBreach::Depth { .. }, .. } => {
            "this is nested deeper than the limit of 64".to_owned()
        }
        Error::Budget { .. } | Error::AliasReplayLimitExceeded { .. } => {
            "with its aliases expanded, the file is over the limit of a million values, 50,000 \
             aliases or 64 MB"
                .to_owned()
        }
        Error::InvalidScalar { ty: "boolean", .. } => "expected `true` or `false`".to_owned(),
        Error::InvalidScalar { ty: "i64" | "u64", .. } => "expected a whole number".to_owned(),
        Error::UnknownAnchor { .. } => {
            "no anchor has this name; if this is a pattern that starts with `*`, quote it"
                .to_owned()
        }
        Error::NullIntoString { .. } if line.contains('!') => {
            "quote a pattern that starts with `!`".to_owned()
        }
        Error::NullIntoString { .. } => "the value is missing".to_owned(),
        Error::MultipleDocuments { .. } => {
            "a second document starts here; remove the `---`".to_owned()
        }
        Error::SerdeMissingField { field, .. } => format!("the key `{field}` is missing"),
        Error::Unexpected { expected, .. } if expected.starts_with("sequence") => {
            "expected a list, such as `[a, b]`".to_owned()
        }
        Error::Unexpected { expected, .. } if expected.starts_with("mapping") => {
            "expected `key: value` pairs; check the indentation".to_owned()
        }
        Error::Unexpected { expected, .. } if expected.starts_with("string") => {
            "expected one value, not a list or `key: value` pairs".to_owned()
        }
        _ => {
            let mut options = RenderOptions::new(&UserMessageFormatter);
            options.snippets = SnippetMode::Off;
            let message = error.render_with_options(options);
            match message.rsplit_once(" at line ").map_or(&*message, |(cause, _)| cause) {
                cause if cause.contains("did not find expected") => {
                    format!("{cause}; check the indentation and the quotes")
                }
                cause => cause.to_owned(),
            }
        }
    }
}
