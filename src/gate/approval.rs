//! Whether the reviews of a merge request cover a plan.

use super::history::{Fingerprint, History, Moment};
use super::verdict::{Facts, Unmet};
use crate::model::{CommitId, Digest, RepoPath, RootId, User, Verdict};

/// A reviewer's latest verdict, with what we looked up about it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Opinion {
    pub user: User,
    pub can_write: bool,
    pub verdict: Verdict,
    pub moment: Option<Moment>,
    pub commit: Option<CommitId>,
}

/// What an approval must have been given on.
pub(super) enum Coverage<'a> {
    Plan(&'a Fingerprint),
    Code(&'a Digest),
    Anything,
}

pub(super) struct Question<'a> {
    pub root: &'a RootId,
    pub coverage: Coverage<'a>,
    pub author: &'a User,
    /// Whether the command is the author's, under the rule that makes it an approval.
    pub self_approved: bool,
}

impl Facts {
    /// Whether somebody who counts has approved, whatever it was that they saw, and nobody objects.
    pub fn has_approval(&self, author: &User) -> bool {
        let root = &RootId::of_dir(RepoPath::top());
        let any = Question { root, coverage: Coverage::Anything, author, self_approved: false };
        self.opinions.as_ref().is_ok_and(|opinions| any.unmet(opinions, &self.history).is_empty())
    }
}

impl Question<'_> {
    /// Every reason why the answer is no.
    pub fn unmet(&self, opinions: &[Opinion], history: &History) -> Vec<Unmet> {
        let counted = || opinions.iter().filter(|o| o.can_write && o.user.id != self.author.id);
        let with = |verdict| counted().filter(move |opinion| opinion.verdict == verdict);
        let logins = |verdict| with(verdict).map(|o| o.user.login.clone()).collect::<Vec<_>>();

        let mut unmet = Vec::new();
        if !self.self_approved && !with(Verdict::Approved).any(|o| self.is_covered_by(o, history)) {
            let approvers = logins(Verdict::Approved);
            unmet.push(if approvers.is_empty() {
                Unmet::Unapproved
            } else {
                Unmet::ApprovedSomethingElse(approvers)
            });
        }
        let objectors = logins(Verdict::ChangesRequested);
        if !objectors.is_empty() {
            unmet.push(Unmet::ChangesRequested(objectors));
        }
        unmet
    }

    fn is_covered_by(&self, approval: &Opinion, history: &History) -> bool {
        let on_show = approval.moment.and_then(|moment| history.plan_on_show(self.root, moment));
        let reviewed = |code| approval.commit.as_ref().map(|commit| history.sighting(commit, code));
        match self.coverage {
            Coverage::Plan(plan) => {
                on_show == Some(plan) && reviewed(&plan.code).is_none_or(|seen| seen.is_some())
            }
            Coverage::Code(code) => match reviewed(code) {
                Some(None) => false,
                Some(Some(seen)) if seen.is_first => true,
                _ => on_show.is_some_and(|plan| plan.code == *code),
            },
            Coverage::Anything => true,
        }
    }
}

#[cfg(test)]
mod tests {
    use jiff::Timestamp;

    use super::*;
    use crate::gate::testing::{digest, root_id, user};
    use crate::gate::{Exhibit, Showing, Sighting};

    fn at(second: i64) -> Moment {
        let time = Timestamp::from_second(second).unwrap();
        Moment { by_forge: time, by_us: time }
    }

    fn commit(digit: char) -> CommitId {
        digit.to_string().repeat(40).parse().unwrap()
    }

    fn plan(code: &str, changes: &str) -> Fingerprint {
        Fingerprint { code: digest(code), changes: Some(digest(changes)) }
    }

    /// Commit 1 has the old code and commit 2 the new, whose plan came out differently at 40.
    /// Commit 3 came to have the new code through its base.
    fn history() -> History {
        let shown = |second, plan| Showing {
            exhibit: Exhibit::Plan(root_id("a"), plan),
            since: at(second),
        };
        let seen =
            |digit, code, is_first| Sighting { head: commit(digit), code: digest(code), is_first };
        History {
            showings: vec![
                shown(10, Some(plan("old", "x"))),
                shown(20, None),
                shown(30, Some(plan("new", "x"))),
                shown(40, Some(plan("new", "y"))),
            ],
            sightings: vec![
                seen('1', "old", true),
                seen('2', "new", true),
                seen('3', "new", false),
            ],
        }
    }

    #[test]
    fn an_approval_covers_what_its_scope_says() {
        let (current, root, author) = (plan("new", "y"), root_id("a"), user("alice"));
        for (second, reviewed, by_plan, by_code) in [
            (Some(45), Some('2'), true, true),
            (Some(45), None, true, true),
            (Some(45), Some('1'), false, false),
            (Some(45), Some('9'), false, false),
            (Some(35), Some('2'), false, true),
            (Some(35), None, false, true),
            (Some(25), Some('2'), false, true),
            (Some(25), None, false, false),
            (Some(15), Some('1'), false, false),
            (None, Some('2'), false, true),
            (None, None, false, false),
            (Some(15), Some('3'), false, false),
            (Some(35), Some('3'), false, true),
        ] {
            let approval = [Opinion {
                user: user("bob"),
                can_write: true,
                verdict: Verdict::Approved,
                moment: second.map(at),
                commit: reviewed.map(commit),
            }];
            let covers = |coverage| {
                let question =
                    Question { root: &root, coverage, author: &author, self_approved: false };
                question.unmet(&approval, &history()).is_empty()
            };
            let found =
                [Coverage::Plan(&current), Coverage::Code(&current.code), Coverage::Anything]
                    .map(covers);
            assert_eq!(found, [by_plan, by_code, true], "at {second:?} on {reviewed:?}");
        }
    }

    #[test]
    fn self_approval_does_not_overrule_a_writers_objection() {
        let objection = |login, can_write| Opinion {
            user: user(login),
            can_write,
            verdict: Verdict::ChangesRequested,
            moment: None,
            commit: None,
        };
        let (root, author) = (root_id("a"), user("alice"));
        let question = Question {
            root: &root,
            coverage: Coverage::Anything,
            author: &author,
            self_approved: true,
        };
        let unmet = question.unmet(&[objection("bob", true), objection("rita", false)], &history());
        assert_eq!(unmet, [Unmet::ChangesRequested(vec!["bob".into()])]);
    }
}
