//! The table of commands, which both the parser and the help text read.

use super::readers::{self, OPTIONS};
use super::target::{FLAGS, Flags};
use super::words::{Words, flag_name, split_first};
use super::{Ask, Command, Mistake, Parsed, engine_args};
use crate::model::Verb;

const HELP: &str = "help";

/// Commands of the engines, which someone may well expect of us.
const FOREIGN_VERBS: [&str; 3] = ["destroy", "init", "validate"];

struct Syntax {
    usage: &'static str,
    does: &'static str,
    read: fn(&mut Flags, &mut Words) -> Result<Ask, Mistake>,
}

fn syntax(verb: Verb) -> Syntax {
    match verb {
        Verb::Plan => Syntax {
            usage: "[TARGET] [-- ARGUMENTS]",
            does: "Plans the affected roots.",
            read: readers::plan,
        },
        Verb::Apply => Syntax {
            usage: "[TARGET] [--auto-merge-disabled]",
            does: "Applies the plans on show. `--auto-merge-method METHOD` says how to automerge.",
            read: readers::apply,
        },
        Verb::Skip => Syntax {
            usage: "TARGET REASON",
            does: "Allows merging without applying a root. Needs an approval.",
            read: readers::skip,
        },
        Verb::Unlock => Syntax {
            usage: "[TARGET]",
            does: "Discards plans and frees their locks.",
            read: |flags, words| readers::only_flags(flags, words).map(|()| Ask::Unlock),
        },
        Verb::Cancel => Syntax {
            usage: "[TARGET]",
            does: "Stops queued and running work.",
            read: |flags, words| readers::only_flags(flags, words).map(|()| Ask::Cancel),
        },
        Verb::Waive => Syntax {
            usage: "[TARGET] [--policy-set NAME] [--clear-policy-approval]",
            does: "Waives a budget, a destroy guard or a policy for the plans on show. For its owners.",
            read: readers::waiver,
        },
        Verb::Import => Syntax {
            usage: "[TARGET] ADDRESS ID [-- ARGUMENTS]",
            does: "Adds an existing object to one root's state.",
            read: readers::import,
        },
        Verb::StateRm => Syntax {
            usage: "[TARGET] ADDRESS... [-- ARGUMENTS]",
            does: "Removes objects from one root's state, without destroying them.",
            read: readers::state_rm,
        },
        Verb::ForceUnlock => Syntax {
            usage: "TARGET ID",
            does: "Clears a lock that a run left in the state's backend. Needs an approval.",
            read: readers::force_unlock,
        },
        Verb::Version => Syntax {
            usage: "[TARGET]",
            does: "Says which engine made each plan.",
            read: |flags, words| readers::only_flags(flags, words).map(|()| Ask::Version),
        },
    }
}

/// The Markdown that answers `help`. `prefix` is the word that commands start with.
pub fn help(prefix: &str, verbs: &[Verb]) -> String {
    let row = |verb: &Verb| {
        let Syntax { usage, does, .. } = syntax(*verb);
        format!("| `{prefix} {verb} {usage}` | {does} |\n")
    };
    let arguments = |verb: &Verb| {
        let list = engine_args::list(*verb, "`");
        (!list.is_empty()).then(|| format!("\n`ARGUMENTS` of `{verb}` go to the engine: {list}.\n"))
    };
    let flags = FLAGS.map(|flag| format!("`-{} {}` for {}", flag.short, flag.value, flag.selects));
    format!(
        "| Command | What it does |\n|---|---|\n{}| `{prefix} {HELP}` | Shows this table. |\n\n\
         `TARGET` is {}. `DIR` may be a glob. Without a target, a command covers every affected \
         root. `--verbose` adds links to the logs.\n{}",
        String::from_iter(verbs.iter().map(row)),
        flags.join(", "),
        String::from_iter(verbs.iter().filter_map(arguments)),
    )
}

/// A line that does not start with one of our verbs is ignored.
pub(super) fn command(line: &str) -> Parsed {
    let (word, rest) = split_first(line);
    let is_help = |word: &str| word.eq_ignore_ascii_case(HELP);
    let asks_for_help = matches!(rest, "-h" | "--help");
    match Verb::called(word) {
        Some(_) if asks_for_help => Parsed::Help,
        Some(verb) => read(verb, rest).map_or_else(Parsed::Reply, Parsed::Run),
        None if !is_help(word) => Parsed::Ignore,
        None if rest.is_empty() || asks_for_help || is_help(rest) => Parsed::Help,
        None if Verb::called(rest).is_some() => Parsed::Help,
        None => Parsed::Reply(Mistake::StrayWord(split_first(rest).0.into())),
    }
}

fn read(verb: Verb, line: &str) -> Result<Command, Mistake> {
    let mut flags = Flags::default();
    let ask = (syntax(verb).read)(&mut flags, &mut Words::new(line))?;
    Ok(Command { ask, target: flags.target()?, is_verbose: flags.is_verbose })
}

fn first_words() -> impl Iterator<Item = &'static str> {
    Verb::ALL.into_iter().map(Verb::word).chain([HELP])
}

/// What is wrong with a line that has no verb of ours, if it has the look of a command.
pub(super) fn near_miss(line: &str) -> Option<Mistake> {
    let (word, rest) = split_first(line);
    let lower = word.to_lowercase();
    let has_flags = Words::new(rest).at_flag() || starts_with_known_flag(line);
    match first_words().find(|known| strsim::osa_distance(&lower, known) == 1) {
        Some(meant) if has_flags || rest.is_empty() => {
            Some(Mistake::Misspelt { word: word.into(), meant })
        }
        _ if has_flags || FOREIGN_VERBS.contains(&word) => Some(Mistake::UnknownVerb(word.into())),
        _ => None,
    }
}

pub(super) fn verb_list() -> String {
    Vec::from_iter(first_words()).join(", ")
}

/// Whether `text` opens with a flag of ours or an engine argument, with or without `--` before it.
pub(super) fn starts_with_known_flag(text: &str) -> bool {
    flag_name(text).is_some_and(|name| {
        FLAGS.iter().any(|flag| flag.is_called(name))
            || engine_args::is_allowed(name)
            || OPTIONS.contains(&name)
    })
}
