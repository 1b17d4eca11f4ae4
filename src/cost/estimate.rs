//! Puts prices to an inventory.

use std::collections::BTreeMap;

use rust_decimal::Decimal;
use serde::{Deserialize, Serialize};

use super::inventory::{Bill, Usage};
use super::item::{Factor, Item};
use super::sheet::{FACTOR, Product};
use super::{Inventory, Prices, catalog};

/// Monthly amounts, exact: round them only to show them.
#[derive(Debug, Clone, PartialEq, Default, Serialize, Deserialize)]
pub struct Estimate {
    /// The sums of `resources`, one for each currency.
    pub totals: Vec<Total>,
    /// Every resource with a whole price, changed or not.
    pub resources: Vec<ResourceCost>,
    /// Changed resources that may cost money and are in no total.
    pub unpriced: Vec<Unpriced>,
    /// The same, for resources that the plan leaves as they are.
    pub unpriced_unchanged: Vec<Unpriced>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Total {
    pub currency: String,
    pub before: Decimal,
    pub after: Decimal,
    pub delta: Decimal,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ResourceCost {
    pub address: String,
    pub currency: String,
    pub before: Decimal,
    pub after: Decimal,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Unpriced {
    pub address: String,
    /// Plain text, which may quote a value from the plan.
    pub reason: String,
}

pub fn estimate(inventory: &Inventory, prices: &Prices) -> Estimate {
    let (mut resources, mut unpriced, mut unpriced_unchanged) =
        (Vec::new(), Vec::new(), Vec::new());
    for line in &inventory.lines {
        match resource_cost(&line.address, &line.usage, prices) {
            Ok(cost) => resources.push(cost),
            Err(reason) if line.changed => {
                unpriced.push(Unpriced { address: line.address.clone(), reason });
            }
            Err(reason) => {
                unpriced_unchanged.push(Unpriced { address: line.address.clone(), reason })
            }
        }
    }
    Estimate { totals: totals(&resources), resources, unpriced, unpriced_unchanged }
}

/// In the first currency that has every row for both sides, starting with the cloud's own.
fn resource_cost(address: &str, usage: &Usage, prices: &Prices) -> Result<ResourceCost, String> {
    let (cloud, before, after) = match usage {
        Usage::Known { cloud, before, after } => (cloud, before, after),
        Usage::Unknown { reason } => return Err(reason.clone()),
    };
    let cost_in = |currency: &str| {
        let rates = Rates { prices, cloud, currency };
        let (before, after) = (rates.bill(before)?, rates.bill(after)?);
        Ok(ResourceCost { address: address.into(), currency: currency.into(), before, after })
    };
    let own = catalog::cloud(cloud).ok_or_else(|| format!("{cloud} is not priced"))?.currency;
    cost_in(own).or_else(|reason| prices.currencies().find_map(|c| cost_in(c).ok()).ok_or(reason))
}

/// One cloud's prices in one currency.
struct Rates<'a> {
    prices: &'a Prices,
    cloud: &'a str,
    currency: &'a str,
}

impl Rates<'_> {
    fn bill(&self, bill: &Bill) -> Result<Decimal, String> {
        bill.items.iter().try_fold(Decimal::ZERO, |sum, item| {
            Ok(sum.saturating_add(self.item(item, bill.region.as_deref())?).normalize())
        })
    }

    fn item(&self, item: &Item, region: Option<&str>) -> Result<Decimal, String> {
        let find = |service, sku, unit, variant, currency, quantity| {
            region.into_iter().chain(["global"]).find_map(|region| {
                let product = Product { cloud: self.cloud, service, sku, region, unit, variant };
                self.prices.amount(product, currency, quantity)
            })
        };
        let Item { service, sku, unit, variant, quantity, .. } = item;
        let amount =
            find(service, sku, unit, variant, self.currency, *quantity).ok_or_else(|| {
                region.map_or("the region is not known".into(), |at| {
                    format!("no price for {item} in {at}")
                })
            })?;
        let factor = |service, sku| find(service, sku, FACTOR, "", "", Decimal::ONE);
        let factor = match &item.factor {
            None => Decimal::ONE,
            Some(Factor::Discount { service, sku }) => factor(service, sku).unwrap_or(Decimal::ONE),
            Some(Factor::Share { service, sku }) => {
                factor(service, sku).ok_or_else(|| format!("no factor for {service} {sku}"))?
            }
        };
        Ok([item.periods(), item.times, factor].into_iter().fold(amount, Decimal::saturating_mul))
    }
}

fn totals(resources: &[ResourceCost]) -> Vec<Total> {
    let mut sums = BTreeMap::<&str, (Decimal, Decimal)>::new();
    for cost in resources {
        let (before, after) = sums.entry(&cost.currency).or_default();
        *before = before.saturating_add(cost.before);
        *after = after.saturating_add(cost.after);
    }
    let total = |(currency, (before, after)): (&str, (Decimal, Decimal))| Total {
        currency: currency.into(),
        before: before.normalize(),
        after: after.normalize(),
        delta: after.saturating_sub(before).normalize(),
    };
    sums.into_iter().map(total).collect()
}
