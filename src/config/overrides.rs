//! The keys of a repo file that the server rules have a say in.

use super::error::{ConfigError, Place};
use super::guarding::Wishes;
use super::repo_rules::lock_mode;
use super::spanned::Spanned;
use super::workflow_choice::Defined;
use super::written_rules::Override;
use super::written_workflows::{self, Quoting};
use super::{FmtMode, PlanOutput, RepoRules, RootConfig, written};

pub(super) struct Overrides<'a> {
    file: &'a str,
    rules: &'a RepoRules,
    top: &'a written::RepoFile,
    workflows: Defined,
}

impl<'a> Overrides<'a> {
    pub fn new(
        file: &'a str,
        rules: &'a RepoRules,
        top: &'a written::RepoFile,
    ) -> Result<Self, ConfigError> {
        let overrides = Self { file, rules, top, workflows: Defined::new() };
        Ok(Self { workflows: overrides.workflows()?, ..overrides })
    }

    /// What the rules and the top of the file give every root.
    pub fn for_every_root(&self) -> Result<RootConfig, ConfigError> {
        let (top, mut config) = (self.top, self.rules.defaults());
        if let Some(fmt) = &top.fmt {
            config.fmt = self.fmt(fmt)?;
        }
        if let Some(output) = &top.plan_output {
            config.plan_output = Some(self.plan_output(output)?);
        }
        config.parallel_plan = top.parallel_plan.unwrap_or(config.parallel_plan);
        config.parallel_apply = top.parallel_apply.unwrap_or(config.parallel_apply);
        config.cost.usage = config.cost.usage.with(top.usage.as_ref().map(|it| &it.value));
        self.wishes().grant(self.file, self.rules, &mut config)?;
        Ok(config)
    }

    pub fn for_project(
        &self,
        written: &written::Project,
        config: &mut RootConfig,
    ) -> Result<(), ConfigError> {
        // As in Atlantis, these defaults are overlooked where they are not allowed.
        let (top, allows) = (self.top, |key| self.rules.allows(key));
        if let Some(locks) = top.repo_locks.as_ref().filter(|_| allows(Override::RepoLocks)) {
            config.lock_mode = locks.value.mode;
        }
        if let Some(on) = &top.delete_source_branch_on_merge
            && allows(Override::DeleteSourceBranchOnMerge)
        {
            config.delete_source_branch = on.value;
        }
        if let Some(list) = &top.silence_pr_comments
            && allows(Override::SilencePrComments)
        {
            config.silenced.clone_from(&list.value);
        }
        self.override_habits(written, config)?;
        self.override_gates(written, config)
    }

    fn wishes(&self) -> Wishes<'a> {
        Wishes {
            budget: self.top.budget.as_ref(),
            destroy_guard: self.top.destroy_guard.as_ref(),
            policy_check: self.top.policy_check.as_ref(),
        }
    }

    fn workflows(&self) -> Result<Defined, ConfigError> {
        let top = self.top;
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
        own.or(self.wishes()).grant(self.file, self.rules, config)?;
        let (mut mode, mut locking) = (None, None);
        if let Some(locks) = &written.repo_locks {
            mode = Some(self.allowed(Override::RepoLocks, "repo_locks", locks)?.mode);
        }
        if let Some(switch) = &written.repo_locking {
            locking = Some(*self.allowed(Override::RepoLocks, "repo_locking", switch)?);
        }
        config.lock_mode = self.rules.locking(lock_mode(mode, locking).unwrap_or(config.lock_mode));
        Ok(())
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
