//! A merge group's statuses: the worst of those of the merge requests in it.

use super::{Reporter, reconcile_statuses};
use crate::gate::{Entry, Ledger, Stage};
use crate::model::{GroupMember, MergeGroup, MrState, Status, StatusState};

const STAGES: [&str; 3] = ["plan", "apply", "policy_check"];

impl Reporter {
    /// Whether a status is one of ours that speaks for a whole merge request.
    pub fn is_overall(&self, name: &str) -> bool {
        let stage = name.strip_prefix(&self.status_prefix).and_then(|rest| rest.strip_prefix('/'));
        stage.is_some_and(|stage| STAGES.contains(&stage))
    }

    /// Each member comes with its ledger, if it has one.
    pub fn group_statuses(
        &self,
        group: &MergeGroup,
        members: &[(&GroupMember, Option<Ledger>)],
    ) -> Vec<Status> {
        let mut statuses = Vec::new();
        for (member, ledger) in members {
            let doubt = match ledger.as_ref().map(|ledger| (ledger, ledger.mr())) {
                None => "is not known; comment `plan` on it",
                Some((_, mr)) if mr.head != member.head => {
                    "is queued with a head that was not read"
                }
                Some((_, mr)) if mr.base_branch != group.base_branch => "has another base branch",
                Some((_, mr)) if mr.state == MrState::Closed => "is closed",
                Some((ledger, _)) if ledger.is_ignored() => "has a base branch that is not served",
                Some((ledger, _)) => {
                    statuses.extend(self.member_statuses(ledger));
                    continue;
                }
            };
            let ledgers = members.iter().filter_map(|(_, ledger)| ledger.as_ref());
            statuses.extend(self.failed_group(ledgers, &format!("#{} {doubt}", member.number)));
        }
        reconcile_statuses(statuses, Vec::new())
    }

    /// `policy_check` fails too if any of `ledgers` has it.
    pub fn failed_group<'a>(
        &self,
        mut ledgers: impl Iterator<Item = &'a Ledger>,
        why: &str,
    ) -> Vec<Status> {
        let is_guarded = ledgers.any(|ledger| self.policy_check(ledger).is_some());
        let stages = STAGES.into_iter().filter(|stage| is_guarded || *stage != "policy_check");
        stages.map(|stage| self.status(stage, None, StatusState::Failure, why, None)).collect()
    }

    /// A queue cannot wait for a person, so only work that is under way keeps a status pending.
    fn member_statuses(&self, ledger: &Ledger) -> Vec<Status> {
        let is_under_way = |entry: &Entry| {
            entry.is_about_to_be_planned() || matches!(entry.stage, Stage::Applying(..))
        };
        let is_busy = ledger.summary.may_affect_more
            || ledger.summary.hooks.is_preparing()
            || ledger.affected().any(is_under_way);
        let mut statuses = if ledger.is_open() { self.statuses(ledger) } else { Vec::new() };
        statuses.retain(|status| self.is_overall(&status.name));
        for status in &mut statuses {
            status.description = format!("#{}: {}", ledger.mr().number, status.description);
            status.url = Some(ledger.mr().url.clone());
            if status.state == StatusState::Pending && !is_busy {
                status.state = StatusState::Failure;
            }
        }
        statuses
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::gate::testing::{planned, planning, root_id};
    use crate::model::MrNumber;
    use crate::report::tests::reporter;

    #[test]
    fn a_group_is_green_only_when_every_member_is_known_and_settled() {
        use StatusState::{Failure, Pending, Running, Success};
        let mut settled = planning([]).0;
        settled.summary.is_guarded = true;
        let (being_planned, tasks) = planning([root_id("a")]);
        let mut unapplied = being_planned.clone();
        unapplied.finish(&tasks[0], planned(Vec::new(), "plan"));
        let changed = |change: fn(&mut crate::model::MergeRequest)| {
            let mut ledger = settled.clone();
            change(&mut ledger.summary.mr);
            Some(ledger)
        };
        let head = settled.mr().head.clone();
        let group = MergeGroup { head: head.clone(), base_branch: "main".into() };
        let member = GroupMember { number: MrNumber(1), head };
        for (ahead, expected, about_apply) in [
            (changed(|_| {}), [Success; 3], "#1: No root is affected"),
            (changed(|mr| mr.state = MrState::Merged { commit: None }), [Success; 3], "No root"),
            (Some(being_planned), [Running, Pending, Success], "#1: 0 of 1 root applied"),
            (Some(unapplied), [Success, Failure, Success], "#1: 0 of 1 root applied"),
            (None, [Failure; 3], "#1 is not known"),
            (changed(|mr| mr.head = "c".repeat(40).parse().unwrap()), [Failure; 3], "was not read"),
            (changed(|mr| mr.base_branch = "b".into()), [Failure; 3], "another base"),
            (changed(|mr| mr.state = MrState::Closed), [Failure; 3], "is closed"),
        ] {
            let members = [(&member, ahead), (&member, Some(settled.clone()))];
            let statuses = reporter().group_statuses(&group, &members);
            assert_eq!(
                Vec::from_iter(statuses.iter().map(|it| it.state)),
                expected,
                "{about_apply}"
            );
            assert!(statuses[1].description.contains(about_apply), "{statuses:?}");
        }
    }
}
