//! How an `import` or a `state rm` ended.

use super::Reporter;
use super::disclosure::Disclosure;
use super::markdown::{code, folded, link, list, paragraphs};
use super::result::{OUTPUT_ROOM, extent};
use crate::gate::{Excerpt, Failure, Ledger, Notice};
use crate::model::{RunId, StateChange, StateEdit};

impl Reporter {
    pub(super) fn edited(
        &self,
        ledger: &Ledger,
        Notice { root, order, .. }: &Notice,
        run: &RunId,
        edit: &StateEdit,
        result: &Result<Excerpt, Box<Failure>>,
    ) -> String {
        let (name, log) = (code(root), self.run_url(run));
        let byline = format!("Asked for by {}. {}", code(&order.by.login), link("Full log", &log));
        let shown = Disclosure::of(ledger, root, log);
        let output = match result {
            Ok(output) => output,
            Err(failure) => {
                let end = if failure.may_have_left_a_lock() { "was interrupted" } else { "failed" };
                return paragraphs([
                    format!("**The `{}` on {name} {end}.** {}", edit.verb(), extent(failure)),
                    byline,
                    shown.failure(failure, 6_000),
                    self.lock_advice(root, failure),
                    shown.output(&failure.output, OUTPUT_ROOM),
                    "**Next:** read the root's new plan before you ask again.".into(),
                ]);
            }
        };
        // An engine succeeds if any one address fits, so only its output says what went.
        let done = match &edit.change {
            StateChange::Import { address, .. } => {
                format!("**Imported** {} into {name}.", code(address))
            }
            StateChange::Remove(_) if edit.is_dry_run() => {
                format!("**Dry run:** the output says what would leave the state of {name}.")
            }
            StateChange::Remove(addresses) => format!(
                "**Removed** from the state of {name} what it had of {}. Nothing was destroyed.",
                list(addresses.iter().map(code), 30)
            ),
        };
        paragraphs([
            done,
            byline,
            folded("Output", &shown.output(output, OUTPUT_ROOM)),
            "**Next:** its plan is void. Read the new one.".into(),
        ])
    }
}
