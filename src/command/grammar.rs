//! The table of commands, which both the parser and the help text read.

use clap::ValueEnum;

use super::target::FLAGS;
use super::words::{Word, Words, flag_name, free_text, split_first};
use super::{Command, Mistake, Outcome, Target, WaiverChange, engine_args};
use crate::model::{MergeMethod, MergeWish};

struct Verb {
    name: &'static str,
    usage: &'static str,
    does: &'static str,
    read: fn(Words) -> Result<Command, Mistake>,
}

const VERBS: [Verb; 8] = [
    Verb {
        name: "plan",
        usage: " [TARGET] [-- ARGUMENTS]",
        does: "Plans the affected roots.",
        read: read_plan,
    },
    Verb {
        name: "apply",
        usage: " [TARGET] [--auto-merge-disabled]",
        does: "Applies the plans on show. `--auto-merge-method METHOD` says how to automerge.",
        read: read_apply,
    },
    Verb {
        name: "skip",
        usage: " TARGET REASON",
        does: "Allows merging without applying a root. Needs an approval.",
        read: read_skip,
    },
    Verb {
        name: "unlock",
        usage: " [TARGET]",
        does: "Discards plans and frees their locks.",
        read: |words| Ok(Command::Unlock { target: only_target(words)? }),
    },
    Verb {
        name: "cancel",
        usage: " [TARGET]",
        does: "Stops queued and running work.",
        read: |words| Ok(Command::Cancel { target: only_target(words)? }),
    },
    Verb {
        name: "approve_policies",
        usage: " [TARGET] [--policy-set NAME] [--clear-policy-approval]",
        does: "Waives a budget, a destroy guard or a policy for the plans on show. For its owners.",
        read: read_waiver,
    },
    Verb {
        name: "force-unlock",
        usage: " TARGET ID",
        does: "Clears a lock that a run left in the state's backend. Needs an approval.",
        read: read_force_unlock,
    },
    Verb { name: "help", usage: "", does: "Shows this table.", read: read_help },
];

/// The flags that one command or another takes beside its target.
const OPTIONS: [&str; 4] =
    ["auto-merge-disabled", "auto-merge-method", "clear-policy-approval", "policy-set"];

/// Commands of Atlantis and of the engines, which someone may well expect of us.
const FOREIGN_VERBS: [&str; 6] = ["destroy", "import", "init", "state", "validate", "version"];

/// The Markdown that answers `help`. `prefix` is the word that commands start with.
pub fn help(prefix: &str) -> String {
    let rows = VERBS
        .map(|Verb { name, usage, does, .. }| format!("| `{prefix} {name}{usage}` | {does} |\n"));
    let flags = FLAGS.map(|flag| format!("`-{} {}` for {}", flag.short, flag.value, flag.selects));
    format!(
        "| Command | What it does |\n|---|---|\n{}\n\
         `TARGET` is {}. Without one, a command covers every affected root.\n\n\
         `ARGUMENTS` go to the engine: {}.\n",
        rows.concat(),
        flags.join(", "),
        engine_args::list("`"),
    )
}

/// `None` when the line does not start with one of our verbs.
pub(super) fn command(line: &str) -> Outcome {
    let (word, rest) = split_first(line);
    let verb = verb(word)?;
    Some(match rest {
        "-h" | "--help" => Ok(Command::Help),
        _ => (verb.read)(Words::new(rest)),
    })
}

fn verb(word: &str) -> Option<&'static Verb> {
    VERBS.iter().find(|verb| verb.name.eq_ignore_ascii_case(word))
}

/// What is wrong with a line that has no verb of ours, if it has the look of a command.
pub(super) fn near_miss(line: &str) -> Option<Mistake> {
    let (word, rest) = split_first(line);
    let lower = word.to_lowercase();
    let has_flags = Words::new(rest).at_flag() || starts_with_known_flag(line);
    let meant = VERBS.iter().find(|verb| strsim::osa_distance(&lower, verb.name) == 1);
    match meant {
        Some(verb) if has_flags || rest.is_empty() => {
            Some(Mistake::Misspelt { word: word.into(), meant: verb.name })
        }
        _ if has_flags || FOREIGN_VERBS.contains(&word) => Some(Mistake::UnknownVerb(word.into())),
        _ => None,
    }
}

pub(super) fn verb_list() -> String {
    VERBS.map(|verb| verb.name).join(", ")
}

/// Whether `text` opens with a target flag or an engine argument, with or without `--` before it.
pub(super) fn starts_with_known_flag(text: &str) -> bool {
    flag_name(text).is_some_and(|name| {
        FLAGS.iter().any(|flag| flag.is_called(name))
            || engine_args::is_allowed(name)
            || OPTIONS.contains(&name)
    })
}

fn read_plan(mut words: Words) -> Result<Command, Mistake> {
    let target = Target::read(&mut words)?;
    let args = if has_arguments(&mut words)? {
        engine_args::read(&mut words, &target)?
    } else {
        Vec::new()
    };
    Ok(Command::Plan { target, args })
}

fn read_apply(mut words: Words) -> Result<Command, Mistake> {
    let mut merge = MergeWish::Default;
    let target = Target::read_among(&mut words, |words, flag, value| {
        let wish = match (flag, value) {
            ("auto-merge-disabled", None) => MergeWish::Disabled,
            ("auto-merge-method", value) => {
                let value = words.value(flag, value)?;
                let method = MergeMethod::from_str(&value, true);
                let (flag, expected) = (flag.into(), "merge, rebase or squash");
                MergeWish::Method(method.map_err(|_| Mistake::BadValue {
                    flag,
                    value,
                    expected,
                })?)
            }
            _ => return Ok(false),
        };
        match std::mem::replace(&mut merge, wish) {
            MergeWish::Default => Ok(true),
            _ => Err(Mistake::TwoMergeWishes),
        }
    })?;
    if has_arguments(&mut words)? {
        return Err(Mistake::ArgumentsNeedPlan);
    }
    Ok(Command::Apply { target, merge })
}

fn only_target(mut words: Words) -> Result<Target, Mistake> {
    let target = Target::read(&mut words)?;
    if has_arguments(&mut words)? { Err(Mistake::ArgumentsNeedPlan) } else { Ok(target) }
}

/// After the target comes `--` or the end of the line.
fn has_arguments(words: &mut Words) -> Result<bool, Mistake> {
    let (next, _) = split_first(words.rest());
    match words.read() {
        Ok(None) => Ok(false),
        Ok(Some(Word::Separator)) => Ok(true),
        _ => Err(Mistake::StrayWord(next.into())),
    }
}

fn read_skip(mut words: Words) -> Result<Command, Mistake> {
    let target = Target::read(&mut words)?;
    let reason = free_text(words.rest());
    // A flag taken for part of the reason would skip other roots than were meant.
    let has_late_flag = words.rest().split_whitespace().any(starts_with_known_flag);
    if target == Target::All || reason.is_empty() || has_late_flag {
        return Err(Mistake::IncompleteSkip);
    }
    Ok(Command::Skip { target, reason })
}

fn read_waiver(mut words: Words) -> Result<Command, Mistake> {
    let (mut guard, mut change) = (None, WaiverChange::Give);
    let target = Target::read_among(&mut words, |words, flag, value| {
        match (flag, value) {
            ("policy-set", value) if guard.is_none() => guard = Some(words.value(flag, value)?),
            ("policy-set", _) => return Err(Mistake::RepeatedFlag(flag.into())),
            ("clear-policy-approval", None) => change = WaiverChange::Withdraw,
            _ => return Ok(false),
        }
        Ok(true)
    })?;
    if has_arguments(&mut words)? {
        return Err(Mistake::ArgumentsNeedPlan);
    }
    Ok(Command::Waive { target, guard, change })
}

fn read_force_unlock(mut words: Words) -> Result<Command, Mistake> {
    let target = Target::read(&mut words)?;
    match words.rest().trim_matches('`').parse() {
        Ok(id) if target != Target::All => Ok(Command::ForceUnlock { target, id }),
        _ => Err(Mistake::IncompleteForceUnlock),
    }
}

fn read_help(words: Words) -> Result<Command, Mistake> {
    match words.rest() {
        topic if topic.is_empty() || verb(topic).is_some() => Ok(Command::Help),
        other => Err(Mistake::StrayWord(split_first(other).0.into())),
    }
}
