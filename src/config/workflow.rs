//! Workflows and hooks: the steps that take the place of the built-in ones, or surround them.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::LazyLock;

use regex::Regex;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::model::{Digest, Hasher};

/// Holds only the stages that differ from the built-in ones.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Workflow(BTreeMap<Phase, Vec<Instruction>>);

/// One of a workflow's stages.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Phase {
    Plan,
    PolicyCheck,
    Apply,
    Import,
    StateRm,
}

/// One of a stage's steps.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Instruction {
    /// With its extra arguments, whose variables are yet to be expanded.
    Builtin(Builtin, Vec<String>),
    Run(Script, Vec<Filter>),
    Set {
        name: String,
        value: String,
    },
    Compute {
        name: String,
        script: Script,
    },
    ComputeMany {
        script: Script,
        lists_names: bool,
    },
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Builtin {
    Init,
    Plan,
    Show,
    PolicyCheck,
    Apply,
    Import,
    StateRm,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Script {
    pub shell: String,
    pub shell_args: Vec<String>,
    pub command: String,
}

/// What is done to a script's output on its way to the comment.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Filter {
    Hide,
    StripRefreshing,
    /// A regular expression.
    Mask(String),
}

/// A root's workflow, in a form that may be stored.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct ChosenWorkflow {
    pub name: String,
    pub definition: Definition,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Definition {
    /// Its text may hold secrets, so it is asked of the rules when it runs.
    Server(Digest),
    RepoFile(Workflow),
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Hook {
    pub script: Script,
    pub description: Option<String>,
    /// Text that holds the names of the commands that it is for. `None` is all of them.
    pub commands: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum HookTime {
    Pre,
    Post,
}

impl Phase {
    fn builtins(self) -> &'static [Builtin] {
        match self {
            Self::Plan => &[Builtin::Init, Builtin::Plan],
            Self::PolicyCheck => &[Builtin::Show, Builtin::PolicyCheck],
            Self::Apply => &[Builtin::Apply],
            Self::Import => &[Builtin::Init, Builtin::Import],
            Self::StateRm => &[Builtin::Init, Builtin::StateRm],
        }
    }

    fn default_steps(self) -> Vec<Instruction> {
        self.builtins().iter().map(|step| Instruction::Builtin(*step, Vec::new())).collect()
    }

    /// A step that writes state is bound to its own stage, and so to that stage's gate.
    pub(super) fn admits(self, step: Builtin) -> bool {
        matches!(step, Builtin::Init | Builtin::Show) || self.builtins().contains(&step)
    }
}

impl Workflow {
    pub(super) fn set(&mut self, phase: Phase, steps: Vec<Instruction>) {
        if steps != phase.default_steps() {
            self.0.insert(phase, steps);
        }
    }

    pub fn steps(&self, phase: Phase) -> Vec<Instruction> {
        self.0.get(&phase).cloned().unwrap_or_else(|| phase.default_steps())
    }

    pub fn is_builtin(&self) -> bool {
        self.0.is_empty()
    }

    /// Whether the stage runs commands of its own, which may do anything.
    pub fn has_scripts_in(&self, phase: Phase) -> bool {
        self.0.get(&phase).into_iter().flatten().any(|step| step.script().is_some())
    }

    pub fn has_scripts(&self) -> bool {
        self.0.keys().any(|phase| self.has_scripts_in(*phase))
    }

    pub fn inits_by_command(&self) -> bool {
        let steps = self.steps(Phase::Plan);
        steps.iter().any(|step| matches!(step, Instruction::Run(..)))
            && !steps.iter().any(|step| matches!(step, Instruction::Builtin(Builtin::Init, _)))
    }

    /// Whether a command of the plan stage can be seen to give `init` settings for the backend.
    pub fn sets_backend_by_command(&self) -> bool {
        self.steps(Phase::Plan).iter().any(|step| match step {
            Instruction::Compute { name, .. } if name.starts_with("TF_CLI_ARGS") => {
                name != "TF_CLI_ARGS_plan"
            }
            step => step.script().is_some_and(|script| script.command.contains("backend-config")),
        })
    }

    pub fn digest(&self) -> Digest {
        Hasher::new("workflow").field(serde_json::to_vec(self).unwrap_or_default()).finish()
    }
}

impl Instruction {
    pub fn script(&self) -> Option<&Script> {
        match self {
            Self::Run(script, _)
            | Self::Compute { script, .. }
            | Self::ComputeMany { script, .. } => Some(script),
            Self::Builtin(..) | Self::Set { .. } => None,
        }
    }
}

impl fmt::Display for HookTime {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if *self == Self::Pre { "pre" } else { "post" })
    }
}

impl Hook {
    pub fn is_for(&self, command: &str) -> bool {
        self.commands.as_ref().is_none_or(|commands| commands.contains(command))
    }
}

/// Fills in `$NAME` and `${NAME}`. `None` when `value` does not know one of them.
pub fn expand(text: &str, value: impl Fn(&str) -> Option<String>) -> Option<String> {
    static VARIABLE: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"\$(?:([A-Za-z_]\w*)|\{([A-Za-z_]\w*)\})").expect("the pattern is valid")
    });
    let (mut expanded, mut done) = (String::new(), 0);
    for found in VARIABLE.captures_iter(text) {
        let (whole, [name]) = (found.get_match(), found.extract().1);
        expanded.extend([&text[done..whole.start()], &value(name)?]);
        done = whole.end();
    }
    Some(expanded + &text[done..])
}
