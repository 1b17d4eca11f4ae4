use jiff::Timestamp;
use serde::{Deserialize, Serialize};

/// The global switch, while it is on. No apply starts anywhere, and plans go on.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Freeze {
    pub by: String,
    pub since: Timestamp,
    pub reason: Option<String>,
}
