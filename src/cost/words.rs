//! An estimate in plain words, the same for a comment and a terminal.

use std::collections::BTreeMap;

use rust_decimal::{Decimal, RoundingStrategy};

use super::{Estimate, Total};
use crate::config::CostEngine;

/// What one resource adds to the change, or why that is not known.
pub struct Row<'a> {
    pub address: &'a str,
    pub before: String,
    pub after: String,
    pub change: String,
    /// Plain text, which may quote a value from the plan.
    pub remark: String,
}

impl Estimate {
    pub fn moves(&self) -> bool {
        self.totals.iter().any(|total| !total.delta.is_zero())
    }

    /// What has no price is always said, and never passed off as no change.
    pub fn change(&self) -> String {
        let moved = self.totals.iter().filter(|total| !total.delta.is_zero());
        let deltas: Vec<_> = moved.map(|total| difference(total.delta, &total.currency)).collect();
        let deltas = deltas.join(" and ");
        let usage = if self.usage_based.is_empty() { "" } else { " plus usage" };
        let unpriced = match self.unpriced.len() {
            1 => "1 resource not priced".into(),
            number => format!("{number} resources not priced"),
        };
        match (deltas.is_empty(), self.unpriced.is_empty()) {
            _ if self.has_failed => "not estimated".into(),
            (true, true) if usage.is_empty() => "no change".into(),
            (true, true) => "depends on usage".into(),
            (true, false) => unpriced,
            (false, true) => format!("{deltas}{usage}"),
            (false, false) => format!("{deltas}{usage}, and {unpriced}"),
        }
    }

    /// Before and after, and the prices' date, in brackets after a space. Empty with no figures.
    pub fn basis(&self) -> String {
        if self.totals.is_empty() {
            return String::new();
        }
        let span = |Total { currency, before, after, delta }: &Total| match delta.is_zero() {
            true => format!("{} {currency} before and after", amount(*after)),
            false => format!("from {} to {} {currency}", amount(*before), amount(*after)),
        };
        let whose = if self.engine == CostEngine::Infracost { "Infracost's " } else { "" };
        let dating = match (self.prices_date, self.has_undated_prices) {
            (Some(date), false) => format!("{whose}prices of {date}"),
            (Some(date), true) => format!("prices of {date} and undated ones"),
            (None, _) => "undated prices".into(),
        };
        let parts: Vec<String> = self.totals.iter().map(span).chain([dating]).collect();
        format!(" ({})", parts.join("; "))
    }

    pub fn remarks(&self) -> Vec<String> {
        let failure = self.unpriced.iter().filter(|_| self.has_failed);
        let omitted = match self.unpriced_unchanged.len() {
            _ if self.totals.is_empty() => None,
            0 => None,
            1 => Some("The totals leave out 1 unchanged resource with no price.".into()),
            n => Some(format!("The totals leave out {n} unchanged resources with no price.")),
        };
        let failure = failure.map(|all| format!("{}.", all.reason));
        failure.chain(omitted).chain(self.notes.iter().cloned()).collect()
    }

    /// What is not priced comes first, so that a table that is cut short still has it.
    pub fn rows(&self) -> Vec<Row<'_>> {
        let unpriced = self.unpriced.iter().filter(|_| !self.has_failed);
        let mut rows: Vec<_> = unpriced
            .map(|it| Row::remark(&it.address, format!("not priced: {}", it.reason)))
            .collect();
        let mut by_use: BTreeMap<&str, String> = (self.usage_based.iter())
            .map(|it| {
                let names: Vec<_> = it.quantities.iter().map(|name| format!("`{name}`")).collect();
                let of = if names.is_empty() { "" } else { ": " };
                (it.address.as_str(), format!("usage left out{of}{}", names.join(", ")))
            })
            .collect();
        for cost in self.resources.iter().filter(|cost| cost.before != cost.after) {
            rows.push(Row {
                address: &cost.address,
                before: amount(cost.before),
                after: amount(cost.after),
                change: difference(cost.after.saturating_sub(cost.before), &cost.currency),
                remark: by_use.remove(cost.address.as_str()).unwrap_or_default(),
            });
        }
        rows.extend(by_use.into_iter().map(|(address, remark)| Row::remark(address, remark)));
        rows
    }
}

impl<'a> Row<'a> {
    fn remark(address: &'a str, remark: String) -> Self {
        let [before, after, change] = <[String; 3]>::default();
        Self { address, before, after, change, remark }
    }

    /// The change and the remark, for one cell.
    pub fn outcome(&self, escape: fn(&str) -> String) -> String {
        let gap = if self.change.is_empty() || self.remark.is_empty() { "" } else { "; " };
        format!("{}{gap}{}", self.change, escape(&self.remark))
    }
}

fn difference(value: Decimal, currency: &str) -> String {
    let sign = if value.is_sign_positive() { "+" } else { "-" };
    format!("{sign}{} {currency}", amount(value.abs()))
}

pub fn amount(value: Decimal) -> String {
    format!("{:.2}", value.round_dp_with_strategy(2, RoundingStrategy::MidpointAwayFromZero))
}
