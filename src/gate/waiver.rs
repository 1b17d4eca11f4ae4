//! An owner's word that a plan may be applied in spite of what a guard found.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::entry::{Entry, Order};
use super::guard::{Check, Finding};
use super::history::{Fingerprint, History};
use super::verdict::Lookup;
use crate::config::Guard;
use crate::model::User;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Waiver {
    guard: String,
    by: User,
    plan: Fingerprint,
    findings: BTreeSet<Finding>,
}

/// Who asks for a waiver, with what was looked up about them.
pub struct Petition<'a> {
    pub order: &'a Order,
    pub author: &'a User,
    /// Whether they are in each team.
    pub teams: &'a BTreeMap<String, Lookup<bool>>,
    pub history: &'a History,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Waiving {
    Done,
    /// It takes this many more owners.
    Counted(usize),
    Withdrawn,
    NotOwner,
    OwnChange,
    NotShown,
    LookupFailed(String),
}

impl Waiver {
    /// An amount that has only fallen is still covered, and so is a price that is still missing.
    fn covers(&self, finding: &Finding) -> bool {
        self.findings.contains(finding)
            || self.findings.iter().any(|waived| match (waived, finding) {
                (Finding::OverBudget(a, was), Finding::OverBudget(b, is)) => a == b && is <= was,
                (Finding::Unpriced { address: a, .. }, Finding::Unpriced { address: b, .. }) => {
                    a == b
                }
                _ => false,
            })
    }
}

impl Petition<'_> {
    fn refusal(&self, guard: &Guard) -> Option<Waiving> {
        let teams = || guard.owners.teams.iter().filter_map(|team| self.teams.get(team));
        if guard.owners.has_user(&self.order.by.login) || teams().any(|found| *found == Ok(true)) {
            return None;
        }
        let failure = teams().find_map(|found| found.clone().err());
        Some(failure.map_or(Waiving::NotOwner, Waiving::LookupFailed))
    }
}

impl Entry {
    pub(super) fn check(&self, guard: &Guard, findings: BTreeSet<Finding>) -> Check {
        let plan = self.fingerprint();
        // What a policy that did not run would have found in another plan, nobody has seen.
        let is_sticky =
            guard.is_sticky && !findings.iter().any(|it| matches!(it, Finding::NotRun(_)));
        let holds = |waiver: &&Waiver| {
            waiver.guard == guard.name
                && (is_sticky || plan.as_ref() == Some(&waiver.plan))
                && findings.iter().all(|finding| waiver.covers(finding))
        };
        let waivers = self.guarding.waivers.iter().filter(holds).filter(|_| !findings.is_empty());
        let waived_by: Vec<User> = waivers.map(|waiver| waiver.by.clone()).collect();
        let blocks = !findings.is_empty() && waived_by.len() < guard.quorum.get();
        Check { guard: guard.name.clone(), findings, waived_by, blocks }
    }

    /// `None` when the guard does not block. The next [`super::Ledger::judge`] takes the waiver in.
    pub fn waive(&mut self, guard: &Guard, petition: &Petition) -> Option<Waiving> {
        let Petition { order, author, history, .. } = petition;
        let findings = self.check_of(guard).filter(|check| check.blocks)?.findings.clone();
        let plan = self.fingerprint()?;
        if let Some(refusal) = petition.refusal(guard) {
            return Some(refusal);
        }
        if guard.bars_author && order.by.id == author.id {
            return Some(Waiving::OwnChange);
        }
        if history.plan_on_show(&self.root.id, order.moment) != Some(&plan) {
            return Some(Waiving::NotShown);
        }
        let waivers = &mut self.guarding.waivers;
        waivers.retain(|waiver| waiver.guard != guard.name || waiver.by.id != order.by.id);
        waivers.push(Waiver {
            guard: guard.name.clone(),
            by: order.by.clone(),
            plan,
            findings: findings.clone(),
        });
        Some(match guard.quorum.get().saturating_sub(self.check(guard, findings).waived_by.len()) {
            0 => Waiving::Done,
            more => Waiving::Counted(more),
        })
    }

    /// Takes back every waiver of a guard. `None` when there is none.
    pub fn withdraw_waivers(&mut self, guard: &Guard, petition: &Petition) -> Option<Waiving> {
        self.guarding.waivers.iter().find(|waiver| waiver.guard == guard.name)?;
        Some(petition.refusal(guard).unwrap_or_else(|| {
            self.guarding.waivers.retain(|waiver| waiver.guard != guard.name);
            Waiving::Withdrawn
        }))
    }
}
