//! Checks an installation, and mends its webhooks.
//!
//! `examine` and `mend` gather facts from a forge. `access`, `statuses` and `webhook` judge them,
//! and do no I/O.

mod access;
mod examine;
mod finding;
mod mend;
mod new_app;
mod statuses;
mod targets;
#[cfg(test)]
mod tests;
mod webhook;

pub use examine::Examiner;
pub use finding::{Finding, Report};
pub use mend::mend;
pub use new_app::create_app;
pub use targets::named;
