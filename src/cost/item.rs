//! One line of a bill, without its price.

use std::fmt;

use rust_decimal::Decimal;
use serde::{Deserialize, Serialize};

use crate::config::Meter;

const HOURS_PER_MONTH: u32 = 730;

/// A quantity of something that a price sheet has a row for.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Item {
    pub service: String,
    pub sku: String,
    pub unit: String,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub variant: String,
    /// What graduated prices are applied to: gigabytes, say, and not gigabyte-hours.
    pub quantity: Decimal,
    /// Multiplies the amount. Negative for what another item includes but is not used.
    pub times: Decimal,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub factor: Option<Factor>,
    /// Set on what is billed by use.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub usage: Option<Usage>,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Usage {
    /// The item's quantity is for one of these.
    Metered(Meter),
    /// No sheet has a row for it, so it can only be named.
    Unlisted,
}

/// A row with the unit `factor` that multiplies an item's amount.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum Factor {
    /// The item is a share of another's price, and has none without the row.
    Share { service: String, sku: String },
    /// Without the row, the full price holds.
    Discount { service: String, sku: String },
}

impl Item {
    /// One `unit`, such as `hour` or `GB-month`.
    pub fn new(service: &str, sku: &str, unit: &str) -> Self {
        Self {
            service: service.into(),
            sku: sku.into(),
            unit: unit.into(),
            variant: String::new(),
            quantity: Decimal::ONE,
            times: Decimal::ONE,
            factor: None,
            usage: None,
        }
    }

    pub fn unlisted_usage() -> Self {
        Self { usage: Some(Usage::Unlisted), ..Self::new("", "", "") }
    }

    pub fn per(self, meter: Meter) -> Self {
        Self { usage: Some(Usage::Metered(meter)), ..self }
    }

    pub fn times(self, count: Decimal) -> Self {
        Self { times: self.times.saturating_mul(count), ..self }
    }

    pub fn quantity(self, quantity: Decimal) -> Self {
        Self { quantity, ..self }
    }

    /// Takes off what comes free.
    pub fn above(self, included: u32) -> Self {
        let quantity = self.quantity.saturating_sub(included.into()).max(Decimal::ZERO);
        Self { quantity, ..self }
    }

    pub fn variant(self, variant: &str) -> Self {
        Self { variant: variant.into(), ..self }
    }

    pub fn deducted(self) -> Self {
        Self { times: -self.times, ..self }
    }

    pub fn share(self, service: &str, sku: &str) -> Self {
        Self { factor: Some(Factor::Share { service: service.into(), sku: sku.into() }), ..self }
    }

    pub fn discount(self, service: &str, sku: &str) -> Self {
        Self { factor: Some(Factor::Discount { service: service.into(), sku: sku.into() }), ..self }
    }

    /// How many of the unit's periods make a month.
    pub fn periods(&self) -> Decimal {
        match self.unit.rsplit('-').next() {
            Some("hour") => HOURS_PER_MONTH.into(),
            Some("day") => Decimal::from(HOURS_PER_MONTH) / Decimal::from(24),
            _ => Decimal::ONE,
        }
    }
}

impl fmt::Display for Item {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.service, self.sku)?;
        if !self.variant.is_empty() {
            write!(f, " ({})", self.variant)?;
        }
        write!(f, " per {}", self.unit)
    }
}
