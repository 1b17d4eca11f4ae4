//! Reads the JSON of `infracost diff` as an estimate.

use std::collections::{BTreeMap, BTreeSet};

use jiff::civil::Date;
use rust_decimal::Decimal;
use serde::Deserialize;
use serde::de::IgnoredAny;

use super::estimate::{ResourceCost, UsageBased};
use super::inventory::Fate;
use super::{Estimate, Inventory};
use crate::config::CostEngine;
use crate::model::Currency;

#[derive(Deserialize)]
struct Output {
    currency: Currency,
    projects: [Project; 1],
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Project {
    metadata: Option<Metadata>,
    past_breakdown: Option<Breakdown>,
    breakdown: Breakdown,
    summary: Option<Summary>,
}

#[derive(Deserialize)]
struct Metadata {
    errors: Option<Vec<IgnoredAny>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Summary {
    /// By type, those that Infracost knows to be free.
    no_price_resource_counts: Option<BTreeMap<String, IgnoredAny>>,
}

#[derive(Deserialize)]
struct Breakdown {
    resources: Option<Vec<Resource>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Resource {
    name: String,
    monthly_cost: Option<Decimal>,
    cost_components: Option<Vec<Component>>,
    subresources: Option<Vec<Resource>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Component {
    monthly_cost: Option<Decimal>,
    #[serde(default)]
    price_not_found: bool,
}

impl Inventory {
    /// Takes Infracost's figures in place of our own, or the reason that it gave none.
    pub fn quoted_by_infracost(self, json: Result<Vec<u8>, String>, today: Date) -> Self {
        let estimate = json.and_then(|json| self.read(&json, today));
        let estimate = estimate.unwrap_or_else(Estimate::failed);
        let estimate = Estimate { engine: CostEngine::Infracost, ..estimate };
        Self { lines: Vec::new(), quoted: Some(estimate.into()) }
    }

    fn read(&self, json: &[u8], today: Date) -> Result<Estimate, String> {
        let Output { currency, projects: [project] } = serde_json::from_slice(json)
            .map_err(|_| "Infracost's output is not the JSON of its version 0.10")?;
        // It then still exits with 0, and reports a cost of nothing.
        if project.metadata.and_then(|it| it.errors).is_some_and(|errors| !errors.is_empty()) {
            return Err("Infracost could not read the plan".into());
        }
        let mut sides = BTreeMap::<String, [Option<Resource>; 2]>::new();
        for (side, all) in [project.past_breakdown, Some(project.breakdown)].into_iter().enumerate()
        {
            for resource in all.and_then(|all| all.resources).into_iter().flatten() {
                let both = sides.entry(resource.name.clone()).or_default();
                both[side] = Some(resource);
            }
        }
        let any = |both: &[Option<Resource>; 2], test: fn(&Component) -> bool| {
            both.iter().flatten().any(|resource| resource.any(test))
        };
        sides.retain(|_, both| !any(both, |part| part.price_not_found));

        let mut estimate = Estimate { prices_date: Some(today), ..Estimate::default() };
        let free = project.summary.and_then(|it| it.no_price_resource_counts).unwrap_or_default();
        for line in self.lines.iter().filter(|line| !free.contains_key(&line.kind)) {
            let Some(both) = sides.get(&line.address) else {
                estimate.add_unpriced(line, "Infracost has no price for it");
                continue;
            };
            if line.fate != Fate::Kept && any(both, |part| part.monthly_cost.is_none()) {
                let address = line.address.clone();
                estimate.usage_based.push(UsageBased { address, quantities: BTreeSet::new() });
            }
        }
        for (address, both) in sides {
            let costs = both.map(|side| side.and_then(|resource| resource.monthly_cost));
            if costs != [None, None] {
                let [before, after] = costs.map(Option::unwrap_or_default);
                let currency = currency.to_string();
                estimate.resources.push(ResourceCost { address, currency, before, after });
            }
        }
        Ok(estimate.totalled())
    }
}

impl Resource {
    fn any(&self, test: fn(&Component) -> bool) -> bool {
        self.cost_components.iter().flatten().any(test)
            || self.subresources.iter().flatten().any(|part| part.any(test))
    }
}
