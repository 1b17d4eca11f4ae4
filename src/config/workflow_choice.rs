//! Which workflow a root gets, and whether the repo file may choose it.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::error::{ConfigError, Place, nearest};
use super::workflow::{ChosenWorkflow, Definition, Hook, HookTime, Workflow};
use super::written::Text;
use super::written_rules::Rule;
use super::written_workflows::hooks;
use crate::model::{Digest, Hasher};

const DEFAULT: &str = "default";

pub(super) type Defined = BTreeMap<String, Workflow>;

/// What the server rules say of workflows and hooks. `None` is a key that is not set.
#[derive(Debug, Clone, Default)]
pub struct WorkflowRules {
    defined: Arc<Defined>,
    chosen: Option<String>,
    allowed: Option<Vec<String>>,
    allows_custom: Option<bool>,
    /// The server's workflows are not known, so any name may be one.
    is_open: bool,
    pre_hooks: Vec<Hook>,
    post_hooks: Vec<Hook>,
}

impl WorkflowRules {
    pub(super) fn defining(defined: Defined) -> Self {
        Self { defined: defined.into(), ..Self::default() }
    }

    pub(super) fn allowing_all() -> Self {
        Self { allows_custom: Some(true), is_open: true, ..Self::default() }
    }

    /// One entry of the rules.
    pub(super) fn parse(&self, origin: &str, rule: &Rule) -> Result<Self, ConfigError> {
        let known = |name: &Text| match self.served(&name.value) {
            Some(_) => Ok(name.value.clone()),
            None => Err(unknown(origin, name, self.defined.keys())),
        };
        let allowed = rule.allowed_workflows.as_ref();
        Ok(Self {
            defined: self.defined.clone(),
            chosen: rule.workflow.as_ref().map(known).transpose()?,
            allowed: allowed.map(|names| names.iter().map(known).collect()).transpose()?,
            allows_custom: rule.allow_custom_workflows,
            is_open: false,
            pre_hooks: hooks(origin, rule.pre_workflow_hooks.as_deref())?,
            post_hooks: hooks(origin, rule.post_workflow_hooks.as_deref())?,
        })
    }

    pub(super) fn or(self, earlier: Self) -> Self {
        Self {
            defined: earlier.defined,
            chosen: self.chosen.or(earlier.chosen),
            allowed: self.allowed.or(earlier.allowed),
            allows_custom: self.allows_custom.or(earlier.allows_custom),
            is_open: earlier.is_open,
            pre_hooks: [earlier.pre_hooks, self.pre_hooks].concat(),
            post_hooks: [earlier.post_hooks, self.post_hooks].concat(),
        }
    }

    pub fn hooks(&self, time: HookTime) -> &[Hook] {
        match time {
            HookTime::Pre => &self.pre_hooks,
            HookTime::Post => &self.post_hooks,
        }
    }

    pub fn has_pre_hooks(&self) -> bool {
        !self.pre_hooks.is_empty()
    }

    pub fn has_hooks(&self, time: HookTime, command: &str) -> bool {
        self.hooks(time).iter().any(|hook| hook.is_for(command))
    }

    /// Identifies the hooks that a commit goes through before it is planned, if there are any.
    pub fn preparation(&self) -> Option<Digest> {
        let hooks = Vec::from_iter(self.pre_hooks.iter().filter(|hook| hook.is_for("plan")));
        let text = serde_json::to_vec(&hooks).unwrap_or_default();
        (!hooks.is_empty()).then(|| Hasher::new("hooks").field(text).finish())
    }

    /// The steps of a stored choice. `None` when the rules have changed them since.
    pub fn steps_of(&self, choice: Option<&ChosenWorkflow>) -> Option<Workflow> {
        let Some(ChosenWorkflow { name, definition }) = choice else {
            return Some(Workflow::default());
        };
        match definition {
            Definition::RepoFile(workflow) => Some(workflow.clone()),
            Definition::Server(digest) => self.served(name).filter(|it| it.digest() == *digest),
        }
    }

    pub(super) fn allows_custom(&self) -> bool {
        self.allows_custom == Some(true)
    }

    /// What a root gets unless the repo file names one. `None` is the built-in workflow.
    pub(super) fn default_choice(&self) -> Option<ChosenWorkflow> {
        let name = self.chosen.as_deref().unwrap_or(DEFAULT);
        let workflow = self.served(name)?;
        chosen(name, &workflow, Definition::Server(workflow.digest()))
    }

    /// What a project's `workflow` comes to. The repo file's `own` come before the server's.
    pub(super) fn choose(
        &self,
        file: &str,
        name: &Text,
        own: &Defined,
    ) -> Result<Option<ChosenWorkflow>, ConfigError> {
        if let Some(workflow) = own.get(&name.value) {
            return Ok(chosen(&name.value, workflow, Definition::RepoFile(workflow.clone())));
        }
        let workflow = self.served(&name.value);
        let workflow =
            workflow.ok_or_else(|| unknown(file, name, own.keys().chain(self.defined.keys())))?;
        match self.allowed.as_ref().filter(|allowed| !allowed.is_empty()) {
            Some(allowed) if !allowed.contains(&name.value) => Err(Place::of(file, name).error(
                format!("the server's `allowed_workflows` are only: {}", allowed.join(", ")),
            )),
            _ => Ok(chosen(&name.value, &workflow, Definition::Server(workflow.digest()))),
        }
    }

    fn served(&self, name: &str) -> Option<Workflow> {
        self.defined
            .get(name)
            .cloned()
            .or_else(|| (name == DEFAULT || self.is_open).then(Workflow::default))
    }
}

fn chosen(name: &str, workflow: &Workflow, definition: Definition) -> Option<ChosenWorkflow> {
    (!workflow.is_builtin()).then(|| ChosenWorkflow { name: name.into(), definition })
}

fn unknown<'a>(file: &str, name: &Text, known: impl Iterator<Item = &'a String>) -> ConfigError {
    let fix = match nearest(&name.value, &Vec::from_iter(known.map(String::as_str))) {
        Some(meant) => format!("did you mean `{meant}`?"),
        None => "define it under `workflows`".into(),
    };
    Place::of(file, name).error(format!("there is no workflow `{}`; {fix}", name.value))
}
