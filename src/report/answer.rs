//! The reply to a command.

use jiff::Timestamp;

use super::markdown::{bullets, code, list, paragraphs, prose};
use super::{Post, Reporter, head_exhibit, target};
use crate::command::{Mistake, Target, help};
use crate::config::Guard;
use crate::gate::{Cancelled, Expiry, Ledger, NoMatch, Stage, Unlocked, Unmet, Waiving};
use crate::model::{CommentId, RootId, Via};

const ROOM: usize = 25_000;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Verb {
    Plan,
    Apply,
    Skip,
    Unlock,
    Cancel,
    ForceUnlock,
    Waive,
}

/// What came of a command that reached the ledger.
#[derive(Debug, Clone, PartialEq)]
pub enum Answer {
    /// It could not be tried on any root.
    Stopped(Verb, Vec<Unmet>),
    NoMatch(Verb, Target, NoMatch),
    NothingToDo(Verb),
    /// A fork's head changed, or had not been shown, when `plan` was written.
    UnseenHead,
    Planning {
        roots: Vec<RootId>,
        refused: Vec<(RootId, Vec<Unmet>)>,
    },
    Refused(Verb, Vec<(RootId, Vec<Unmet>)>),
    Skipped(RootId),
    Waived(Vec<(RootId, Guard, Waiving)>),
    Unlocked(Vec<(RootId, Unlocked)>),
    Cancelled(Vec<(RootId, Cancelled)>),
}

impl Verb {
    fn refusal(self) -> &'static str {
        match self {
            Self::Plan => "**Not planned:**",
            Self::Apply => "**Not applied:**",
            Self::Skip => "**Not skipped:**",
            Self::Unlock | Self::ForceUnlock => "**Not unlocked:**",
            Self::Waive => "**Not waived:**",
            Self::Cancel => "**Not cancelled:**",
        }
    }
}

fn reply(to: impl std::fmt::Display, text: &str) -> Post {
    Post::new("reply", to, text, Vec::new())
}

impl Reporter {
    pub fn help(&self, to: CommentId) -> Post {
        reply(to, &help(&self.command_prefix))
    }

    pub fn mistake(&self, to: CommentId, mistake: &Mistake) -> Post {
        reply(
            to,
            &format!(
                "**Nothing was run.** {} See {}.",
                prose(&mistake.to_string()),
                self.command("help")
            ),
        )
    }

    pub fn no_write_access(&self, to: CommentId, login: &str) -> Post {
        reply(
            to,
            &format!(
                "**Nothing was run.** Commands need write access to this repository, and {} does not have it.",
                code(login)
            ),
        )
    }

    pub fn fault(&self, to: CommentId, cause: &str) -> Post {
        reply(to, &format!("**Nothing was run.** Cause: {}. Please ask again.", prose(cause)))
    }

    /// Closing frees the locks, but not what was applied under them.
    pub fn closed_after_apply(&self, ledger: &Ledger) -> Option<Post> {
        let touched: Vec<_> = ledger
            .affected()
            .filter(|entry| entry.is_touched())
            .map(|entry| code(&entry.root.id))
            .collect();
        let text = format!(
            "⚠️ **Closed without merging, after applying** {}. The infrastructure may now differ from {}; \
             the next plan there will offer to undo the difference.",
            list(touched.iter().cloned(), 30),
            code(&ledger.mr().base_branch)
        );
        let id = format!("closed-{}", ledger.mr().head.short());
        (!touched.is_empty()).then(|| Post::new("reply", id, &text, Vec::new()))
    }

    /// A new comment, since nobody is told of an edit.
    pub fn expired(&self, roots: &[(RootId, Expiry)], at: Timestamp) -> Option<Post> {
        let with = |wanted| {
            list(roots.iter().filter(|(_, how)| *how == wanted).map(|(root, _)| code(root)), 30)
        };
        let text = paragraphs([
            sentence(with(Expiry::Plan), |roots| {
                format!("**Expired:** the plan of {roots}, under the server rule `plan_ttl`.")
            }),
            sentence(with(Expiry::Lock), |roots| {
                format!(
                    "**Expired:** the lock on {roots} and any unapplied plan, under the server rule `lock_ttl`."
                )
            }),
            format!("To carry on, push or comment {}.", self.command("plan")),
        ]);
        let id = format!("expired-{}", at.as_microsecond());
        (!roots.is_empty()).then(|| Post::new("reply", id, &text, Vec::new()))
    }

    /// `ledger` is as the command left it.
    pub fn answer(&self, to: Via, ledger: &Ledger, answer: &Answer) -> Post {
        let text = match answer {
            Answer::Stopped(verb, unmet) => {
                let reasons = unmet.iter().map(|why| self.unmet(ledger, None, why));
                format!("{} {}", verb.refusal(), reasons.collect::<Vec<_>>().join(" "))
            }
            Answer::NoMatch(verb, wanted, no_match) => no_such_root(*verb, wanted, no_match),
            Answer::NothingToDo(verb) => self.nothing_to_do(ledger, *verb),
            Answer::UnseenHead => {
                let text = format!(
                    "**Not planned:** this fork's head is {}, which was not on show when you commented. \
                     A plan runs its code, so read that commit, then ask again.",
                    code(ledger.mr().head.short())
                );
                return Post {
                    exhibits: head_exhibit(ledger).into_iter().collect(),
                    ..reply(to, &text)
                };
            }
            Answer::Planning { roots, refused } => self.planning(ledger, roots, refused),
            Answer::Refused(verb, refused) => self.refusals(ledger, *verb, refused),
            Answer::Skipped(root) => {
                format!(
                    "**Skipped** {}. It does not hold up the merge, until its inputs change.",
                    code(root)
                )
            }
            Answer::Waived(results) => self.waived(results),
            Answer::Unlocked(roots) => self.unlocked(roots),
            Answer::Cancelled(roots) => cancelled(roots),
        };
        reply(to, &text)
    }

    fn nothing_to_do(&self, ledger: &Ledger, verb: Verb) -> String {
        match verb {
            Verb::Apply if ledger.affected().next().is_some() => {
                "**Nothing to apply:** every root is applied, skipped or without changes.".into()
            }
            Verb::Plan | Verb::Apply | Verb::Skip | Verb::ForceUnlock => format!(
                "**No root is affected** by this merge request. To plan one anyway, comment {}.",
                self.command("plan -d DIR")
            ),
            Verb::Waive => "**Nothing to change:** no such guard blocks a plan here, or has a waiver to take back.".into(),
            Verb::Unlock => "**Nothing to unlock:** there is no lock or plan here.".into(),
            Verb::Cancel => "**Nothing to cancel:** nothing is queued or running.".into(),
        }
    }

    fn planning(
        &self,
        ledger: &Ledger,
        roots: &[RootId],
        refused: &[(RootId, Vec<Unmet>)],
    ) -> String {
        let (mut started, mut refused) = (Vec::new(), refused.to_vec());
        for entry in roots.iter().filter_map(|root| ledger.get(root)) {
            match &entry.stage {
                Stage::Unplanned(wait) if !entry.is_due() => {
                    refused.push((entry.root.id.clone(), vec![Unmet::Unplanned(wait.clone())]))
                }
                _ => started.push(code(&entry.root.id)),
            }
        }
        let started = match started.len() {
            0 => String::new(),
            _ => format!(
                "**Planning** {} at commit {}. Each root's own comment will show its plan.",
                list(started, 30),
                code(ledger.mr().head.short())
            ),
        };
        paragraphs([started, self.refusals(ledger, Verb::Plan, &refused)])
    }

    /// Roots that are refused for the same reasons are named together.
    fn refusals(&self, ledger: &Ledger, verb: Verb, refused: &[(RootId, Vec<Unmet>)]) -> String {
        let mut groups: Vec<(&[Unmet], Vec<&RootId>)> = Vec::new();
        for (root, unmet) in refused {
            match groups.iter_mut().find(|(known, _)| *known == unmet.as_slice()) {
                Some((_, roots)) => roots.push(root),
                None => groups.push((unmet, vec![root])),
            }
        }
        let share = ROOM / groups.len().max(1);
        let group = |(unmet, roots): &(&[Unmet], Vec<&RootId>)| {
            let only = if let [root] = roots.as_slice() { Some(*root) } else { None };
            let reasons = bullets(unmet.iter().map(|why| self.unmet(ledger, only, why)), share);
            paragraphs([
                format!("{} {}", verb.refusal(), list(roots.iter().map(code), share / 300)),
                reasons,
            ])
        };
        paragraphs(groups.iter().map(group))
    }

    fn unlocked(&self, roots: &[(RootId, Unlocked)]) -> String {
        let with = |wanted: &[Unlocked]| {
            list(
                roots.iter().filter(|(_, how)| wanted.contains(how)).map(|(root, _)| code(root)),
                30,
            )
        };
        paragraphs([
            sentence(with(&[Unlocked::Freed, Unlocked::FreedAfterApply]), |roots| {
                format!(
                    "**Unlocked** {roots}. Unapplied plans are dropped; a push or {} makes new ones.",
                    self.command("plan")
                )
            }),
            sentence(with(&[Unlocked::FreedAfterApply]), |roots| {
                format!(
                    "⚠️ What was applied to {roots} is not merged. Another merge request's plan will offer to undo it."
                )
            }),
            sentence(with(&[Unlocked::KeptUnderApply]), |roots| {
                format!(
                    "**Not unlocked:** {roots}, where an apply is running. Ask again when it has ended."
                )
            }),
        ])
    }
}

fn cancelled(roots: &[(RootId, Cancelled)]) -> String {
    let with = |wanted| {
        list(roots.iter().filter(|(_, how)| *how == wanted).map(|(root, _)| code(root)), 30)
    };
    paragraphs([
        sentence(with(Cancelled::Plan), |roots| format!("**Cancelled** the plan of {roots}.")),
        sentence(with(Cancelled::QueuedApply), |roots| {
            format!("**Cancelled** the apply of {roots} before it started.")
        }),
        sentence(with(Cancelled::RunningApply), |roots| {
            format!(
                "**Interrupting** the apply of {roots}. The engine saves its state first; its result will follow."
            )
        }),
    ])
}

fn sentence(roots: String, about: impl FnOnce(String) -> String) -> String {
    if roots.is_empty() { roots } else { about(roots) }
}

fn no_such_root(verb: Verb, wanted: &Target, no_match: &NoMatch) -> String {
    let (problem, mut roots) = match no_match {
        NoMatch::Unknown(roots) => ("no root", roots.iter().map(target).collect::<Vec<_>>()),
        NoMatch::Ambiguous(roots) => ("more than one root", roots.iter().map(target).collect()),
    };
    roots.sort_by_cached_key(|root| strsim::levenshtein(&root.to_string(), &wanted.to_string()));
    let choices =
        sentence(list(roots.iter().map(code), 10), |roots| format!(" Choose from {roots}."));
    format!("{} {} names {problem}.{choices}", verb.refusal(), code(wanted))
}
