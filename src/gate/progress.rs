//! The life of an apply, and what a run's result does to its root.

use super::entry::{Apply, ApplyPhase, Entry, Order, Origin, SavedPlan, Stage};
use super::ledger::Ledger;
use super::outcome::{Cause, Excerpt, Failure, Inspection, LockFinding, Outcome, Step};
use super::task::{Action, Task};
use super::verdict::Unmet;
use crate::config::LockMode;
use crate::model::{Revision, RootId, RunId, StateEdit, Verb};

/// How a command that was accepted ended. Each becomes a new comment that is never edited.
#[derive(Debug, Clone, PartialEq)]
pub struct Notice {
    pub root: RootId,
    pub order: Order,
    pub end: End,
}

#[derive(Debug, Clone, PartialEq)]
pub enum End {
    Ran {
        plan: Box<SavedPlan>,
        run: RunId,
        result: Result<Excerpt, Box<Failure>>,
    },
    Unlocking {
        run: RunId,
        result: Result<LockFinding, Box<Failure>>,
    },
    Edited {
        run: RunId,
        edit: StateEdit,
        result: Result<Excerpt, Box<Failure>>,
    },
    /// An apply that never started.
    Refused(Vec<Unmet>),
    /// A chore that never started.
    NotBegun(Verb, Vec<Unmet>),
}

impl Entry {
    /// Queues the saved plan for applying. The gate is asked again when it gets a slot.
    pub(super) fn queue_apply(&mut self, order: Order, run: RunId) -> Option<Task> {
        let Stage::Planned(plan) = &self.stage else { return None };
        let task = Task {
            run: run.clone(),
            root: self.root.clone(),
            revision: plan.attempt.revision.clone(),
            action: Action::Apply {
                plan: plan.attempt.run.clone(),
                engine: plan.result.engine.clone(),
            },
        };
        self.stage = Stage::Applying(plan.clone(), Apply { run, order, phase: ApplyPhase::Queued });
        Some(task)
    }

    pub fn queued_apply(&self) -> Option<(&SavedPlan, &Apply)> {
        match &self.stage {
            Stage::Applying(plan, apply) if apply.phase == ApplyPhase::Queued => {
                Some((plan, apply))
            }
            _ => None,
        }
    }

    /// The point of no return: from here on the plan is spent and the lock is not yielded.
    pub fn begin_apply(&mut self) {
        if let Stage::Applying(plan, apply) = &mut self.stage {
            apply.phase = ApplyPhase::Started;
            let revision = plan.attempt.revision.clone();
            self.note_write(revision);
        }
    }

    /// Its state is about to follow the code of `revision`.
    pub(super) fn note_write(&mut self, revision: Revision) {
        self.applied = Some(Box::new((self.root.clone(), revision)));
        if self.root.config.lock_mode != LockMode::Disabled {
            self.written.insert(self.root.state.clone());
        }
    }

    /// Takes back a queued apply. Its plan is unspent, and stays.
    pub fn refuse_apply(&mut self, unmet: Vec<Unmet>) -> Option<Notice> {
        let (plan, apply) = self.queued_apply()?;
        let order = apply.order.clone();
        self.stage = Stage::Planned(plan.clone());
        Some(Notice { root: self.root.id.clone(), order, end: End::Refused(unmet) })
    }

    /// Takes back a queued apply, to be queued again when its turn comes.
    pub fn defer_apply(&mut self) {
        if let Some(notice) = self.refuse_apply(Vec::new()) {
            self.promise_apply(&notice.order);
        }
    }

    pub(super) fn withdraw_apply(&mut self, why: Unmet) -> Option<Notice> {
        self.refuse_apply(vec![why])
    }
}

impl Ledger {
    /// Takes in a run's result. That of a superseded run changes nothing.
    pub fn finish(&mut self, task: &Task, outcome: Outcome) -> Option<Notice> {
        if task.is_chore() {
            return self.finish_chore(task, outcome);
        }
        let (summary, entry) = (&mut self.summary, self.entries.get_mut(&task.root.id)?);
        let confused = |step| Box::new(Failure::new(step, Cause::Died));
        match entry.stage.clone() {
            Stage::Planning(attempt) if attempt.run == task.run => {
                if let Outcome::Inspected(Inspection::Workspaces(found)) = &outcome {
                    summary.workspaces.retain(|(id, _)| *id != task.root.id);
                    summary.workspaces.push((task.root.id.clone(), found.clone()));
                    summary.may_affect_more = true;
                }
                entry.stage = match outcome {
                    Outcome::Planned(result) => Stage::Planned(SavedPlan { attempt, result }),
                    Outcome::Inspected(found) => Stage::Inspected(attempt, found),
                    Outcome::Failed(failure) => Stage::PlanFailed(attempt, failure),
                    Outcome::Applied(_) | Outcome::Lock(_) | Outcome::Hooked(_) => {
                        Stage::PlanFailed(attempt, confused(Step::Plan))
                    }
                };
                None
            }
            Stage::Applying(plan, apply) if apply.run == task.run => {
                let result = match outcome {
                    Outcome::Applied(output) => Ok(output),
                    Outcome::Failed(failure) => Err(failure),
                    Outcome::Planned(_)
                    | Outcome::Inspected(_)
                    | Outcome::Lock(_)
                    | Outcome::Hooked(_) => Err(confused(Step::Apply)),
                };
                // Even a failed apply may have changed outputs.
                summary.applies += 1;
                entry.sequence.last_apply = summary.applies;
                entry
                    .sequence
                    .published
                    .extend(plan.result.changes.iter().flat_map(|changes| changes.outputs.clone()));
                // A root that vanished under its apply may only have been renamed.
                summary.may_affect_more |= matches!(entry.origin, Origin::Removed | Origin::Hidden)
                    || entry.disturbs().next().is_some();
                let (order, run) = (apply.order.clone(), apply.run.clone());
                entry.guarding.spending.book(result.is_ok());
                let stage = if result.is_ok() { Stage::Applied } else { Stage::ApplyFailed };
                entry.stage = stage(plan.clone(), apply);
                let end = End::Ran { plan: Box::new(plan), run, result };
                Some(Notice { root: task.root.id.clone(), order, end })
            }
            _ => None,
        }
    }
}
