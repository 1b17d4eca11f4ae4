//! How an automerge ended. Each end is a new comment.

use super::markdown::{bullets, code, paragraphs, prose};
use super::{Post, Reporter};
use crate::gate::{Kept, Order, Withheld};
use crate::model::MergeRequest;

pub enum MergeEnd {
    Merged(BranchFate),
    Queued,
    Withheld(Withheld),
    /// In the forge's words, and with what we found to be in the way.
    Refused {
        reason: String,
        blockers: Vec<String>,
    },
}

pub enum BranchFate {
    Untouched,
    Deleted,
    Kept(Kept),
    Undeletable(String),
}

impl Reporter {
    pub fn merge_end(&self, mr: &MergeRequest, order: &Order, end: &MergeEnd) -> Post {
        let (commit, base) = (code(mr.head.short()), code(&mr.base_branch));
        let text = match end {
            MergeEnd::Merged(fate) => paragraphs([
                format!(
                    "**Merged** commit {commit} into {base}, after the apply that {} asked for.",
                    code(&order.by.login)
                ),
                branch(&code(&mr.head_branch), fate),
            ]),
            MergeEnd::Queued => format!("**Added** commit {commit} to the merge queue of {base}."),
            MergeEnd::Withheld(why) => {
                format!("**Not merged:** {} Merge it yourself when it is ready.", withheld(why))
            }
            MergeEnd::Refused { reason, blockers } => paragraphs([
                format!("**Not merged:** {}.", prose(reason.trim_end_matches('.'))),
                bullets(blockers.iter().map(|blocker| prose(blocker)), 3_000),
                "Every root is settled, and Mangrove does not try again. Merge it yourself once \
                 nothing is in the way."
                    .into(),
            ]),
        };
        let kind = if matches!(end, MergeEnd::Queued) { "queue" } else { "merge" };
        Post::new("reply", format!("{kind}-{}", order.via), &text, Vec::new())
    }
}

fn withheld(why: &Withheld) -> String {
    match why {
        Withheld::Off => "`--auto-merge-method` was given, but automerge is off here.".into(),
        Withheld::Label(label) => format!("it has the label {}.", code(label)),
        Withheld::CalledOff => {
            "a later `cancel`, `unlock` or `--auto-merge-disabled` called it off.".into()
        }
        Withheld::Moved => "its head or its base branch changed after `apply` was written.".into(),
    }
}

fn branch(name: &str, fate: &BranchFate) -> String {
    let kept = |why: &str| format!("The branch {name} stays: {why}.");
    match fate {
        BranchFate::Untouched => String::new(),
        BranchFate::Deleted => format!("The branch {name} is deleted."),
        BranchFate::Kept(Kept::Default) => kept("it is the default branch"),
        BranchFate::Kept(Kept::Moved) => kept("it has commits that were not merged"),
        BranchFate::Kept(Kept::BaseOfAnother) => kept("another merge request is based on it"),
        BranchFate::Undeletable(cause) => kept(&prose(cause)),
    }
}
