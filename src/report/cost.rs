use rust_decimal::{Decimal, RoundingStrategy};

use super::Reporter;
use super::disclosure::Disclosure;
use super::markdown::{cell, code, count, folded, paragraphs, prose};
use crate::cost::{Estimate, Total, estimate};
use crate::gate::SavedPlan;

const TABLE_ROOM: usize = 6_000;

impl Reporter {
    pub(super) fn estimate(&self, plan: &SavedPlan) -> Estimate {
        estimate(&plan.result.inventory, &self.prices.current())
    }

    pub(super) fn cost_section(&self, plan: &SavedPlan, shown: &Disclosure) -> String {
        let estimate = self.estimate(plan);
        let moved = estimate.totals.iter().filter(|total| !total.delta.is_zero());
        let spans: Vec<String> = moved
            .filter(|total| !total.before.is_zero())
            .map(|total| {
                format!(
                    "from {} to {} {}",
                    amount(total.before),
                    amount(total.after),
                    total.currency
                )
            })
            .collect();
        let span =
            if spans.is_empty() { String::new() } else { format!(" ({})", spans.join("; ")) };
        let hint = if self.prices.current().is_empty() && !estimate.unpriced.is_empty() {
            " (the server has no `--price-sheet`)"
        } else {
            ""
        };
        let headline = format!("**Monthly cost: {}**{span}{hint}", change(&estimate));
        // Why something has no price is said with its size and its region.
        if shown.shows_values() { paragraphs([headline, breakdown(&estimate)]) } else { headline }
    }
}

/// What has no price is always said, and never passed off as no change.
pub(super) fn change(estimate: &Estimate) -> String {
    let moved = estimate.totals.iter().filter(|total| !total.delta.is_zero());
    let signed = |total: &Total| difference(total.delta, &total.currency);
    let deltas = moved.map(signed).collect::<Vec<_>>().join(" and ");
    let unpriced = count(estimate.unpriced.len(), "resource");
    match (deltas.is_empty(), estimate.unpriced.is_empty()) {
        (true, true) => "no change".into(),
        (true, false) => format!("{unpriced} not priced"),
        (false, true) => deltas,
        (false, false) => format!("{deltas}, and {unpriced} not priced"),
    }
}

fn breakdown(estimate: &Estimate) -> String {
    let unpriced = estimate.unpriced.iter().map(|item| {
        [
            code(&item.address),
            String::new(),
            String::new(),
            format!("not priced: {}", prose(&item.reason)),
        ]
    });
    let priced = estimate.resources.iter().filter(|cost| cost.before != cost.after).map(|cost| {
        let change = difference(cost.after.saturating_sub(cost.before), &cost.currency);
        [code(&cost.address), amount(cost.before), amount(cost.after), change]
    });
    let mut rows = unpriced
        .chain(priced)
        .map(|cells| format!("\n| {} |", cells.map(|text| cell(&text)).join(" | ")));
    if estimate.unpriced.is_empty()
        && estimate.resources.iter().all(|cost| cost.before == cost.after)
    {
        return String::new();
    }
    let mut table = "| Resource | Before | After | Change |\n|---|--:|--:|--:|".to_owned();
    while let Some(row) = rows.next() {
        if table.len() + row.len() > TABLE_ROOM {
            table.push_str(&format!("\n| and {} more | | | |", rows.count() + 1));
            break;
        }
        table.push_str(&row);
    }
    folded("Cost by resource", &table)
}

fn difference(value: Decimal, currency: &str) -> String {
    let sign = if value.is_sign_positive() { "+" } else { "-" };
    format!("{sign}{} {currency}", amount(value.abs()))
}

fn amount(value: Decimal) -> String {
    format!("{:.2}", value.round_dp_with_strategy(2, RoundingStrategy::MidpointAwayFromZero))
}
