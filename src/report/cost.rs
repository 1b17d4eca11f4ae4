use super::Reporter;
use super::disclosure::Disclosure;
use super::markdown::{bullets, cell, code, count, folded, paragraphs, prose};
use crate::cost::Estimate;
use crate::gate::{Entry, Ledger};

const TABLE_ROOM: usize = 6_000;
const REMARKS_ROOM: usize = 1_000;

impl Reporter {
    pub(super) fn estimate(&self, entry: &Entry) -> Option<Estimate> {
        entry.estimate(&self.prices.current())
    }

    pub(super) fn cost_section(&self, entry: &Entry, shown: &Disclosure) -> String {
        let Some(estimate) = self.estimate(entry) else { return String::new() };
        let headline = format!("**Monthly cost: {}**{}", estimate.change(), estimate.basis());
        let remarks = bullets(estimate.remarks().iter().map(|text| prose(text)), REMARKS_ROOM);
        // Why something has no price is said with its size and its region.
        let table = if shown.shows_values() { breakdown(&estimate) } else { String::new() };
        paragraphs([headline, remarks, table])
    }

    /// Empty unless some root's cost moves.
    pub(super) fn total_cost(&self, ledger: &Ledger) -> String {
        let mut estimates: Vec<_> = ledger.roots().filter_map(|it| self.estimate(it)).collect();
        estimates.retain(|estimate| !estimate.has_failed);
        if !estimates.iter().any(Estimate::moves) {
            return String::new();
        }
        let missing = match ledger.roots().count() - estimates.len() {
            0 => String::new(),
            number => format!(", without {} not estimated", count(number, "root")),
        };
        let sum = Estimate::sum(estimates);
        format!("**Total monthly cost: {}**{}{missing}", sum.change(), sum.basis())
    }
}

fn breakdown(estimate: &Estimate) -> String {
    let rows = estimate.rows();
    if rows.is_empty() {
        return String::new();
    }
    let mut rows = rows.iter().map(|row| {
        let cells = [code(row.address), row.before.clone(), row.after.clone(), row.outcome(prose)];
        format!("\n| {} |", cells.map(|text| cell(&text)).join(" | "))
    });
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
