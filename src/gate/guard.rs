//! What each guard finds in a root's plan, and whether that has been waived.

use std::collections::{BTreeMap, BTreeSet};

use rust_decimal::Decimal;
use serde::{Deserialize, Serialize};

use super::budget::{Amounts, Spending};
use super::entry::{Entry, SavedPlan, Stage};
use super::ledger::Ledger;
use super::outcome::{PolicyMessage, PolicyReport};
use super::waiver::Waiver;
use crate::config::{Ceiling, Guard, GuardTest, Scope};
use crate::cost::{Estimate, Prices};
use crate::model::{StateKey, User};

pub const UNSEEN: &str = "the workflow wrote no plan to $PLANFILE that Mangrove can read";

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Guarding {
    /// One for each of the root's guards, while it has a plan with changes.
    pub checks: Vec<Check>,
    pub waivers: Vec<Waiver>,
    pub spending: Spending,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Check {
    pub guard: String,
    pub findings: BTreeSet<Finding>,
    /// The owners whose waivers cover all of those.
    pub waived_by: Vec<User>,
    pub blocks: bool,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Finding {
    /// The amount is for the ceiling's period.
    OverBudget(Ceiling, Decimal),
    OtherCurrency(String),
    /// A plan of part of a root does not show what the rest costs.
    NoTotal,
    Unpriced {
        address: String,
        reason: String,
    },
    Destroys(String),
    Replaces(String),
    Violation(PolicyMessage),
    /// The policy could not be run, for this reason.
    NotRun(String),
}

impl Ledger {
    /// Whether [`Self::judge`] needs to know what the repository's other roots cost.
    pub fn has_repository_budget(&self) -> bool {
        let guards = self.affected().flat_map(|entry| &entry.root.config.guards);
        let mut ceilings = guards.filter_map(Guard::budget).flat_map(|budget| &budget.ceilings);
        ceilings.any(|ceiling| ceiling.scope == Scope::Repository)
    }

    /// Asks every guard about every plan. `known` is what each state last cost a month.
    pub fn judge(&mut self, prices: &Prices, known: BTreeMap<StateKey, Amounts>) {
        let estimates: Vec<_> = self.entries.values().map(|entry| entry.estimate(prices)).collect();
        for (entry, estimate) in self.entries.values_mut().zip(&estimates) {
            entry.note_spending(estimate.as_ref());
        }
        let whole = self.outlook(known);
        for (entry, estimate) in self.entries.values_mut().zip(&estimates) {
            // What was applied stays on show as it was judged.
            if entry.is_being_applied()
                || matches!(entry.stage, Stage::Applied(..) | Stage::ApplyFailed(..))
            {
                continue;
            }
            let plan = entry.plan().filter(|plan| plan.result.changes.is_some());
            let check = |guard: &Guard| {
                let (plan, estimate): (_, &Estimate) = plan.zip(estimate.as_ref())?;
                let is_unseen = plan.result.changes.as_ref().is_some_and(|it| it.is_unseen);
                let findings = match &guard.test {
                    _ if is_unseen && !guard.is_policy() => [Finding::NotRun(UNSEEN.into())].into(),
                    GuardTest::Budget(budget) => entry.over(budget, estimate, &whole),
                    GuardTest::Destruction(protected) => {
                        destruction(plan, |it| protected.covers(it))
                    }
                    GuardTest::Policy(_) | GuardTest::Workflow => {
                        violations(plan.result.policies.get(&guard.name))
                    }
                };
                Some(entry.check(guard, findings))
            };
            entry.guarding.checks = entry.root.config.guards.iter().filter_map(check).collect();
        }
    }
}

impl Entry {
    /// The guards that keep its plan from being applied. One that was not asked does too.
    pub fn blocking_guards(&self) -> impl Iterator<Item = &Guard> {
        let has_changes = self.plan().is_some_and(|plan| plan.result.changes.is_some());
        let guards = self.root.config.guards.iter().filter(move |_| has_changes);
        guards.filter(|guard| self.check_of(guard).is_none_or(|check| check.blocks))
    }

    /// Whether only a waiver stands between its plan and an apply.
    pub fn is_blocked(&self) -> bool {
        matches!(self.stage, Stage::Planned(_)) && self.blocking_guards().next().is_some()
    }

    pub fn check_of(&self, guard: &Guard) -> Option<&Check> {
        self.guarding.checks.iter().find(|check| check.guard == guard.name)
    }
}

fn destruction(plan: &SavedPlan, is_protected: impl Fn(&str) -> bool) -> BTreeSet<Finding> {
    let Some(changes) = &plan.result.changes else { return BTreeSet::new() };
    // A masked key could be the one that a pattern names.
    let is_named = |address: &str| is_protected(address) || address.contains(crate::redact::MASK);
    let moved = changes.formerly.iter().filter(|(_, old)| is_named(old)).map(|(new, _)| new);
    let moved = BTreeSet::from_iter(moved);
    let is_protected = |address: &&String| is_named(address) || moved.contains(address);
    let destroyed = changes.destroyed.iter().filter(is_protected).cloned().map(Finding::Destroys);
    let replaced = changes.replaced.iter().filter(is_protected).cloned().map(Finding::Replaces);
    destroyed.chain(replaced).collect()
}

fn violations(report: Option<&PolicyReport>) -> BTreeSet<Finding> {
    match report {
        Some(PolicyReport::Ran { failures, .. }) => {
            failures.iter().cloned().map(Finding::Violation).collect()
        }
        Some(PolicyReport::NotRun(cause)) => [Finding::NotRun(cause.clone())].into(),
        None => {
            [Finding::NotRun("it was turned on after this plan was made; plan again".into())].into()
        }
    }
}
