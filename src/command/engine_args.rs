//! The engine arguments that a comment may add to a run. It is an allowlist, because flags such
//! as `-out`, `-state` and `-lock` would reach past the gates.

use super::words::{DOUBLE_QUOTES, Word, Words};
use super::{Mistake, Target};
use crate::model::{RepoPath, Verb};

#[derive(Clone, Copy, PartialEq)]
enum Takes {
    Address,
    Switch,
    Assignment,
    File,
    Count,
}

const PLAN: &[Verb] = &[Verb::Plan];
const EVALUATING: &[Verb] = &[Verb::Plan, Verb::Import];
/// OpenTofu's backends and module sources can read variables.
const ANY: &[Verb] = &[Verb::Plan, Verb::Import, Verb::StateRm];

const ALLOWED: [(&str, Takes, &[Verb]); 11] = [
    ("target", Takes::Address, PLAN),
    ("exclude", Takes::Address, PLAN),
    ("replace", Takes::Address, PLAN),
    ("refresh", Takes::Switch, PLAN),
    ("refresh-only", Takes::Switch, PLAN),
    ("destroy", Takes::Switch, PLAN),
    ("var", Takes::Assignment, ANY),
    ("var-file", Takes::File, ANY),
    ("parallelism", Takes::Count, EVALUATING),
    ("compact-warnings", Takes::Switch, EVALUATING),
    ("dry-run", Takes::Switch, &[Verb::StateRm]),
];

/// For one command or another.
pub fn is_allowed(name: &str) -> bool {
    ALLOWED.iter().any(|(allowed, ..)| *allowed == name)
}

fn allowed(verb: Verb) -> impl Iterator<Item = (&'static str, Takes)> {
    let rows = ALLOWED.into_iter().filter(move |(.., verbs)| verbs.contains(&verb));
    rows.map(|(name, takes, _)| (name, takes))
}

/// A command's allowed flags as a list, each between two `mark`s.
pub fn list(verb: Verb, mark: &str) -> String {
    Vec::from_iter(allowed(verb).map(|(name, _)| format!("{mark}-{name}{mark}"))).join(", ")
}

/// Reads all that follows `--`.
pub fn read(verb: Verb, words: &mut Words, target: &Target) -> Result<Vec<String>, Mistake> {
    let mut args = Vec::new();
    while let Some(word) = words.read()? {
        let (flag, value) = match word {
            Word::Flag { name, value } => (name, value),
            Word::Plain(word) => return Err(Mistake::StrayWord(word)),
            Word::Separator => return Err(Mistake::StrayWord("--".into())),
        };
        let Some((_, takes)) = allowed(verb).find(|(name, _)| *name == flag) else {
            return Err(Mistake::ForbiddenArgument(verb, flag));
        };
        if takes == Takes::Switch && value.is_none() {
            args.push(format!("-{flag}"));
            continue;
        }
        let mut value = words.value(&flag, value)?;
        if takes == Takes::Address {
            value = value.replace(DOUBLE_QUOTES, "\"");
        }
        if value.contains(char::is_control) || !takes.accepts(&value, target) {
            return Err(Mistake::BadValue { flag, value, expected: takes.expected() });
        }
        args.push(format!("-{flag}={value}"));
    }
    Ok(args)
}

impl Takes {
    fn accepts(self, value: &str, target: &Target) -> bool {
        match self {
            Self::Address => value.contains('.'),
            Self::Switch => matches!(value, "true" | "false"),
            Self::Assignment => value.split_once('=').is_some_and(|(name, _)| !name.is_empty()),
            Self::File => stays_inside(value, target),
            Self::Count => value.parse::<u16>().is_ok_and(|count| count > 0),
        }
    }

    fn expected(self) -> &'static str {
        match self {
            Self::Address => "a resource or module address",
            Self::Switch => "true or false",
            Self::Assignment => "NAME=VALUE",
            Self::File => "a relative path inside the repository, which may go up only with -d",
            Self::Count => "a whole number from 1 to 65535",
        }
    }
}

/// An absolute path is for [`super::ArgumentLimits`] to judge.
fn stays_inside(path: &str, target: &Target) -> bool {
    let goes_up = path.split('/').any(|segment| segment == "..");
    let inside = match target {
        _ if path.starts_with('/') => !goes_up,
        Target::Place { dir, .. } => dir.join(path).is_some(),
        Target::All | Target::Name(_) => RepoPath::top().join(path).is_some() && !goes_up,
    };
    inside && !path.starts_with('~')
}
