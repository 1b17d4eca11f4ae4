//! Puts prices to an inventory.

use std::collections::{BTreeMap, BTreeSet};

use jiff::civil::Date;
use rust_decimal::Decimal;
use serde::{Deserialize, Serialize};

use super::inventory::{Bill, Demand, Fate, Line};
use super::item::{Item, Usage};
use super::rates::Rates;
use super::{Inventory, Prices, catalog};
use crate::config::{CostConfig, CostEngine, Meter, UsageConfig};

/// The `cloud` of a sheet's rows for types that the catalog lacks.
const CUSTOM: &str = "custom";

/// Monthly amounts, exact: round them only to show them.
#[derive(Debug, Clone, PartialEq, Default, Serialize, Deserialize)]
pub struct Estimate {
    /// The sums of `resources`, one for each currency.
    pub totals: Vec<Total>,
    /// Every resource with a whole price, changed or not.
    pub resources: Vec<ResourceCost>,
    /// Changed resources that may cost money and are in no total.
    pub unpriced: Vec<Unpriced>,
    /// The same, for resources of covered types that the plan leaves as they are.
    pub unpriced_unchanged: Vec<Unpriced>,
    /// Changed resources with a part that is billed by use and is in no total.
    pub usage_based: Vec<UsageBased>,
    /// Of the oldest price that was used.
    pub prices_date: Option<Date>,
    pub has_undated_prices: bool,
    pub engine: CostEngine,
    /// The engine gave no figures. The one entry of `unpriced` says why.
    pub has_failed: bool,
    /// Sentences for the reader.
    pub notes: BTreeSet<String>,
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
    /// If so, it can only lower the cost.
    pub is_deletion: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct UsageBased {
    pub address: String,
    /// What the repo file's `usage` could give.
    pub quantities: BTreeSet<Meter>,
}

impl Estimate {
    pub(super) fn failed(reason: String) -> Self {
        let all = Unpriced { address: "*".into(), reason, is_deletion: false };
        Self { unpriced: vec![all], has_failed: true, ..Self::default() }
    }
}

pub fn estimate(inventory: &Inventory, config: &CostConfig, prices: &Prices) -> Estimate {
    if let Some(quoted) = &inventory.quoted {
        return Estimate::clone(quoted);
    }
    let pricer = Pricer { config, prices };
    let mut estimate = Estimate::default();
    for line in &inventory.lines {
        match pricer.line(line) {
            Ok(priced) => estimate.add(line, priced, &config.usage),
            Err(reason) => estimate.add_unpriced(line, &reason),
        }
    }
    estimate.notes.extend(idle_usage(&inventory.lines, &config.usage));
    estimate.totalled()
}

impl Estimate {
    /// The figures of several roots as one.
    pub fn sum(all: impl IntoIterator<Item = Self>) -> Self {
        let mut sum = Self::default();
        for one in all {
            sum.resources.extend(one.resources);
            sum.unpriced.extend(one.unpriced);
            sum.unpriced_unchanged.extend(one.unpriced_unchanged);
            sum.usage_based.extend(one.usage_based);
            sum.note_dates(one.prices_date.map(Some));
            sum.has_undated_prices |= one.has_undated_prices;
        }
        sum.totalled()
    }

    fn add(&mut self, line: &Line, priced: Option<Priced>, usage: &UsageConfig) {
        if let Some(Priced { cost, dates }) = priced {
            self.resources.push(cost);
            self.note_dates(dates);
            let assumed = line.bills().into_iter().filter(|bill| bill.is_region_assumed);
            self.notes.extend(
                assumed
                    .flat_map(|bill| &bill.region)
                    .map(|region| format!("Where the plan shows no region, {region} is assumed.")),
            );
        }
        let (mut quantities, mut is_unlisted) = (BTreeSet::new(), false);
        for part in line.usage().filter(|_| line.fate != Fate::Kept) {
            match part {
                Usage::Metered(meter) if usage.quantity(&line.address, meter).is_some() => {}
                Usage::Metered(meter) => drop(quantities.insert(meter)),
                Usage::Unlisted => is_unlisted = true,
            }
        }
        if is_unlisted || !quantities.is_empty() {
            self.usage_based.push(UsageBased { address: line.address.clone(), quantities });
        }
    }

    pub(super) fn add_unpriced(&mut self, line: &Line, reason: &str) {
        match (line.fate, &line.demand) {
            (Fate::Kept, Demand::Uncovered) => {}
            (Fate::Kept, _) => self.unpriced_unchanged.push(line.unpriced(reason)),
            _ => self.unpriced.push(line.unpriced(reason)),
        }
    }

    fn note_dates(&mut self, dates: impl IntoIterator<Item = Option<Date>>) {
        for date in dates {
            self.has_undated_prices |= date.is_none();
            self.prices_date = self.prices_date.into_iter().chain(date).min();
        }
    }

    pub(super) fn totalled(self) -> Self {
        let mut sums = BTreeMap::<&str, (Decimal, Decimal)>::new();
        for cost in &self.resources {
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
        let totals = sums.into_iter().map(total).collect();
        Self { totals, ..self }
    }

    pub(super) fn addresses(&mut self) -> impl Iterator<Item = &mut String> {
        let unpriced = self.unpriced.iter_mut().chain(&mut self.unpriced_unchanged);
        (self.resources.iter_mut().map(|it| &mut it.address))
            .chain(unpriced.map(|it| &mut it.address))
            .chain(self.usage_based.iter_mut().map(|it| &mut it.address))
    }
}

struct Pricer<'a> {
    config: &'a CostConfig,
    prices: &'a Prices,
}

struct Priced {
    cost: ResourceCost,
    dates: BTreeSet<Option<Date>>,
}

impl Pricer<'_> {
    /// `None` when all of it depends on usage that is not given.
    fn line(&self, line: &Line) -> Result<Option<Priced>, String> {
        match &line.demand {
            Demand::Known { cloud, before, after } => self.bills(line, cloud, [before, after]),
            Demand::Unknown { reason } => Err(reason.clone()),
            Demand::Uncovered => (self.custom(line, "month"))
                .or_else(|_| self.custom(line, "hour"))
                .map_err(|_| "resources of this type are not priced".into()),
        }
    }

    fn custom(&self, line: &Line, unit: &str) -> Result<Option<Priced>, String> {
        let bill = |absent| {
            let item = (line.fate != absent).then(|| Item::new(&line.kind, "each", unit));
            Bill { items: item.into_iter().collect(), ..Bill::default() }
        };
        self.bills(line, CUSTOM, [&bill(Fate::Created), &bill(Fate::Deleted)])
    }

    /// In the first currency that has every row for both sides: the root's, the cloud's, or any.
    fn bills(&self, line: &Line, cloud: &str, bills: [&Bill; 2]) -> Result<Option<Priced>, String> {
        let [before, after] = bills.map(|bill| bill.measured(&line.address, &self.config.usage));
        if before.is_empty() && after.is_empty() {
            return Ok(None);
        }
        let (prices, wanted) = (self.prices, self.config.currency.as_ref());
        let cost_in = |currency: &str| -> Result<Priced, String> {
            let mut rates = Rates { prices, cloud, currency, wanted, dates: BTreeSet::new() };
            let cost = ResourceCost {
                address: line.address.clone(),
                currency: currency.into(),
                after: rates.sum(&after, bills[1].region.as_deref())?,
                before: rates.sum(&before, bills[0].region.as_deref())?,
            };
            Ok(Priced { cost, dates: rates.dates })
        };
        let own = catalog::cloud(cloud).map_or("USD", |cloud| cloud.currency);
        let preferred = wanted.and_then(|currency| cost_in(currency.as_str()).ok());
        (preferred.map_or_else(|| cost_in(own), Ok))
            .or_else(|reason| prices.currencies().find_map(|any| cost_in(any).ok()).ok_or(reason))
            .map(Some)
    }
}

/// A pattern that matches nothing here may be meant for another root, so it goes unremarked.
fn idle_usage(lines: &[Line], usage: &UsageConfig) -> Vec<String> {
    let idle = usage.entries().filter(|(pattern, meter)| {
        let mut matched = lines.iter().filter(|line| pattern.matches(&line.address)).peekable();
        let may_use =
            |line: &Line| line.has_meter(*meter) || matches!(line.demand, Demand::Unknown { .. });
        matched.peek().is_some() && !matched.any(may_use)
    });
    idle.map(|(pattern, meter)| {
        format!("`usage` gives `{meter}` for `{}`, which is not priced by that.", pattern.0)
    })
    .collect()
}
