//! `branch`: the base branches that a rule or a project is for.

use regex::Regex;

use super::error::{ConfigError, Place};
use super::written::Text;

/// Any branch, by default.
#[derive(Debug, Clone, Default)]
pub(super) struct Branches(Option<Regex>);

impl Branches {
    pub fn parse(file: &str, written: Option<&Text>) -> Result<Self, ConfigError> {
        let Some(written) = written.filter(|text| !text.value.is_empty()) else {
            return Ok(Self::default());
        };
        let (text, place) = (&written.value, Place::of(file, written));
        let Some(regex) = text.strip_prefix('/').and_then(|rest| rest.strip_suffix('/')) else {
            let example = regex::escape(text.trim_matches('/'));
            return Err(place.error(format!(
                "`branch` is a regular expression between slashes; write `/^{example}$/`"
            )));
        };
        let invalid = |cause| place.error(format!("`{text}` is not valid: {cause}"));
        Ok(Self(Some(Regex::new(regex).map_err(invalid)?)))
    }

    pub fn include(&self, branch: &str) -> bool {
        self.0.as_ref().is_none_or(|regex| regex.is_match(branch))
    }
}
