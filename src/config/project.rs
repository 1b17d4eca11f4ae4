//! One root as configuration gives it, before its code is read.

use super::RootConfig;
use super::error::{ConfigError, Place, nearest};
use super::when_modified::WhenModified;
use super::workspaces::WorkspacePattern;
use crate::model::{Distribution, RepoPath, RootId};

/// The settings of one root, declared or discovered.
#[derive(Debug, Clone)]
pub struct Project {
    pub id: RootId,
    pub origin: Origin,
    /// The `name` as written, which all the workspaces of one entry share.
    pub label: Option<String>,
    pub config: RootConfig,
    pub distribution: Option<Distribution>,
    pub when_modified: Option<WhenModified>,
    pub extra_inputs: Option<WhenModified>,
    pub depends_on: Vec<Reference>,
    pub group: i64,
}

#[derive(Debug, Clone)]
pub enum Origin {
    Declared,
    Discovered,
    /// Discovered as one of the `env/NAME.tfvars` of its directory.
    Environment,
    /// Stands for the workspaces of its backend that match.
    Pattern(WorkspacePattern),
    /// One of the workspaces that a pattern matched.
    Matched,
}

/// An entry of `depends_on`: the name of a project, or else a directory.
#[derive(Debug, Clone)]
pub struct Reference {
    pub text: String,
    pub(super) place: Place,
}

impl Project {
    pub fn is_declared(&self) -> bool {
        matches!(self.origin, Origin::Declared)
    }

    pub(super) fn new(id: RootId, origin: Origin, config: RootConfig) -> Self {
        Self {
            label: id.name.clone(),
            id,
            origin,
            config,
            distribution: None,
            when_modified: None,
            extra_inputs: None,
            depends_on: Vec::new(),
            group: 0,
        }
    }
}

impl Reference {
    pub fn dir(&self) -> Option<RepoPath> {
        self.text.parse().ok()
    }

    /// The error for when it means none of these names and directories.
    fn unknown(&self, known: &[&str]) -> ConfigError {
        let fix = match nearest(&self.text, known) {
            Some(meant) => format!("did you mean `{meant}`?"),
            None => "write a project's name, or a directory from the top of the repository".into(),
        };
        self.place.error(format!("`depends_on` names `{}`, which is no root; {fix}", self.text))
    }
}

/// Fails on a `depends_on` that means none of the projects, nor a directory that `may_be_root`.
pub fn check_references(
    projects: &[Project],
    may_be_root: impl Fn(&RepoPath) -> bool,
) -> Result<(), ConfigError> {
    let labels = projects.iter().filter_map(|project| project.label.as_deref());
    let mut known = Vec::from_iter(labels.chain(projects.iter().map(|it| it.id.dir.as_str())));
    known.sort_unstable();
    let is_known = |text: &str| known.binary_search(&text).is_ok();
    let unknown = projects.iter().flat_map(|project| &project.depends_on).find(|reference| {
        !is_known(&reference.text)
            && !reference.dir().is_some_and(|dir| is_known(dir.as_str()) || may_be_root(&dir))
    });
    unknown.map_or(Ok(()), |reference| Err(reference.unknown(&known)))
}
