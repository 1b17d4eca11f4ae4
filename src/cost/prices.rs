//! The rows of all price sheets, held for lookup.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::io::Read;

use jiff::civil::Date;
use rust_decimal::Decimal;

use super::Need;
use super::sheet::{self, Product, SheetError};

/// Each distinct word is stored once and rows hold numbers, at under 70 bytes a row.
#[derive(Debug, Clone, Default)]
pub struct Prices {
    words: HashMap<Box<str>, Word>,
    /// Sorted by key, then by `from`.
    tiers: Vec<Tier>,
    currencies: BTreeSet<String>,
    /// Why a list is not here, in words for the reader of an estimate: "prices are being fetched".
    pub excuses: BTreeMap<Need, String>,
}

type Word = u32;
type Key = [Word; 7];

/// The price of each unit from the quantity `from` up to the next tier.
#[derive(Debug, Clone)]
struct Tier {
    key: Key,
    from: Decimal,
    price: Decimal,
    date: Option<Date>,
}

impl Tier {
    fn identity(&self) -> (Key, Decimal) {
        (self.key, self.from)
    }
}

impl Prices {
    /// A product loses all its tiers from earlier sheets. A sheet with an error adds nothing.
    pub fn add_sheet(&mut self, name: &str, reader: impl Read) -> Result<(), SheetError> {
        let mut rows = Vec::new();
        let mut currencies = BTreeSet::new();
        sheet::read(name, reader, |row| {
            let key = key_words(row.product, row.currency).map(|word| self.intern(word));
            let tier = Tier { key, from: row.tier_from, price: row.price, date: row.date };
            rows.push((row.line, tier));
            currencies.extend((!row.currency.is_empty()).then(|| row.currency.to_uppercase()));
        })?;

        rows.sort_by_key(|(_, tier)| tier.identity());
        for [(first, a), (line, b)] in rows.array_windows() {
            if a.identity() == b.identity() && a.price != b.price {
                let cause = format!("line {first} gives the same thing another price; remove one");
                return Err(SheetError { file: name.into(), line: *line, cause });
            }
        }

        self.tiers.retain(|old| rows.binary_search_by_key(&old.key, |(_, new)| new.key).is_err());
        self.tiers.extend(rows.into_iter().map(|(_, tier)| tier));
        self.tiers.sort_by_key(Tier::identity);
        self.tiers.dedup_by_key(|tier| tier.identity());
        self.tiers.shrink_to_fit();
        self.currencies.extend(currencies);
        Ok(())
    }

    pub(super) fn currencies(&self) -> impl Iterator<Item = &str> {
        self.currencies.iter().map(String::as_str)
    }

    /// What `quantity` costs, tier by tier, and as of when. `None` unless the rows start at zero.
    pub(super) fn amount(
        &self,
        product: Product,
        currency: &str,
        quantity: Decimal,
    ) -> Option<(Decimal, Option<Date>)> {
        let mut key = Key::default();
        for (slot, word) in key.iter_mut().zip(key_words(product, currency)) {
            *slot = *self.words.get(word.as_str())?;
        }
        let start = self.tiers.partition_point(|tier| tier.key < key);
        let end = self.tiers.partition_point(|tier| tier.key <= key);
        let tiers = &self.tiers[start..end];
        tiers.first().filter(|tier| tier.from.is_zero())?;

        let (mut left, mut amount) = (quantity, Decimal::ZERO);
        for tier in tiers.iter().rev().filter(|tier| tier.from < quantity) {
            amount = amount.saturating_add((left - tier.from).saturating_mul(tier.price));
            left = tier.from;
        }
        Some((amount, tiers.iter().map(|tier| tier.date).min()?))
    }

    fn intern(&mut self, word: String) -> Word {
        let next = self.words.len() as Word;
        *self.words.entry(word.into()).or_insert(next)
    }
}

fn key_words(product: Product, currency: &str) -> [String; 7] {
    let Product { cloud, service, sku, region, unit, variant } = product;
    [cloud, service, sku, region, unit, variant, currency].map(str::to_ascii_lowercase)
}
