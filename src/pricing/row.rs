//! Fetched prices, and the sheet that they make.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use jiff::civil::Date;
use rust_decimal::Decimal;
use serde::{Deserialize, Serialize};
use tracing::error;

use crate::cost::Prices;

pub const GLOBAL: &str = "global";

/// The fields are a sheet's columns.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Row {
    pub cloud: String,
    pub service: String,
    pub sku: String,
    pub region: String,
    pub unit: String,
    pub price: Decimal,
    pub currency: String,
    pub variant: String,
    pub tier_from: Decimal,
    /// When it was fetched.
    pub date: Date,
}

impl Row {
    pub(super) fn factor(service: &str, sku: &str, price: Decimal) -> Self {
        let (service, sku) = (service.into(), sku.into());
        Self {
            service,
            sku,
            region: GLOBAL.into(),
            unit: "factor".into(),
            price,
            ..Self::default()
        }
    }

    /// What the tiers of one price have in common. A sheet ignores letter case.
    fn product(&self) -> [String; 7] {
        let Self { cloud, service, sku, region, unit, variant, currency, .. } = self;
        [cloud, service, region, sku, unit, variant, currency].map(|word| word.to_lowercase())
    }

    fn is_well_formed(&self) -> bool {
        let is_code = self.currency.parse::<crate::model::Currency>().is_ok();
        (is_code || self.unit == "factor")
            && !self.sku.trim().is_empty()
            && !self.price.is_sign_negative()
            && !self.tier_from.is_sign_negative()
    }
}

fn by_product(rows: Vec<Row>) -> impl Iterator<Item = Vec<Row>> {
    let mut products = BTreeMap::<_, Vec<Row>>::new();
    for row in rows {
        products.entry(row.product()).or_default().push(row);
    }
    products.into_values()
}

/// Keeps the products that have one price for every quantity. Clouds list what is not on sale at
/// zero, so one that is free throughout goes too.
pub(super) fn beyond_doubt(rows: Vec<Row>) -> Vec<Row> {
    let sound = |mut tiers: Vec<Row>| {
        tiers.sort_by_key(|tier| (tier.tier_from, tier.price));
        tiers.dedup_by_key(|tier| (tier.tier_from, tier.price));
        let starts: BTreeSet<Decimal> = tiers.iter().map(|tier| tier.tier_from).collect();
        let is_sound = starts.len() == tiers.len()
            && starts.contains(&Decimal::ZERO)
            && tiers.iter().all(Row::is_well_formed)
            && tiers.iter().any(|tier| !tier.price.is_zero());
        is_sound.then_some(tiers)
    };
    by_product(rows).filter_map(sound).flatten().collect()
}

/// As CSV. Lists overlap in their global rows, and then the latest counts.
pub fn sheet(rows: Vec<Row>) -> Result<Vec<u8>> {
    let mut csv = csv::Writer::from_writer(Vec::new());
    for mut tiers in by_product(rows) {
        tiers.sort_by_key(|tier| (Reverse(tier.date), tier.tier_from));
        let latest = tiers.first().map(|tier| tier.date);
        tiers.retain(|tier| Some(tier.date) == latest);
        tiers.dedup_by_key(|tier| tier.tier_from);
        for tier in tiers {
            let (price, tier_from) = (tier.price.normalize(), tier.tier_from.normalize());
            csv.serialize(Row { price, tier_from, ..tier })?;
        }
    }
    Ok(csv.into_inner().map_err(csv::IntoInnerError::into_error)?)
}

/// Adds the rows of the products that `prices` lacks, so that a negotiated rate is never mixed with
/// the list's tiers or outranked by the list's region.
pub fn beneath(mut prices: Prices, mut rows: Vec<Row>) -> Prices {
    rows.retain(|Row { cloud, service, sku, region, unit, variant, currency, .. }| {
        let has = |region| prices.has([cloud, service, sku, region, unit, variant], currency);
        !has(region) && !has(GLOBAL)
    });
    if !rows.is_empty() {
        let added = sheet(rows).and_then(|csv| Ok(prices.add_sheet("fetched prices", &csv[..])?));
        added.unwrap_or_else(|error| error!("cannot use the fetched prices: {error:#}"));
    }
    prices
}
