//! Which version a root asks for.

use std::collections::BTreeSet;
use std::fmt;

use anyhow::{Context, Result, bail, ensure};
use regex::Regex;

use crate::model::{Constraint, Distribution, Version};
use crate::roots::{Pin, Root};

pub struct Demand {
    pub rule: Rule,
    /// Who asks.
    pub source: String,
}

pub enum Rule {
    Exactly(Version),
    /// Whichever is at hand.
    Allowed(Required),
    LatestAllowed(Required),
    EarliestAllowed(Required),
    LatestMatching(Regex),
}

#[derive(Default)]
pub struct Required(pub BTreeSet<Constraint>);

impl Required {
    pub fn allows(&self, version: &Version) -> bool {
        self.0.iter().all(|constraint| constraint.allows(version))
    }
}

impl Demand {
    pub fn of(root: &Root, engine: Distribution) -> Result<Self> {
        if let Some(text) = &root.config.engine_version {
            let source = "`terraform_version`".to_owned();
            let version = Version::padded(text).context(source.clone())?;
            return Ok(Self { rule: Rule::Exactly(version), source });
        }
        let wishes = root.versions.of(engine);
        let required = Required(wishes.required.clone());
        let Some((path, pin)) = &wishes.file else {
            return Ok(Self { rule: Rule::Allowed(required), source: "`required_version`".into() });
        };
        let source = format!("`{path}`");
        ensure!(
            !required.0.is_empty() || !matches!(pin, Pin::LatestAllowed | Pin::MinRequired),
            "{source} goes by `required_version`, and this root has none; add one, or name a version"
        );
        let rule = match pin {
            Pin::Exactly(version) => Rule::Exactly(version.clone()),
            Pin::LatestAllowed => Rule::LatestAllowed(required),
            Pin::MinRequired => Rule::EarliestAllowed(required),
            Pin::Latest(pattern) => {
                Rule::LatestMatching(Regex::new(pattern).ok().with_context(|| {
                    format!("what follows `latest:` in {source} is not a regular expression")
                })?)
            }
            Pin::Unreadable => bail!(
                "{source} names no version; write one such as `1.9.8`, or `latest`, \
                 `latest:REGEX`, `latest-allowed` or `min-required`"
            ),
        };
        Ok(Self { rule, source })
    }
}

impl Rule {
    /// The one version that can meet it, so that no list of releases is needed.
    pub fn only(&self) -> Option<Version> {
        match self {
            Self::Exactly(version) => Some(version.clone()),
            Self::Allowed(it) | Self::LatestAllowed(it) | Self::EarliestAllowed(it) => {
                it.0.iter().filter_map(Constraint::only).find(|version| it.allows(version))
            }
            Self::LatestMatching(_) => None,
        }
    }

    /// A preview is taken only by name, or by a pattern that no release matches.
    pub fn pick(&self, versions: impl IntoIterator<Item = Version>) -> Option<Version> {
        let mut versions = versions.into_iter();
        let fits = |required: &Required, it: &Version| it.is_stable() && required.allows(it);
        match self {
            Self::Exactly(version) => versions.find(|it| it == version),
            Self::Allowed(required) | Self::LatestAllowed(required) => {
                versions.filter(|it| fits(required, it)).max()
            }
            Self::EarliestAllowed(required) => versions.filter(|it| fits(required, it)).min(),
            Self::LatestMatching(pattern) => versions
                .filter(|it| pattern.is_match(&it.to_string()))
                .max_by_key(|it| (it.is_stable(), it.clone())),
        }
    }
}

/// Follows an engine's name.
impl fmt::Display for Rule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Exactly(version) => write!(f, "{version}"),
            Self::Allowed(it) | Self::LatestAllowed(it) | Self::EarliestAllowed(it) => {
                let constraints = Vec::from_iter(it.0.iter().map(Constraint::to_string));
                write!(f, "`{}`", constraints.join(", "))
            }
            Self::LatestMatching(pattern) if pattern.as_str().is_empty() => f.write_str("`latest`"),
            Self::LatestMatching(pattern) => write!(f, "`latest:{pattern}`"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::gate::testing::{root, root_id};

    const RELEASES: &str = "1.5.7 1.6.0-rc1 1.6.0 1.6.6 1.10.2 1.11.0-beta1";

    fn chosen(declared: Option<&str>, pin: Option<Pin>, required: &str) -> String {
        let mut root = root(root_id("app"));
        root.config.engine_version = declared.map(str::to_owned);
        root.versions.opentofu.file = pin.map(|pin| ("pin".parse().unwrap(), pin));
        root.versions.opentofu.required = required.split(',').flat_map(str::parse).collect();
        let releases = RELEASES.split(' ').map(|text| text.parse().unwrap());
        match Demand::of(&root, Distribution::OpenTofu) {
            Ok(Demand { rule, .. }) => {
                rule.only().or_else(|| rule.pick(releases)).map_or("none".into(), String::from)
            }
            Err(error) => format!("{error:#}"),
        }
    }

    #[test]
    fn the_repo_file_comes_first_then_the_version_file_then_the_code() {
        let exactly = || Some(Pin::Exactly("1.6.0".parse().unwrap()));
        let latest = |pattern: &str| Some(Pin::Latest(pattern.into()));
        for (declared, pin, required, expected) in [
            (Some("v1.5"), exactly(), "1.6.6", "1.5.0"),
            (None, exactly(), "1.6.6", "1.6.0"),
            (None, None, "= 1.7.1, >= 1", "1.7.1"),
            (None, None, "1.6.0, 1.6.6", "none"),
            (None, None, "~> 1.5, < 1.10", "1.6.6"),
            (None, None, "> 1.10.2", "none"),
            (None, latest(""), "< 1.6", "1.10.2"),
            (None, latest(r"^1\.6"), "", "1.6.6"),
            (None, latest("beta"), "", "1.11.0-beta1"),
            (None, Some(Pin::LatestAllowed), "~> 1.6.0", "1.6.6"),
            (None, Some(Pin::MinRequired), ">= 1.6", "1.6.0"),
            (None, Some(Pin::MinRequired), "", "`pin` goes by `required_version`"),
            (None, latest("("), "", "what follows `latest:` in `pin`"),
            (None, Some(Pin::Unreadable), "", "`pin` names no version"),
            (Some("../x"), None, "", "`terraform_version`: \"../x\" is not a version"),
        ] {
            let chosen = chosen(declared, pin, required);
            let is_refusal = expected.contains('`') && chosen.starts_with(expected);
            assert!(chosen == expected || is_refusal, "{chosen}, not {expected}");
        }
    }
}
