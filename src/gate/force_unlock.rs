//! Clearing a lock that a run left in a state's backend.

use super::entry::{Entry, Order, Stage, Wait};
use super::ledger::{Ledger, Peer};
use super::locks::Standing;
use super::outcome::{Cause, Failure, Outcome, Step};
use super::progress::{End, Notice};
use super::task::{Action, Task};
use super::verdict::{Facts, Unmet, code_approval};
use crate::model::{LockId, RootId, RunId};

/// It runs the root's code, and must never take the lock from under a run that still needs it.
pub fn may_force_unlock(
    ledger: &Ledger,
    entry: &Entry,
    order: &Order,
    facts: &Facts,
    other_user: Option<Peer>,
) -> Vec<Unmet> {
    let state = &entry.root.state;
    let is_applied_here = ledger.entries.values().any(|other| {
        matches!(other.stage, Stage::Applying(..))
            && (other.root.state == *state || other.written.contains(state))
    });
    let holder = match &entry.standing {
        Standing::Taken(taken) => Some(taken.holder.clone()),
        Standing::Held | Standing::Free => None,
    };
    let mut unmet = ledger.obstacles();
    unmet.extend((!entry.is_root()).then_some(Unmet::NoState));
    unmet.extend(ledger.is_untrusted_fork().then_some(Unmet::Unplanned(Wait::ForkUntrusted)));
    unmet.extend(is_applied_here.then_some(Unmet::BeingApplied));
    unmet.extend(other_user.map(Unmet::InUse).or(holder.map(Unmet::Locked)));
    unmet.extend(code_approval(ledger, entry, order, facts));
    unmet
}

impl Ledger {
    /// Ask [`may_force_unlock`] first.
    pub fn force_unlock(
        &mut self,
        root: &RootId,
        lock: &LockId,
        order: &Order,
        run: RunId,
    ) -> Option<Task> {
        let entry = self.get(root)?;
        let task = Task {
            run: run.clone(),
            root: entry.root.clone(),
            revision: entry.source(self.summary.sight.as_ref().ok()?).clone(),
            action: Action::ForceUnlock(lock.clone()),
        };
        // A plan under way is waiting for this very lock, and would keep the unlocking waiting too.
        if let Stage::Planning(attempt) = &entry.stage {
            let args = attempt.args.clone();
            self.request_plan(&task.root, &args).ok()?;
        }
        self.summary.unlockings.insert(run, order.clone());
        Some(task)
    }

    pub(super) fn finish_unlocking(&mut self, task: &Task, outcome: Outcome) -> Option<Notice> {
        let order = self.summary.unlockings.remove(&task.run)?;
        let result = match outcome {
            Outcome::Lock(finding) => Ok(finding),
            Outcome::Failed(failure) => Err(failure),
            _ => Err(Box::new(Failure::new(Step::Unlock, Cause::Died))),
        };
        let end = End::Unlocking { run: task.run.clone(), result };
        Some(Notice { root: task.root.id.clone(), order, end })
    }
}
