//! The repo file, resolved against the server rules. It comes from the MR, so it is not trusted.

use std::collections::BTreeSet;

use serde_saphyr::Spanned;

use super::arguments::Arguments;
use super::discovery::{Discovery, Mode};
use super::error::{ConfigError, Place};
use super::guarding::Wishes;
use super::project::Reference;
use super::rules::lock_mode;
use super::when_modified::{Globs, WhenModified};
use super::workflow_choice::Defined;
use super::workspaces::{WorkspacePattern, in_workspace};
use super::written::{self, Override, Text, Workspaces};
use super::written_workflows::{self, Quoting};
use super::{FmtMode, Origin, PlanOutput, Preferences, Project, RepoRules, RootConfig, yaml};
use crate::model::{RepoPath, RootId, Workspace};

/// The names of the repo file. The first that exists is read.
pub const REPO_FILES: [&str; 2] = ["mangrove.yaml", "atlantis.yaml"];

#[derive(Debug, Clone)]
pub struct RepoConfig {
    projects: Vec<Project>,
    discovery: Discovery,
    defaults: RootConfig,
    arguments: Arguments,
    pub preferences: Preferences,
}

impl RepoConfig {
    /// Which repo file to read, given what exists at the top of the repository.
    pub fn file_name(exists: impl Fn(&str) -> bool) -> Result<Option<&'static str>, ConfigError> {
        for name in REPO_FILES {
            let twin = name.replace(".yaml", ".yml");
            if exists(&twin) {
                let cause = format!("the repo file must be named `{name}`; rename or delete this");
                return Err(Place::whole(&twin).error(cause));
            }
            if exists(name) {
                return Ok(Some(name));
            }
        }
        Ok(None)
    }

    /// The error for a repo file that is a submodule, or a link to nothing in the repository.
    pub fn not_a_file(name: &str) -> ConfigError {
        Place::whole(name).error("this leads to no file in the repository; replace it with one")
    }

    /// `file` is the repo file's name and content, if there is one.
    pub fn resolve(rules: &RepoRules, file: Option<(&str, &[u8])>) -> Result<Self, ConfigError> {
        let (file, bytes) = file.unwrap_or_default();
        let reader = Reader { file, rules, wishes: None, workflows: Defined::new() };
        let written = yaml::read(file, bytes, written::UNSUPPORTED_IN_REPO_FILE)?;
        let written = written.map(|top| reader.check(top)).transpose()?.unwrap_or_default();
        let workflows = reader.workflows(&written)?;

        let mut defaults = rules.defaults();
        if let Some(fmt) = &written.fmt {
            defaults.fmt = reader.fmt(fmt)?;
        }
        if let Some(output) = &written.plan_output {
            defaults.plan_output = Some(reader.plan_output(output)?);
        }
        if let Some(locks) = &written.repo_locks {
            defaults.lock_mode = reader.allowed(Override::RepoLocks, "repo_locks", locks)?.mode;
        }
        // As in Atlantis, these two are overlooked where they are not allowed.
        if rules.allows(Override::DeleteSourceBranchOnMerge) {
            defaults.delete_source_branch =
                written.delete_source_branch_on_merge.unwrap_or(defaults.delete_source_branch);
        }
        if rules.allows(Override::SilencePrComments) {
            defaults.silenced = written.silence_pr_comments.unwrap_or(defaults.silenced);
        }
        defaults.cost.usage = written.usage.map(|usage| usage.value).unwrap_or_default();
        let wishes = Wishes {
            budget: written.budget.as_ref(),
            destroy_guard: written.destroy_guard.as_ref(),
            policy_check: written.policy_check.as_ref(),
        };
        wishes.grant(file, rules, &mut defaults)?;
        let reader = Reader { wishes: Some(wishes), workflows, ..reader };
        let discovery = Discovery::parse(file, written.autodiscover.as_ref())?;
        Ok(Self {
            projects: reader.projects(&written.projects.unwrap_or_default(), &defaults)?,
            discovery: rules.discovery.clone().or(&discovery),
            defaults,
            arguments: rules.arguments.clone(),
            preferences: Preferences {
                automerge: written.automerge,
                allowed_regexp_prefixes: written.allowed_regexp_prefixes.unwrap_or_default(),
            },
        })
    }

    pub fn projects(&self) -> &[Project] {
        &self.projects
    }

    /// Whether a root that nobody declared may be found in `dir`.
    pub fn discovers(&self, dir: &RepoPath) -> bool {
        let enabled = match self.discovery.mode() {
            Mode::Auto => self.projects.is_empty(),
            Mode::Enabled => true,
            Mode::Disabled => false,
        };
        enabled && !self.ignores(dir)
    }

    pub fn ignores(&self, dir: &RepoPath) -> bool {
        self.discovery.ignores(dir)
    }

    pub fn ignores_file(&self, file: &RepoPath) -> bool {
        self.ignores(file) || file.parent().is_some_and(|dir| self.ignores(&dir))
    }

    /// The settings of something that is never planned.
    pub fn without_arguments(&self, path: RepoPath) -> Project {
        Project::new(RootId::of_dir(path), Origin::Discovered, self.defaults.clone())
    }

    /// The settings of a root that was found.
    pub fn discovered(&self, id: RootId) -> Result<Project, ConfigError> {
        let config = self.arguments.fill(&self.defaults, &id)?;
        Ok(Project::new(id, Origin::Discovered, config))
    }
}

struct Reader<'a> {
    file: &'a str,
    rules: &'a RepoRules,
    /// From the top of the file, once that has been read.
    wishes: Option<Wishes<'a>>,
    workflows: Defined,
}

impl Reader<'_> {
    fn check(&self, top: written::RepoFile) -> Result<written::RepoFile, ConfigError> {
        match &top.version {
            Some(version) if !matches!(version.value.as_str(), "2" | "3") => {
                return Err(self.error(version, "unknown version; write `version: 3`"));
            }
            None if self.file.ends_with(REPO_FILES[1]) => {
                return Err(Place::whole(self.file).error("add the line `version: 3`"));
            }
            _ => {}
        }
        Ok(top)
    }

    fn workflows(&self, top: &written::RepoFile) -> Result<Defined, ConfigError> {
        let written = top.workflows.as_ref().filter(|written| !written.value.is_empty());
        if let Some(written) = written.filter(|_| !self.rules.workflows.allows_custom()) {
            let cause = "the server rules let no repo file define `workflows`; move them there, \
                or have the operator set `allow_custom_workflows: true`";
            return Err(self.error(written, cause));
        }
        let is_version_2 = top.version.as_ref().is_some_and(|version| version.value == "2");
        let quoting = if is_version_2 { Quoting::OneLevelLess } else { Quoting::AsWritten };
        written_workflows::workflows(self.file, written.map(|it| &it.value), quoting)
    }

    fn projects(
        &self,
        written: &[written::Project],
        defaults: &RootConfig,
    ) -> Result<Vec<Project>, ConfigError> {
        let (mut names, mut places, mut globs) =
            (BTreeSet::new(), BTreeSet::new(), Globs::default());
        let mut projects = Vec::new();
        for written in written {
            if let Some(name) = written.name.as_ref().filter(|name| !names.insert(&name.value)) {
                return Err(self.error(name, format!("two projects are named `{}`", name.value)));
            }
            for project in self.entry(written, defaults, &mut globs)? {
                let RootId { dir, workspace, .. } = &project.id;
                let place = match project.origin {
                    Origin::Pattern(_) => project.id.to_string(),
                    _ => format!("workspace `{workspace}`"),
                };
                if !places.insert((dir.clone(), place.clone())) && written.name.is_none() {
                    let cause = format!("`{dir}` is declared twice in {place}; add a `name`");
                    return Err(self.error(&written.dir, cause));
                }
                projects.push(project);
            }
        }
        Ok(projects)
    }

    /// The projects that one entry of the file stands for.
    fn entry(
        &self,
        written: &written::Project,
        defaults: &RootConfig,
        globs: &mut Globs,
    ) -> Result<Vec<Project>, ConfigError> {
        let arguments = Arguments::parse(
            self.file,
            written.var_files.as_deref(),
            written.backend_config.as_deref(),
        )?;
        let arguments = arguments.or(&self.rules.arguments);
        let mut project = self.project(written, defaults, &arguments, globs)?;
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
        defaults: &RootConfig,
        arguments: &Arguments,
        globs: &mut Globs,
    ) -> Result<Project, ConfigError> {
        let workspace = written.workspace.as_ref().map(|text| self.workspace(text));
        let id = RootId {
            dir: self.dir(&written.dir)?,
            workspace: workspace.transpose()?.unwrap_or_default(),
            name: written.name.as_ref().map(|name| self.name(name)).transpose()?,
        };
        let mut config = arguments.fill(defaults, &id)?;
        config.autoplan = written.autoplan.enabled.unwrap_or(config.autoplan);
        config.cost.usage = config.cost.usage.with(written.usage.as_ref().map(|it| &it.value));
        config.engine_version =
            written.terraform_version.as_ref().map(|text| self.version(text)).transpose()?;
        self.override_habits(written, &mut config)?;
        self.override_gates(written, &mut config)?;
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

    fn override_habits(
        &self,
        written: &written::Project,
        config: &mut RootConfig,
    ) -> Result<(), ConfigError> {
        if let Some(name) = &written.workflow {
            self.allowed(Override::Workflow, "workflow", name)?;
            config.workflow = self.rules.workflows.choose(self.file, name, &self.workflows)?;
        }
        if let Some(on) = &written.custom_policy_check {
            config.custom_policy_check =
                *self.allowed(Override::CustomPolicyCheck, "custom_policy_check", on)?;
        }
        if let Some(on) = &written.delete_source_branch_on_merge {
            let key = Override::DeleteSourceBranchOnMerge;
            config.delete_source_branch =
                *self.allowed(key, "delete_source_branch_on_merge", on)?;
        }
        if let Some(list) = &written.silence_pr_comments {
            config.silenced =
                self.allowed(Override::SilencePrComments, "silence_pr_comments", list)?.clone();
        }
        Ok(())
    }

    fn override_gates(
        &self,
        written: &written::Project,
        config: &mut RootConfig,
    ) -> Result<(), ConfigError> {
        if let Some(fmt) = &written.fmt {
            config.fmt = self.fmt(fmt)?;
        }
        if let Some(output) = &written.plan_output {
            config.plan_output = Some(self.plan_output(output)?);
        }
        if let Some(list) = &written.apply_requirements {
            config.apply_requirements =
                self.allowed(Override::ApplyRequirements, "apply_requirements", list)?.clone();
        }
        if let Some(list) = &written.plan_requirements {
            config.plan_requirements =
                self.allowed(Override::PlanRequirements, "plan_requirements", list)?.clone();
        }
        if let Some(list) = &written.import_requirements {
            config.import_requirements =
                self.allowed(Override::ImportRequirements, "import_requirements", list)?.clone();
        }
        let own = Wishes {
            budget: written.budget.as_ref(),
            destroy_guard: written.destroy_guard.as_ref(),
            policy_check: written.policy_check.as_ref(),
        };
        self.wishes.map_or(own, |top| own.or(top)).grant(self.file, self.rules, config)?;
        let (mut mode, mut locking) = (None, None);
        if let Some(locks) = &written.repo_locks {
            mode = Some(self.allowed(Override::RepoLocks, "repo_locks", locks)?.mode);
        }
        if let Some(switch) = &written.repo_locking {
            locking = Some(*self.allowed(Override::RepoLocks, "repo_locking", switch)?);
        }
        config.lock_mode = lock_mode(mode, locking).unwrap_or(config.lock_mode);
        Ok(())
    }

    fn dir(&self, text: &Text) -> Result<RepoPath, ConfigError> {
        let dir = &text.value;
        if dir.contains(['*', '?', '[']) {
            let cause = format!("a glob in `dir` is not supported; list what `{dir}` stands for");
            return Err(self.error(text, cause));
        }
        if dir.contains('\\') {
            return Err(self.error(text, format!("write `{dir}` with forward slashes")));
        }
        dir.parse().map_err(|cause| self.error(text, cause))
    }

    fn workspace(&self, text: &Text) -> Result<Workspace, ConfigError> {
        text.value.parse().map_err(|cause| self.error(text, cause))
    }

    fn version(&self, text: &Text) -> Result<String, ConfigError> {
        let version = crate::model::Version::padded(&text.value).map(String::from);
        version.map_err(|_| self.error(text, "write one exact version, such as `1.9.8`"))
    }

    fn name(&self, text: &Text) -> Result<String, ConfigError> {
        let allowed = |c: char| c.is_ascii_alphanumeric() || "-_.~/".contains(c);
        if text.value.is_empty() || !text.value.chars().all(allowed) {
            return Err(self.error(text, "a name is made of letters, digits and `-_.~/`"));
        }
        Ok(text.value.clone())
    }

    /// A repo file may always be stricter than the rules.
    fn fmt(&self, written: &Spanned<FmtMode>) -> Result<FmtMode, ConfigError> {
        if self.rules.fmt.is_some_and(|floor| written.value < floor) {
            self.allowed(Override::Fmt, "fmt", written)?;
        }
        Ok(written.value)
    }

    fn plan_output(&self, written: &Spanned<PlanOutput>) -> Result<PlanOutput, ConfigError> {
        match written.value {
            PlanOutput::Summary => Ok(PlanOutput::Summary),
            PlanOutput::Full => Err(self.error(
                written,
                "only the server rules can set `plan_output: full`; remove it here",
            )),
        }
    }

    fn allowed<'v, T>(
        &self,
        key: Override,
        name: &str,
        written: &'v Spanned<T>,
    ) -> Result<&'v T, ConfigError> {
        if self.rules.allows(key) {
            return Ok(&written.value);
        }
        Err(self.error(
            written,
            format!(
                "the server rules decide `{name}`; remove it here, or have the operator add it \
                 to `allowed_overrides`"
            ),
        ))
    }

    fn error<T>(&self, written: &Spanned<T>, cause: impl std::fmt::Display) -> ConfigError {
        Place::of(self.file, written).error(cause)
    }
}
