//! How hooks went, and what waits for them.

use super::Reporter;
use super::markdown::{code, link};
use crate::gate::{HookFailure, Ledger, Problem};
use crate::model::{Status, StatusState};

impl Reporter {
    pub(super) fn hook_statuses(&self, ledger: &Ledger) -> impl Iterator<Item = Status> {
        ledger.summary.hooks.reports.iter().map(|(run, time, report)| {
            let (state, description) = match (report.has_succeeded, &report.description[..]) {
                (true, "") => (StatusState::Success, "Succeeded"),
                (true, own) => (StatusState::Success, own),
                (false, _) => (StatusState::Failure, "Failed"),
            };
            let name = format!("{time}_workflow_hook: {}", report.label.escape_debug());
            Status {
                name: format!("{}/{name}", self.status_prefix),
                state,
                description: description.into(),
                url: Some(self.run_url(run)),
            }
        })
    }

    pub(super) fn hook_failure(&self, HookFailure { run, label }: &HookFailure) -> String {
        let what = match label {
            Some(label) => format!("The pre-workflow hook {} failed", code(label)),
            None => "The pre-workflow hooks could not be run to their end".into(),
        };
        format!("{what}. {}", link("Their log", &self.run_url(run)))
    }
}

/// For the few moments that hooks take, the comments stay as they are. A fork's have to ask for trust.
pub(super) fn is_awaited(ledger: &Ledger) -> bool {
    matches!(ledger.summary.sight, Err(Problem::Preparing(_)))
        && ledger.is_open()
        && !ledger.is_untrusted_fork()
}
