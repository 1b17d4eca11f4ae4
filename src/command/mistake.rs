//! Why a comment that was meant for us is not a command.

use super::{engine_args, grammar};
use crate::model::Verb;

/// Displays as one plain-text sentence with the cause and the fix. Flags are held without dashes.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Mistake {
    #[error("Commands start with \"{0}\", so write that as the first word.")]
    WrongName(&'static str),
    #[error(
        "A command that changes a state starts with \"mangrove\", so that advice is never taken for one."
    )]
    NeedsName,
    #[error("{} is not a command; did you mean \"{meant}\"?", shown(.word))]
    Misspelt { word: String, meant: &'static str },
    #[error("{} is not a command; use one of {}.", shown(.0), grammar::verb_list())]
    UnknownVerb(String),
    #[error("The command runs on to a second line; write all of it on the first.")]
    Wrapped,
    #[error("A quote is never closed; add the closing one.")]
    OpenQuote,
    #[error("{} was not expected; choose a root with -d DIR or -p NAME, and put remarks on a later line.", shown(.0))]
    StrayWord(String),
    #[error("{} is not a flag; use -d DIR, -w WORKSPACE or -p NAME.", shown_flag(.0))]
    UnknownFlag(String),
    #[error("{} has no value; write one after it.", shown_flag(.0))]
    MissingValue(String),
    #[error("{} is given twice; write one comment for each root.", shown_flag(.0))]
    RepeatedFlag(String),
    #[error("A name already says which directory and workspace; use -p without -d and -w.")]
    NameAndPlace,
    #[error("{} is not a directory inside the repository; give a path from its top.", shown(.0))]
    Dir(String),
    #[error("{} is not a workspace name; use letters, digits, dashes and underscores.", shown(.0))]
    Workspace(String),
    #[error("Skipping needs a root and then a reason; write skip -d DIR REASON.")]
    IncompleteSkip,
    #[error(
        "Clearing a state lock needs a root and then the lock's id; write force-unlock -d DIR ID."
    )]
    IncompleteForceUnlock,
    #[error("Write either --auto-merge-disabled or one --auto-merge-method, not both.")]
    TwoMergeWishes,
    #[error(
        "An import needs one address and one id; write import -d DIR ADDRESS ID, with quotes round an id that has spaces."
    )]
    IncompleteImport,
    #[error("The only state command is rm; write state rm -d DIR ADDRESS.")]
    IncompleteStateRm,
    #[error("{} is not an address; write it as a plan does, with double quotes round a key in brackets.", shown(.0))]
    Address(String),
    #[error("{} cannot be passed to the engine as an id; use an import block.", shown(.0))]
    ImportId(String),
    #[error(
        "Only plan, import and state rm take engine arguments; plan with them, then apply without."
    )]
    ArgumentsNeedPlan,
    #[error("{} is an engine argument; write it at the end, after \"--\".", shown_flag(.0))]
    MisplacedArgument(String),
    #[error("{} cannot be passed to the engine; use only {}.", shown_flag(.1), engine_args::list(*.0, ""))]
    ForbiddenArgument(Verb, String),
    #[error("{} is refused by this server's --blocked-extra-args; leave it out.", shown_flag(.0))]
    BlockedArgument(String),
    #[error("{} is neither inside the repository nor in this server's --var-file-allowlist; give a path from the root's directory.", shown(.0))]
    UnlistedVarFile(String),
    #[error("{} does not suit -{flag}; give {expected}.", shown(.value))]
    BadValue { flag: String, value: String, expected: &'static str },
}

/// The author's words in quotes, short and on one line.
fn shown(text: &str) -> String {
    const LIMIT: usize = 80;
    let start: String = text.chars().take(LIMIT).collect();
    let more = if start.len() < text.len() { "…" } else { "" };
    format!("\"{}{more}\"", start.replace(char::is_control, " "))
}

fn shown_flag(name: &str) -> String {
    shown(&format!("-{name}"))
}
