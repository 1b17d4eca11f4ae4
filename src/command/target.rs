//! Which roots a command is about.

use std::fmt;

use super::words::{Word, Words, quote};
use super::{Mistake, engine_args};
use crate::model::{RepoPath, RootId, Workspace};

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

/// The flags that every command takes, as far as they have been read.
#[derive(Default)]
pub(super) struct Flags {
    /// In the order of [`FLAGS`].
    values: [Option<String>; 3],
    pub is_verbose: bool,
}

impl Flags {
    /// Reads up to the first word that is no flag.
    pub fn read(&mut self, words: &mut Words) -> Result<(), Mistake> {
        self.read_among(words, |_, _, _| Ok(false))
    }

    /// `other` is offered each flag and its attached value first, and says whether it took it.
    pub fn read_among(
        &mut self,
        words: &mut Words,
        mut other: impl FnMut(&mut Words, &str, Option<String>) -> Result<bool, Mistake>,
    ) -> Result<(), Mistake> {
        while words.at_flag()
            && let Some(Word::Flag { name, value }) = words.read()?
        {
            match (name.as_str(), value.as_deref()) {
                _ if other(words, &name, value.clone())? => {}
                ("verbose", None | Some("true")) => self.is_verbose = true,
                ("verbose", Some("false")) => self.is_verbose = false,
                _ if engine_args::is_allowed(&name) => {
                    return Err(Mistake::MisplacedArgument(name));
                }
                _ => self.take(words, unglued(name, value))?,
            }
        }
        Ok(())
    }

    fn take(
        &mut self,
        words: &mut Words,
        (name, value): (String, Option<String>),
    ) -> Result<(), Mistake> {
        let mut slots = FLAGS.iter().zip(&mut self.values);
        let Some((_, slot)) = slots.find(|(flag, _)| flag.is_called(&name)) else {
            return Err(Mistake::UnknownFlag(name));
        };
        match slot.replace(words.value(&name, value)?) {
            Some(_) => Err(Mistake::RepeatedFlag(name)),
            None => Ok(()),
        }
    }

    pub fn target(&self) -> Result<Target, Mistake> {
        match self.values.clone() {
            [None, None, None] => Ok(Target::All),
            [None, None, Some(name)] => Ok(Target::Name(name)),
            [_, _, Some(_)] => Err(Mistake::NameAndPlace),
            [dir, workspace, None] => {
                let dir = dir.unwrap_or_default();
                Ok(Target::Place {
                    dir: dir.parse().map_err(|_| Mistake::Dir(dir))?,
                    workspace: workspace
                        .map(|name| name.parse().map_err(|_| Mistake::Workspace(name)))
                        .transpose()?,
                })
            }
        }
    }
}

impl Target {
    /// The flags that name exactly this root.
    pub fn of(root: &RootId) -> Self {
        match &root.name {
            Some(name) => Self::Name(name.clone()),
            None => Self::Place {
                dir: root.dir.clone(),
                workspace: (!root.workspace.is_default()).then(|| root.workspace.clone()),
            },
        }
    }

    /// The root that it describes, whether or not there is one.
    pub fn place(&self) -> Option<RootId> {
        let Self::Place { dir, workspace } = self.clone() else { return None };
        Some(RootId { dir, workspace: workspace.unwrap_or_default(), name: None })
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
