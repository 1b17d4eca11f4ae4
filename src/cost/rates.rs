//! What one resource's items come to.

use std::collections::BTreeSet;

use jiff::civil::Date;
use rust_decimal::Decimal;

use super::item::{Factor, Item};
use super::sheet::{FACTOR, Product};
use super::{Need, Prices};
use crate::model::Currency;

/// More than any price has. A month's days have no end of them.
const DECIMALS: u32 = 12;

/// One cloud's prices in one currency.
pub struct Rates<'a> {
    pub prices: &'a Prices,
    pub cloud: &'a str,
    pub currency: &'a str,
    /// The currency that prices were asked for in.
    pub wanted: Option<&'a Currency>,
    /// Of the rows used so far.
    pub dates: BTreeSet<Option<Date>>,
}

impl Rates<'_> {
    pub fn sum(&mut self, items: &[Item], region: Option<&str>) -> Result<Decimal, String> {
        let mut sum = Decimal::ZERO;
        for item in items {
            sum = sum.saturating_add(self.item(item, region)?);
        }
        Ok(sum.round_dp(DECIMALS).normalize())
    }

    fn item(&mut self, item: &Item, region: Option<&str>) -> Result<Decimal, String> {
        let amount = self.find(item, region).ok_or_else(|| self.why_missing(item, region))?;
        let factor = match &item.factor {
            None => Decimal::ONE,
            Some(Factor::Discount { service, sku }) => {
                self.find(&Item::new(service, sku, FACTOR), region).unwrap_or(Decimal::ONE)
            }
            Some(Factor::Share { service, sku }) => {
                let share = Item::new(service, sku, FACTOR);
                self.find(&share, region).ok_or_else(|| self.why_missing(&share, region))?
            }
        };
        Ok([item.periods(), item.times, factor].into_iter().fold(amount, Decimal::saturating_mul))
    }

    fn find(&mut self, item: &Item, region: Option<&str>) -> Option<Decimal> {
        let Item { service, sku, unit, variant, quantity, .. } = item;
        let currency = if unit == FACTOR { "" } else { self.currency };
        let (amount, date) = region.into_iter().chain(["global"]).find_map(|region| {
            let product = Product { cloud: self.cloud, service, sku, region, unit, variant };
            self.prices.amount(product, currency, *quantity)
        })?;
        self.dates.insert(date);
        Some(amount)
    }

    fn why_missing(&self, item: &Item, region: Option<&str>) -> String {
        let need = Need {
            cloud: self.cloud.into(),
            service: item.service.clone(),
            region: region.map(Into::into),
            currency: self.wanted.cloned(),
        };
        match (self.prices.excuses.get(&need), region) {
            (Some(excuse), _) => excuse.clone(),
            (None, Some(region)) => format!("no price for {item} in {region}"),
            (None, None) => "the region is not known".into(),
        }
    }
}
