//! How a root's cost is estimated.

use std::collections::BTreeMap;

use rust_decimal::Decimal;
use serde::{Deserialize, Serialize};

use crate::model::Currency;

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct CostConfig {
    pub engine: CostEngine,
    /// Preferred to a cloud's own, where there are prices in it.
    pub currency: Option<Currency>,
    pub usage: UsageConfig,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CostEngine {
    #[default]
    Builtin,
    Infracost,
}

/// Monthly quantities by name, for each resource type or address pattern.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct UsageConfig(pub BTreeMap<String, BTreeMap<String, Decimal>>);

impl UsageConfig {
    /// A project's entries replace the file's.
    pub(super) fn with(&self, own: Option<&Self>) -> Self {
        let own = own.into_iter().flat_map(|own| own.0.clone());
        Self(self.0.clone().into_iter().chain(own).collect())
    }
}
