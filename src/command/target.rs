//! Which roots a command is about.

use std::fmt;

use super::words::{Word, Words, quote};
use super::{Mistake, engine_args};
use crate::model::{RepoPath, Workspace};

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Target {
    All,
    Place { dir: RepoPath, workspace: Option<Workspace> },
    Name(String),
}

pub(super) struct Flag {
    pub short: &'static str,
    pub long: &'static str,
    pub value: &'static str,
    pub selects: &'static str,
}

pub(super) const FLAGS: [Flag; 3] = [
    Flag { short: "d", long: "dir", value: "DIR", selects: "a directory" },
    Flag { short: "w", long: "workspace", value: "WORKSPACE", selects: "a workspace" },
    Flag { short: "p", long: "project", value: "NAME", selects: "a root by name" },
];

impl Flag {
    pub fn is_called(&self, name: &str) -> bool {
        name == self.short || name == self.long
    }
}

impl Target {
    /// Reads flags up to the first word that is not one.
    pub(super) fn read(words: &mut Words) -> Result<Self, Mistake> {
        Self::read_among(words, |_, _, _| Ok(false))
    }

    /// `other` is offered each flag and its attached value first, and says whether it took it.
    pub(super) fn read_among(
        words: &mut Words,
        mut other: impl FnMut(&mut Words, &str, Option<String>) -> Result<bool, Mistake>,
    ) -> Result<Self, Mistake> {
        let mut values = FLAGS.map(|flag| (flag, None));
        while words.at_flag()
            && let Some(Word::Flag { name, value }) = words.read()?
        {
            if other(words, &name, value.clone())? {
                continue;
            }
            if engine_args::is_allowed(&name) {
                return Err(Mistake::MisplacedArgument(name));
            }
            let (name, value) = unglued(name, value);
            let Some((_, slot)) = values.iter_mut().find(|(flag, _)| flag.is_called(&name)) else {
                return Err(Mistake::UnknownFlag(name));
            };
            if slot.replace(words.value(&name, value)?).is_some() {
                return Err(Mistake::RepeatedFlag(name));
            }
        }
        match values.map(|(_, value)| value) {
            [None, None, None] => Ok(Self::All),
            [None, None, Some(name)] => Ok(Self::Name(name)),
            [_, _, Some(_)] => Err(Mistake::NameAndPlace),
            [dir, workspace, None] => {
                let dir = dir.unwrap_or_default();
                Ok(Self::Place {
                    dir: dir.parse().map_err(|_| Mistake::Dir(dir))?,
                    workspace: workspace
                        .map(|name| name.parse().map_err(|_| Mistake::Workspace(name)))
                        .transpose()?,
                })
            }
        }
    }
}

/// Takes `-denvs/prod` apart, as Atlantis does.
fn unglued(name: String, value: Option<String>) -> (String, Option<String>) {
    if value.is_none() && !FLAGS.iter().any(|flag| flag.is_called(&name)) {
        for flag in FLAGS {
            if let Some(value) = name.strip_prefix(flag.short) {
                return (flag.short.into(), Some(value.into()));
            }
        }
    }
    (name, value)
}

/// The flags that parse back to this target; nothing for all roots.
impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::All => Ok(()),
            Self::Name(name) => write!(f, "-p {}", quote(name)),
            Self::Place { dir, workspace } => {
                write!(f, "-d {}", quote(dir.as_str()))?;
                workspace.iter().try_for_each(|name| write!(f, " -w {}", quote(name.as_str())))
            }
        }
    }
}
