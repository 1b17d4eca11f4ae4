//! What a root's plan costs.

use super::Entry;
use crate::cost::{Estimate, Prices, estimate};

impl Entry {
    pub fn estimate(&self, prices: &Prices) -> Option<Estimate> {
        Some(estimate(&self.plan()?.result.inventory, &self.root.config.cost, prices))
    }
}
