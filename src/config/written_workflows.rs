//! Workflows and hooks as they are written, and what they come to.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fmt;

use regex::Regex;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::Deserialize;
use serde::de::{Deserializer, MapAccess, Visitor};

use super::error::{ConfigError, Place};
use super::spanned::Spanned;
use super::word_or::WordOr;
use super::workflow::{self, Builtin, Filter, Instruction, Phase, Script};

pub type Workflows = BTreeMap<String, Option<Workflow>>;

#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Workflow {
    plan: Option<Stage>,
    apply: Option<Stage>,
    policy_check: Option<Stage>,
    import: Option<Stage>,
    state_rm: Option<Stage>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Stage {
    steps: Option<Vec<Spanned<WordOr<Builtin, Step>>>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum StepName {
    Init,
    Plan,
    Show,
    PolicyCheck,
    Apply,
    Import,
    StateRm,
    Run,
    Env,
    Multienv,
}

/// A map of one key.
enum Step {
    Builtin(Builtin, Option<Extra>),
    Run(WordOr<String, Run>),
    Env(Env),
    Multienv(WordOr<String, Multienv>),
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Extra {
    extra_args: Option<Vec<String>>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Run {
    command: String,
    output: Option<WordOr<OutputMode, Vec<WordOr<OutputMode, Mask>>>>,
    shell: Option<String>,
    #[serde(rename = "shellArgs")]
    shell_args: Option<ShellArgs>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Env {
    name: String,
    value: Option<String>,
    command: Option<String>,
    shell: Option<String>,
    #[serde(rename = "shellArgs")]
    shell_args: Option<ShellArgs>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Multienv {
    command: String,
    output: Option<Listing>,
    shell: Option<String>,
    #[serde(rename = "shellArgs")]
    shell_args: Option<ShellArgs>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Hook {
    run: String,
    description: Option<String>,
    commands: Option<String>,
    shell: Option<String>,
    #[serde(rename = "shellArgs")]
    shell_args: Option<ShellArgs>,
}

type ShellArgs = WordOr<String, Vec<String>>;

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum OutputMode {
    Show,
    Hide,
    StripRefreshing,
}

#[derive(PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Listing {
    Show,
    Hide,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Mask {
    filter_regex: String,
}

/// How a `run` command reaches the shell.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Quoting {
    AsWritten,
    /// Version 2 of the repo file: split into words and joined again, in plans and applies.
    OneLevelLess,
}

pub(super) fn workflows(
    file: &str,
    written: Option<&Workflows>,
    quoting: Quoting,
) -> Result<BTreeMap<String, workflow::Workflow>, ConfigError> {
    let each = |(name, written): (&String, &Option<Workflow>)| {
        let workflow = written.as_ref().map(|written| written.resolve(file, quoting));
        Ok((name.clone(), workflow.transpose()?.unwrap_or_default()))
    };
    written.into_iter().flatten().map(each).collect()
}

pub(super) fn hooks(
    file: &str,
    written: Option<&[Spanned<Hook>]>,
) -> Result<Vec<workflow::Hook>, ConfigError> {
    let each = |spanned: &Spanned<Hook>| {
        let Hook { run, description, commands, shell, shell_args } = &spanned.value;
        // Unlike a step, a hook may give arguments to the default shell.
        let shell = shell.as_deref().or(Some(DEFAULT_SHELL));
        let script = script(run, shell, shell_args.as_ref());
        Ok(workflow::Hook {
            script: script.map_err(|cause| Place::of(file, spanned).error(cause))?,
            description: description.clone().filter(|text| !text.trim().is_empty()),
            commands: commands.clone().filter(|text| !text.trim().is_empty()),
        })
    };
    written.into_iter().flatten().map(each).collect()
}

impl Workflow {
    fn resolve(&self, file: &str, quoting: Quoting) -> Result<workflow::Workflow, ConfigError> {
        let mut workflow = workflow::Workflow::default();
        for (phase, stage, quoting) in [
            (Phase::Plan, &self.plan, quoting),
            (Phase::Apply, &self.apply, quoting),
            (Phase::PolicyCheck, &self.policy_check, Quoting::AsWritten),
            (Phase::Import, &self.import, Quoting::AsWritten),
            (Phase::StateRm, &self.state_rm, Quoting::AsWritten),
        ] {
            let Some(Stage { steps: Some(steps) }) = stage else { continue };
            let steps = steps.iter().map(|step| {
                instruction(&step.value, phase, quoting)
                    .map_err(|cause| Place::of(file, step).error(cause))
            });
            workflow.set(phase, steps.collect::<Result<_, _>>()?);
        }
        Ok(workflow)
    }
}

fn instruction(
    step: &WordOr<Builtin, Step>,
    phase: Phase,
    quoting: Quoting,
) -> Result<Instruction, String> {
    Ok(match step {
        WordOr::Word(step) => builtin(*step, &[], phase)?,
        WordOr::Whole(Step::Builtin(step, extra)) => {
            let extra = extra.as_ref().and_then(|it| it.extra_args.as_deref());
            builtin(*step, extra.unwrap_or_default(), phase)?
        }
        WordOr::Whole(Step::Run(WordOr::Word(command))) => {
            Instruction::Run(script(&quoting.apply(command)?, None, None)?, Vec::new())
        }
        WordOr::Whole(Step::Run(WordOr::Whole(run))) => Instruction::Run(
            script(&quoting.apply(&run.command)?, run.shell.as_deref(), run.shell_args.as_ref())?,
            run.filters()?,
        ),
        WordOr::Whole(Step::Env(env)) => env.instruction()?,
        WordOr::Whole(Step::Multienv(WordOr::Word(command))) => {
            Instruction::ComputeMany { script: script(command, None, None)?, lists_names: false }
        }
        WordOr::Whole(Step::Multienv(WordOr::Whole(many))) => Instruction::ComputeMany {
            script: script(&many.command, many.shell.as_deref(), many.shell_args.as_ref())?,
            lists_names: many.output == Some(Listing::Show),
        },
    })
}

const JOINED: [&str; 3] = ["backend-config", "var", "var-file"];

fn builtin(step: Builtin, extra_args: &[String], phase: Phase) -> Result<Instruction, String> {
    if !phase.admits(step) {
        return Err("this step belongs in the stage of its own name; move it there".into());
    }
    let mut args = Vec::<String>::new();
    for entry in extra_args {
        for word in words(entry)? {
            // In one piece, these can be followed to their files and kept out of the log.
            match args.last_mut().filter(|last| JOINED.contains(&last.trim_start_matches('-'))) {
                Some(flag) => *flag = format!("-{}={word}", flag.trim_start_matches('-')),
                None => args.push(word),
            }
        }
    }
    let is_target = |arg: &String| arg.trim_start_matches('-').split('=').next() == Some("target");
    if step == Builtin::Apply && args.iter().any(is_target) {
        return Err("a saved plan is applied whole; give `-target` to the plan".into());
    }
    Ok(Instruction::Builtin(step, args))
}

/// An entry is one argument, unless it can only have been written for a shell: a flag with its
/// value after a space, as in `-var 'a=b'`, or a value that is quoted whole.
fn words(entry: &str) -> Result<Vec<String>, String> {
    let is_quoted = |text: &str| {
        ['\'', '"'].iter().any(|q| text.len() > 1 && text.starts_with(*q) && text.ends_with(*q))
    };
    let is_for_a_shell = match entry.strip_prefix('-').map(|it| it.split_once(['=', ' '])) {
        Some(Some((flag, value))) => entry[1 + flag.len()..].starts_with(' ') || is_quoted(value),
        Some(None) => false,
        None => is_quoted(entry),
    };
    if !is_for_a_shell {
        return Ok(vec![entry.to_owned()]);
    }
    shlex::split(entry).ok_or_else(|| "a quote in `extra_args` is not closed".into())
}

const DEFAULT_SHELL: &str = "sh";

fn script(command: &str, shell: Option<&str>, args: Option<&ShellArgs>) -> Result<Script, String> {
    if command.trim().is_empty() {
        return Err("the command is empty".into());
    }
    let shell_args = match (args, shell) {
        (Some(_), None) => return Err("`shellArgs` needs a `shell`".into()),
        (Some(WordOr::Word(text)), _) => text.split_whitespace().map(str::to_owned).collect(),
        (Some(WordOr::Whole(list)), _) => list.clone(),
        (None, _) => vec!["-c".into()],
    };
    Ok(Script { shell: shell.unwrap_or(DEFAULT_SHELL).into(), shell_args, command: command.into() })
}

impl Quoting {
    fn apply(self, command: &str) -> Result<String, String> {
        match self {
            Self::AsWritten => Ok(command.into()),
            Self::OneLevelLess => shlex::split(command)
                .map(|words| words.join(" "))
                .ok_or_else(|| "a quote in this command is not closed".into()),
        }
    }
}

impl Run {
    fn filters(&self) -> Result<Vec<Filter>, String> {
        let of_mode = |mode: &OutputMode| match mode {
            OutputMode::Show => None,
            OutputMode::Hide => Some(Filter::Hide),
            OutputMode::StripRefreshing => Some(Filter::StripRefreshing),
        };
        let of_item = |item: &WordOr<OutputMode, Mask>| match item {
            WordOr::Word(mode) => of_mode(mode).map(Ok),
            WordOr::Whole(Mask { filter_regex }) => Some(match Regex::new(filter_regex) {
                Ok(_) => Ok(Filter::Mask(filter_regex.clone())),
                Err(_) => Err("`filter_regex` is no regular expression".to_owned()),
            }),
        };
        match &self.output {
            None => Ok(Vec::new()),
            Some(WordOr::Word(mode)) => Ok(Vec::from_iter(of_mode(mode))),
            Some(WordOr::Whole(items)) => items.iter().filter_map(of_item).collect(),
        }
    }
}

impl Env {
    fn instruction(&self) -> Result<Instruction, String> {
        let name = self.name.clone();
        if name.is_empty() || name.contains(['=', '\0']) {
            return Err("`name` is not the name of a variable".into());
        }
        match (&self.value, &self.command) {
            (Some(value), None) if self.shell.is_none() && self.shell_args.is_none() => {
                Ok(Instruction::Set { name, value: value.clone() })
            }
            (Some(_), None) => Err("`shell` goes with `command`, not with `value`".into()),
            (None, Some(command)) => Ok(Instruction::Compute {
                name,
                script: script(command, self.shell.as_deref(), self.shell_args.as_ref())?,
            }),
            _ => Err("give `env` either a `value` or a `command`".into()),
        }
    }
}

impl JsonSchema for Step {
    fn schema_name() -> Cow<'static, str> {
        "Step".into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        let mut keys = serde_json::json!({
            "run": generator.subschema_for::<WordOr<String, Run>>(),
            "env": generator.subschema_for::<Env>(),
            "multienv": generator.subschema_for::<WordOr<String, Multienv>>(),
        });
        let builtins = Builtin::json_schema(generator).to_value();
        for name in builtins["enum"].as_array().into_iter().flatten().flat_map(|it| it.as_str()) {
            keys[name] = generator.subschema_for::<Option<Extra>>().to_value();
        }
        json_schema!({
            "type": "object",
            "properties": keys,
            "additionalProperties": false,
            "minProperties": 1,
            "maxProperties": 1,
        })
    }
}

impl<'de> Deserialize<'de> for Step {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct OneKey;

        impl<'de> Visitor<'de> for OneKey {
            type Value = Step;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("a step, such as `plan` or `run: COMMAND`")
            }

            fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Step, A::Error> {
                use serde::de::Error;
                let name = map.next_key()?.ok_or_else(|| Error::custom("this step is empty"))?;
                let mut builtin = |step| map.next_value().map(|extra| Step::Builtin(step, extra));
                let step = match name {
                    StepName::Init => builtin(Builtin::Init)?,
                    StepName::Plan => builtin(Builtin::Plan)?,
                    StepName::Show => builtin(Builtin::Show)?,
                    StepName::PolicyCheck => builtin(Builtin::PolicyCheck)?,
                    StepName::Apply => builtin(Builtin::Apply)?,
                    StepName::Import => builtin(Builtin::Import)?,
                    StepName::StateRm => builtin(Builtin::StateRm)?,
                    StepName::Run => Step::Run(map.next_value()?),
                    StepName::Env => Step::Env(map.next_value()?),
                    StepName::Multienv => Step::Multienv(map.next_value()?),
                };
                match map.next_key::<String>()? {
                    None => Ok(step),
                    Some(key) => Err(Error::custom(format!(
                        "a step has one key; indent `{key}` further, or start it with `- `"
                    ))),
                }
            }
        }

        deserializer.deserialize_map(OneKey)
    }
}
