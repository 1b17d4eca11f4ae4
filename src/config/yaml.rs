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
///
/// `unsupported` lists the keys that Atlantis takes in this kind of file and Mangrove does not.
pub(super) fn read<T: DeserializeOwned>(
    file: &str,
    bytes: &[u8],
    unsupported: &[&str],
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
    serde_saphyr::from_str_with_options(&text, options).map_err(|error| {
        let error = error.original_error();
        let line = error.location().map(|location| location.line());
        Place { file: file.to_owned(), line }.error(explain(error, unsupported))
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

pub(super) fn not_supported(what: &str) -> String {
    format!("{what} is an Atlantis setting that Mangrove does not support; remove it")
}

fn explain(error: &Error, unsupported: &[&str]) -> String {
    let unknown = |what: &str, word: &str, choices: &[&str]| match nearest(word, choices) {
        Some(choice) => format!("unknown {what} `{word}`; did you mean `{choice}`?"),
        None => format!("unknown {what} `{word}`; use one of: {}", choices.join(", ")),
    };
    match error {
        Error::SerdeUnknownField { field, .. } if unsupported.contains(&field.as_str()) => {
            not_supported(&format!("`{field}`"))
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
        Error::SerdeMissingField { field, .. } => format!("the key `{field}` is missing"),
        Error::Unexpected { expected, .. } if expected.starts_with("sequence") => {
            "expected a list, such as `[a, b]`".to_owned()
        }
        Error::Unexpected { expected, .. } if expected.starts_with("mapping") => {
            "expected `key: value` pairs; check the indentation".to_owned()
        }
        _ => {
            let mut options = RenderOptions::new(&UserMessageFormatter);
            options.snippets = SnippetMode::Off;
            let message = error.render_with_options(options);
            message.rsplit_once(" at line ").map_or(&*message, |(cause, _)| cause).to_owned()
        }
    }
}
