//! Comment text to a command, a reply, or nothing.

mod engine_args;
mod grammar;
mod mistake;
mod target;
#[cfg(test)]
mod tests;
mod text;
mod trigger;
mod words;

pub use grammar::help;
pub use mistake::Mistake;
pub use target::Target;
use text::Text;
use trigger::Opening;
pub use trigger::Triggers;

use crate::model::{LockId, MergeWish};

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Parsed {
    /// Not meant for us.
    Ignore,
    /// Meant for us, but not a command.
    Reply(Mistake),
    Run(Command),
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Command {
    /// Each of `args` is one allowed engine argument: `-flag=value`, or `-flag` for a switch.
    Plan {
        target: Target,
        args: Vec<String>,
    },
    Apply {
        target: Target,
        merge: MergeWish,
    },
    /// The target is never [`Target::All`], and the reason is never empty.
    Skip {
        target: Target,
        reason: String,
    },
    Unlock {
        target: Target,
    },
    Cancel {
        target: Target,
    },
    /// The target is never [`Target::All`].
    ForceUnlock {
        target: Target,
        id: LockId,
    },
    /// `approve_policies`, for one guard or for all.
    Waive {
        target: Target,
        guard: Option<String>,
        change: WaiverChange,
    },
    Help,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum WaiverChange {
    Give,
    Withdraw,
}

pub fn parse(body: &str, triggers: &Triggers) -> Parsed {
    let Some(text) = Text::of(body) else { return Parsed::Ignore };
    let outcome = match triggers.opening(&text.first_line) {
        Opening::Name(line) => after_name(line),
        Opening::Slash(line) => after_slash(line),
        Opening::WrongName { meant, line } if text.is_one_line() => {
            matches!(grammar::command(line), Some(Ok(_))).then_some(Err(Mistake::WrongName(meant)))
        }
        Opening::Bare(line) if text.is_one_line() => bare(line),
        _ => None,
    };
    match outcome {
        None => Parsed::Ignore,
        Some(Err(mistake)) => Parsed::Reply(mistake),
        // Dropping what spilled onto the next line would run on more than was asked for.
        Some(Ok(_)) if grammar::starts_with_known_flag(&text.next_line) => {
            Parsed::Reply(Mistake::Wrapped)
        }
        Some(Ok(command)) => Parsed::Run(command),
    }
}

/// `None` is prose.
type Outcome = Option<Result<Command, Mistake>>;

fn after_name(line: &str) -> Outcome {
    if matches!(line, "" | "-h" | "--help") {
        return Some(Ok(Command::Help));
    }
    grammar::command(line).or_else(|| grammar::near_miss(line).map(Err))
}

/// Other bots answer to slashes too, so only a slip in `plan` or `apply` is taken as ours.
fn after_slash(line: &str) -> Outcome {
    grammar::command(line).or_else(|| {
        grammar::near_miss(line)
            .filter(|mistake| matches!(mistake, Mistake::Misspelt { meant: "plan" | "apply", .. }))
            .map(Err)
    })
}

/// With no trigger, a line that fails to parse is prose, unless it is flags from end to end.
fn bare(line: &str) -> Outcome {
    let (_, rest) = words::split_first(line);
    grammar::command(line).filter(|outcome| match outcome {
        Ok(_) => true,
        Err(Mistake::StrayWord(_)) => false,
        Err(_) => grammar::starts_with_known_flag(rest),
    })
}
