//! What a root and its repository cost, and which ceilings that breaks.

use std::collections::{BTreeMap, BTreeSet};

use rust_decimal::Decimal;
use serde::{Deserialize, Serialize};

use super::entry::{Entry, Origin, Stage};
use super::guard::Finding;
use super::ledger::Ledger;
use crate::config::{Budget, Measure, Scope};
use crate::cost::{Estimate, Total};
use crate::model::StateKey;

/// A month's cost, by currency.
pub type Amounts = BTreeMap<String, Decimal>;

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Spending {
    /// What the root costs as it stands, by its last whole plan.
    pub running: Option<Amounts>,
    /// What this subject's earlier applies added, so that an increase cannot come in slices.
    earlier: Amounts,
    /// The same, once the present plan is applied.
    increase: Amounts,
    total: Option<Amounts>,
}

/// What would come of applying every plan of a subject.
#[derive(Default)]
pub(super) struct Outlook {
    increase: Amounts,
    total: Amounts,
}

fn add(sum: &mut Amounts, more: &Amounts) {
    for (currency, amount) in more {
        let sum = sum.entry(currency.clone()).or_default();
        *sum = sum.saturating_add(*amount);
    }
}

impl Ledger {
    pub(super) fn outlook(&self, mut totals: BTreeMap<StateKey, Amounts>) -> Outlook {
        let mut outlook = Outlook::default();
        for entry in self.entries.values().filter(|entry| entry.origin != Origin::Left) {
            let spending = &entry.guarding.spending;
            add(&mut outlook.increase, &spending.increase);
            totals.extend(spending.total.clone().map(|total| (entry.root.state.clone(), total)));
        }
        totals.values().for_each(|total| add(&mut outlook.total, total));
        outlook
    }
}

impl Entry {
    pub(super) fn note_spending(&mut self, estimate: Option<&Estimate>) {
        let side = |amount: fn(&Total) -> Decimal| -> Option<Amounts> {
            Some(estimate?.totals.iter().map(|it| (it.currency.clone(), amount(it))).collect())
        };
        let is_whole = self.plan().is_some_and(|plan| plan.attempt.args.is_empty());
        let is_applied = matches!(self.stage, Stage::Applied(..));
        let spending = &mut self.guarding.spending;
        spending.increase = spending.earlier.clone();
        add(
            &mut spending.increase,
            &side(|it| it.delta).filter(|_| !is_applied).unwrap_or_default(),
        );
        spending.total = side(|it| it.after).filter(|_| is_whole);
        if is_whole {
            spending.running = if is_applied { side(|it| it.after) } else { side(|it| it.before) };
        }
    }

    /// To be called once, when an apply has succeeded.
    pub(super) fn book_spending(&mut self) {
        let spending = &mut self.guarding.spending;
        spending.earlier = spending.increase.clone();
    }

    pub(super) fn over(
        &self,
        budget: &Budget,
        estimate: &Estimate,
        whole: &Outlook,
    ) -> BTreeSet<Finding> {
        let (own, currency) = (&self.guarding.spending, budget.currency.as_str());
        // Getting back under a ceiling must not take a waiver.
        let only_saves = estimate.totals.iter().all(|total| total.delta <= Decimal::ZERO)
            && estimate.totals.iter().any(|total| total.delta < Decimal::ZERO);
        let mut findings = BTreeSet::new();
        let mut unpriced = Vec::from_iter(estimate.unpriced.iter().filter(|it| !it.is_deletion));
        for ceiling in budget.ceilings.iter().filter(|_| !only_saves) {
            let amounts = match (ceiling.scope, ceiling.measure, &own.total) {
                (Scope::Root, Measure::Increase, _) => &own.increase,
                (Scope::Repository, Measure::Increase, _) => &whole.increase,
                (Scope::Root, Measure::Total, Some(total)) => total,
                (Scope::Repository, Measure::Total, Some(_)) => &whole.total,
                (_, Measure::Total, None) => {
                    findings.insert(Finding::NoTotal);
                    continue;
                }
            };
            unpriced.extend(
                estimate.unpriced_unchanged.iter().filter(|_| ceiling.measure == Measure::Total),
            );
            for (unit, monthly) in amounts.iter().filter(|(_, amount)| **amount > Decimal::ZERO) {
                let amount = monthly.saturating_mul(ceiling.period.months());
                if unit != currency {
                    findings.insert(Finding::OtherCurrency(unit.clone()));
                } else if amount > ceiling.amount {
                    findings.insert(Finding::OverBudget(*ceiling, amount));
                }
            }
        }
        unpriced.retain(|it| {
            !budget.ignore_unpriced.iter().any(|pattern| pattern.matches(&it.address))
        });
        findings.extend(unpriced.into_iter().map(|it| Finding::Unpriced {
            address: it.address.clone(),
            reason: it.reason.clone(),
        }));
        findings
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config::{AddressPattern, Ceiling, Period};
    use crate::cost::Unpriced;
    use crate::gate::testing::{planned, planning, root_id, state};

    fn estimate(currency: &str, before: i64, after: i64) -> Estimate {
        let (before, after) = (Decimal::from(before), Decimal::from(after));
        let total = Total { currency: currency.into(), before, after, delta: after - before };
        Estimate { totals: vec![total], ..Estimate::default() }
    }

    /// What a ceiling of 100 USD finds in `own`. A second root of the MR goes from 10 to 40, and one
    /// outside it costs 20.
    fn find(scope: Scope, measure: Measure, period: Period, own: &Estimate) -> String {
        let (mut ledger, tasks) = planning(["a", "b"].map(root_id));
        for (task, estimate) in tasks.iter().zip([own, &estimate("USD", 10, 40)]) {
            ledger.finish(task, planned(Vec::new(), ""));
            ledger.entries.get_mut(&task.root.id).unwrap().note_spending(Some(estimate));
        }
        let stale = [tasks[1].root.state.clone(), state("outside")];
        let whole = ledger.outlook(stale.map(|it| (it, [("USD".into(), 20.into())].into())).into());
        let budget = Budget {
            currency: "USD".parse().unwrap(),
            ceilings: vec![Ceiling { scope, measure, period, amount: 100.into() }],
            ignore_unpriced: vec![AddressPattern("free".into())],
        };
        let findings = ledger.entries[&root_id("a")].over(&budget, own, &whole);
        let word = |finding: Finding| match finding {
            Finding::OverBudget(_, amount) => amount.to_string(),
            Finding::Unpriced { address, .. } | Finding::OtherCurrency(address) => address,
            other => format!("{other:?}"),
        };
        findings.into_iter().map(word).collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn each_ceiling_is_held_against_its_own_amount() {
        use {Measure::*, Period::*, Scope::*};
        for (scope, measure, period, own, expected) in [
            (Root, Increase, Month, estimate("USD", 500, 600), ""),
            (Root, Increase, Month, estimate("USD", 500, 601), "101"),
            (Root, Increase, Year, estimate("USD", 0, 9), "108"),
            (Root, Total, Month, estimate("USD", 100, 101), "101"),
            (Root, Total, Month, estimate("USD", 500, 400), ""),
            (Repository, Increase, Month, estimate("USD", 0, 71), "101"),
            (Repository, Total, Month, estimate("USD", 0, 40), ""),
            (Repository, Total, Month, estimate("USD", 0, 41), "101"),
            (Root, Increase, Month, estimate("EUR", 0, 1), "EUR"),
        ] {
            assert_eq!(
                find(scope, measure, period, &own),
                expected,
                "{scope:?} {measure:?} {own:?}"
            );
        }
    }

    #[test]
    fn what_has_no_price_does_not_pass_unless_it_cannot_add_to_the_amount() {
        let unpriced = |address: &str, is_deletion| Unpriced {
            address: address.into(),
            reason: String::new(),
            is_deletion,
        };
        let own = Estimate {
            unpriced: vec![
                unpriced("new.a", false),
                unpriced("gone.a", true),
                unpriced("free.a", false),
            ],
            unpriced_unchanged: vec![unpriced("old.a", false)],
            ..Estimate::default()
        };
        assert_eq!(find(Scope::Root, Measure::Increase, Period::Month, &own), "new.a");
        assert_eq!(find(Scope::Root, Measure::Total, Period::Month, &own), "new.a old.a");
    }
}
