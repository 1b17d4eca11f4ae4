//! Which price lists a plan calls for.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::Inventory;
use super::inventory::{Bill, Demand};
use super::item::{Factor, Item, Usage};
use crate::config::CostConfig;
use crate::model::Currency;

/// One service's rows for a region and for `global`, in the words of a price sheet.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Need {
    pub cloud: String,
    pub service: String,
    pub region: Option<String>,
    /// `None` is the cloud's own.
    pub currency: Option<Currency>,
}

impl Inventory {
    pub fn needs(&self, config: &CostConfig) -> BTreeSet<Need> {
        self.needs_of(config.currency.as_ref(), |bill, address| {
            bill.measured(address, &config.usage)
        })
    }

    /// Also those that some `usage` could call for.
    pub fn possible_needs(&self, currency: Option<&Currency>) -> BTreeSet<Need> {
        let is_listed = |item: &&Item| item.usage != Some(Usage::Unlisted);
        self.needs_of(currency, |bill, _| bill.items.iter().filter(is_listed).cloned().collect())
    }

    fn needs_of(
        &self,
        currency: Option<&Currency>,
        items: impl Fn(&Bill, &str) -> Vec<Item>,
    ) -> BTreeSet<Need> {
        let mut needs = BTreeSet::new();
        for line in &self.lines {
            let Demand::Known { cloud, before, after } = &line.demand else { continue };
            for (bill, item) in [before, after].into_iter().flat_map(|bill| {
                items(bill, &line.address).into_iter().map(move |item| (bill, item))
            }) {
                let factor = item.factor.iter().map(|factor| match factor {
                    Factor::Share { service, .. } | Factor::Discount { service, .. } => service,
                });
                needs.extend(factor.chain([&item.service]).map(|service| Need {
                    cloud: cloud.clone(),
                    service: service.clone(),
                    region: bill.region.clone(),
                    currency: currency.cloned(),
                }));
            }
        }
        needs
    }
}
