//! A fault in a configuration file, and where it is.

use std::fmt;

use super::spanned::Spanned;

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{place}: {cause}")]
pub struct ConfigError {
    place: Place,
    cause: String,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) struct Place {
    pub file: String,
    pub line: Option<u64>,
}

impl Place {
    pub fn whole(file: &str) -> Self {
        Self { file: file.to_owned(), line: None }
    }

    pub fn of<T>(file: &str, written: &Spanned<T>) -> Self {
        Self { file: file.to_owned(), line: Some(written.line) }
    }

    pub fn error(&self, cause: impl fmt::Display) -> ConfigError {
        ConfigError { place: self.clone(), cause: cause.to_string() }
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.line {
            Some(line) => write!(f, "{}:{line}", self.file),
            None => f.write_str(&self.file),
        }
    }
}

/// The choice that `word` is most likely a slip for.
pub(super) fn nearest<'a>(word: &str, choices: &[&'a str]) -> Option<&'a str> {
    let word = word.to_lowercase();
    let distance = |choice: &str| strsim::damerau_levenshtein(&word, choice);
    let closest = choices.iter().copied().min_by_key(|choice| distance(choice));
    closest
        .filter(|choice| distance(choice) <= choice.len() / 3)
        .or_else(|| choices.iter().copied().find(|choice| word.starts_with(choice)))
}
