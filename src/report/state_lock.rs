//! Locks in a state's backend: one that is in a run's way, one that a run left, and clearing it.

use super::Reporter;
use super::disclosure::Disclosure;
use super::markdown::{code, link, paragraphs};
use crate::command::Target;
use crate::gate::{Failure, Ledger, LockFinding};
use crate::model::{RootId, RunId, StateLock};

impl Reporter {
    /// What a failed run has to say about its state's lock.
    pub(super) fn lock_advice(&self, root: &RootId, failure: &Failure) -> String {
        match &failure.lock {
            Some(LockFinding::Held(lock)) => self.locked(root, lock),
            Some(_) => "The state is not locked.".into(),
            None if failure.may_have_left_a_lock() => {
                "Its state may still be locked. If so, the next plan names the lock.".into()
            }
            None => String::new(),
        }
    }

    fn locked(&self, root: &RootId, lock: &StateLock) -> String {
        format!(
            "🔒 **The state is locked** with {}. If nothing is working on it any more, clear it with {}.",
            describe(lock),
            self.command(&format!("force-unlock {} {}", Target::of(root), lock.id))
        )
    }

    pub(super) fn unlocking(
        &self,
        root: &RootId,
        result: &Result<LockFinding, Box<Failure>>,
        ledger: &Ledger,
        run: &RunId,
    ) -> String {
        let (name, log) = (code(root), link("Full log", &self.run_url(run)));
        match result {
            Ok(LockFinding::Cleared(lock)) => paragraphs([
                format!("**Cleared the state lock** of {name}, with {}. {log}", describe(lock)),
                format!(
                    "**Next:** comment {}. What an interrupted apply created may be missing from \
                     the state, so read that plan with care.",
                    self.command_on("plan", root)
                ),
            ]),
            Ok(LockFinding::Free) => {
                format!("**Nothing to unlock:** the state of {name} is not locked. {log}")
            }
            Ok(LockFinding::Held(lock)) => paragraphs([
                format!("**Not unlocked:** the lock on {name} is not that one. {log}"),
                self.locked(root, lock),
            ]),
            Err(failure) => paragraphs([
                format!("**Not unlocked:** {name}, which failed in {}. {log}", failure.step),
                Disclosure::of(ledger, root, self.run_url(run)).failure(failure, 6_000),
            ]),
        }
    }
}

fn describe(lock: &StateLock) -> String {
    let detail = |words, value: &Option<String>| {
        value.as_ref().map(|value| format!(", {words} {}", code(value))).unwrap_or_default()
    };
    format!("id {}{}{}", code(&lock.id), detail("taken by", &lock.who), detail("at", &lock.created))
}
