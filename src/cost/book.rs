//! The prices in force, which a running server replaces as new ones arrive.

use std::collections::BTreeSet;
use std::sync::{Arc, PoisonError, RwLock};

use rust_decimal::Decimal;

use super::sheet::Product;
use super::{Inventory, Need, Prices, estimate};
use crate::config::CostConfig;

#[derive(Default)]
pub struct PriceBook(RwLock<Arc<Prices>>);

impl PriceBook {
    pub fn current(&self) -> Arc<Prices> {
        self.0.read().unwrap_or_else(PoisonError::into_inner).clone()
    }

    pub fn replace(&self, prices: Prices) {
        *self.0.write().unwrap_or_else(PoisonError::into_inner) = Arc::new(prices);
    }
}

impl From<Prices> for PriceBook {
    fn from(prices: Prices) -> Self {
        Self(Arc::new(prices).into())
    }
}

impl Prices {
    /// Whether there is a price for this cloud, service, SKU, region, unit and variant.
    pub fn has(&self, product: [&str; 6], currency: &str) -> bool {
        let [cloud, service, sku, region, unit, variant] = product;
        let product = Product { cloud, service, sku, region, unit, variant };
        self.amount(product, currency, Decimal::ONE).is_some()
    }

    /// The needs of the resources that these prices do not cover in the wanted currency. A sheet
    /// with one negotiated rate does not stand in for the rest of its service.
    pub fn unanswered(&self, inventory: &Inventory, config: &CostConfig) -> BTreeSet<Need> {
        let is_wanted = |code: &str| config.currency.as_ref().is_none_or(|it| it.as_str() == code);
        let priced = estimate(inventory, config, self).resources;
        let answered: BTreeSet<&str> = priced
            .iter()
            .filter(|it| is_wanted(&it.currency))
            .map(|it| it.address.as_str())
            .collect();
        let mut rest = inventory.clone();
        rest.lines.retain(|line| !answered.contains(line.address.as_str()));
        rest.needs(config)
    }
}
