//! The repo file's `projects`, to the roots that they declare.

use std::collections::BTreeSet;

use super::arguments::Arguments;
use super::branch::Branches;
use super::discovery::directories;
use super::error::{ConfigError, Place};
use super::overrides::Overrides;
use super::project::Reference;
use super::spanned::Spanned;
use super::when_modified::{Globs, WhenModified};
use super::workspaces::{WorkspacePattern, in_workspace};
use super::written::{self, Text, Workspaces};
use super::{Origin, Project, RepoRules, RootConfig, Site};
use crate::model::{RepoPath, RootId, Version, Workspace};

/// Globs multiply what a short file declares.
const MOST_PROJECTS: usize = 50_000;

#[derive(Debug, Clone, Default)]
pub(super) struct Declarations {
    pub projects: Vec<Project>,
    /// The directories of the projects that are for other base branches.
    pub elsewhere: BTreeSet<RepoPath>,
}

pub(super) struct Reader<'a> {
    pub file: &'a str,
    pub rules: &'a RepoRules,
    pub site: Site<'a>,
    pub overrides: &'a Overrides<'a>,
    pub defaults: &'a RootConfig,
}

pub fn is_glob(dir: &str) -> bool {
    dir.contains(['*', '?', '['])
}

impl Reader<'_> {
    pub fn read(&self, entries: &[written::Project]) -> Result<Declarations, ConfigError> {
        let (mut names, mut places) = (BTreeSet::new(), BTreeSet::new());
        let (mut all, mut absent) = (Declarations::default(), BTreeSet::new());
        let mut globs = Globs::default();
        for written in entries {
            let branches = Branches::parse(self.file, written.branch.as_ref())?;
            let dirs = self.dirs(&written.dir)?;
            // The rest of it may be meant for another server, with other workflows.
            if self.site.base_branch.is_some_and(|base| !branches.include(base)) {
                absent.extend(written.name.iter().map(|name| name.value.as_str()));
                all.elsewhere.extend(dirs);
                continue;
            }
            if dirs.is_empty() {
                // A mistake in it must not wait for the first directory that matches.
                self.entry(written, self.dir(&written.dir)?, &mut globs)?;
            }
            // Without a base, entries clash only if they are for the same branches.
            let scope = written.branch.as_ref().filter(|_| self.site.base_branch.is_none());
            let scope = scope.map(|branch| &branch.value);
            if let Some(name) = name(written).filter(|name| !names.insert((scope, &name.value))) {
                return Err(self.error(name, format!("two projects are named `{}`", name.value)));
            }
            for dir in dirs {
                for project in self.entry(written, dir, &mut globs)? {
                    let place = match project.origin {
                        Origin::Pattern(_) => project.id.to_string(),
                        _ => format!("workspace `{}`", project.id.workspace),
                    };
                    let is_new = places.insert((scope, project.id.dir.clone(), place.clone()));
                    if !is_new && name(written).is_none() {
                        return Err(self.repeated(&written.dir, &project.id.dir, &place));
                    }
                    all.projects.push(project);
                }
                if all.projects.len() > MOST_PROJECTS {
                    let cause =
                        format!("this declares more than the limit of {MOST_PROJECTS} roots");
                    return Err(self.error(&written.dir, cause));
                }
            }
        }
        all.drop_references_to(absent);
        Ok(all)
    }

    fn repeated(&self, written: &Text, dir: &RepoPath, place: &str) -> ConfigError {
        let fix = if is_glob(&written.value) { "narrow this glob" } else { "add a `name`" };
        self.error(written, format!("`{dir}` is declared twice in {place}; {fix}"))
    }

    /// The directories that a `dir` stands for. Where there is no tree, a glob stands for itself.
    fn dirs(&self, text: &Text) -> Result<Vec<RepoPath>, ConfigError> {
        let dir = self.dir(text)?;
        if !is_glob(&text.value) {
            return Ok(vec![dir]);
        }
        let glob = directories(dir.as_str()).map_err(|cause| self.error(text, cause))?;
        let matches = |found: &&RepoPath| match found.is_top() {
            true => dir.as_str() == "**",
            false => glob.is_match(found.as_str()),
        };
        Ok(match self.site.code_dirs {
            Some(all) => all.iter().filter(matches).cloned().collect(),
            None => vec![dir.clone()],
        })
    }

    /// The projects that one entry of the file stands for in one directory.
    fn entry(
        &self,
        written: &written::Project,
        dir: RepoPath,
        globs: &mut Globs,
    ) -> Result<Vec<Project>, ConfigError> {
        let arguments = Arguments::parse(
            self.file,
            written.var_files.as_deref(),
            written.backend_config.as_deref(),
        )?;
        let arguments = arguments.or(&self.rules.arguments);
        let mut project = self.project(written, dir, &arguments, globs)?;
        let Some(workspaces) = &written.workspaces else { return Ok(vec![project]) };
        match (&workspaces.value, &written.workspace) {
            (_, Some(one)) => Err(self.error(one, "keep only one of `workspace` and `workspaces`")),
            (Workspaces::List(names), None) => {
                let mut seen = BTreeSet::new();
                let each = |name: &Text| match self.workspace(name)? {
                    workspace if seen.insert(workspace.clone()) => {
                        in_workspace(&project, &arguments, workspace)
                    }
                    again => Err(self.error(name, format!("`{again}` is listed twice"))),
                };
                if names.is_empty() {
                    return Err(self.error(workspaces, "list a workspace, or remove the key"));
                }
                names.iter().map(each).collect()
            }
            (Workspaces::Pattern(text), None) => {
                let place = Place::of(self.file, workspaces);
                project.origin = Origin::Pattern(WorkspacePattern::parse(text, &place, arguments)?);
                project.id.name = Some(format!("{} ({text})", project.id));
                Ok(vec![project])
            }
        }
    }

    fn project(
        &self,
        written: &written::Project,
        dir: RepoPath,
        arguments: &Arguments,
        globs: &mut Globs,
    ) -> Result<Project, ConfigError> {
        let workspace = written.workspace.as_ref().filter(|text| !text.value.is_empty());
        let workspace = workspace.map(|text| self.workspace(text));
        let id = RootId {
            dir,
            workspace: workspace.transpose()?.unwrap_or_default(),
            name: name(written).map(|name| self.name(name)).transpose()?,
        };
        let mut config = arguments.fill(self.defaults, &id)?;
        config.autoplan = written.autoplan.enabled.unwrap_or(config.autoplan);
        config.cost.usage = config.cost.usage.with(written.usage.as_ref().map(|it| &it.value));
        config.engine_version =
            written.terraform_version.as_ref().map(|text| self.version(text)).transpose()?;
        self.overrides.for_project(written, &mut config)?;
        let mut patterns = |list: &Option<Vec<Text>>| {
            list.as_ref()
                .map(|list| WhenModified::parse(self.file, &id.dir, list, globs))
                .transpose()
        };
        let reference =
            |text: &Text| Reference { text: text.value.clone(), place: Place::of(self.file, text) };
        Ok(Project {
            distribution: written.terraform_distribution,
            when_modified: patterns(&written.autoplan.when_modified)?,
            extra_inputs: patterns(&written.extra_inputs)?,
            depends_on: written.depends_on.iter().flatten().map(reference).collect(),
            group: written.execution_order_group.unwrap_or_default(),
            ..Project::new(id, Origin::Declared, config)
        })
    }

    fn dir(&self, text: &Text) -> Result<RepoPath, ConfigError> {
        let dir = &text.value;
        if dir.contains('\\') {
            return Err(self.error(text, format!("write `{dir}` with forward slashes")));
        }
        dir.parse().map_err(|cause| self.error(text, cause))
    }

    fn workspace(&self, text: &Text) -> Result<Workspace, ConfigError> {
        text.value.parse().map_err(|cause| self.error(text, cause))
    }

    fn version(&self, text: &Text) -> Result<String, ConfigError> {
        let version = Version::padded(&text.value).map(String::from);
        version.map_err(|_| self.error(text, "write one exact version, such as `1.9.8`"))
    }

    fn name(&self, text: &Text) -> Result<String, ConfigError> {
        let allowed = |c: char| c.is_ascii_alphanumeric() || "-_.~/".contains(c);
        if text.value.is_empty() || !text.value.chars().all(allowed) {
            return Err(self.error(text, "a name is made of letters, digits and `-_.~/`"));
        }
        Ok(text.value.clone())
    }

    fn error<T>(&self, written: &Spanned<T>, cause: impl std::fmt::Display) -> ConfigError {
        Place::of(self.file, written).error(cause)
    }
}

/// The roots of a glob cannot all have its name.
fn name(written: &written::Project) -> Option<&Text> {
    written.name.as_ref().filter(|_| !is_glob(&written.dir.value))
}

impl Declarations {
    /// What is declared only for other base branches gives no order here.
    fn drop_references_to(&mut self, mut names: BTreeSet<&str>) {
        let mut dirs = self.elsewhere.clone();
        for project in &self.projects {
            dirs.remove(&project.id.dir);
            names.remove(project.label.as_deref().unwrap_or_default());
        }
        let labels = BTreeSet::from_iter(self.projects.iter().filter_map(|it| it.label.clone()));
        let is_absent = |to: &Reference| {
            let is_dir =
                !labels.contains(&to.text) && to.dir().is_some_and(|dir| dirs.contains(&dir));
            is_dir || names.contains(to.text.as_str())
        };
        for project in &mut self.projects {
            project.depends_on.retain(|reference| !is_absent(reference));
        }
    }
}
