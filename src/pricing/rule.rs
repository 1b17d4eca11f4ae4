//! Tables that say which of a cloud's products becomes which row.

use anyhow::Result;
use regex::Regex;
use rust_decimal::Decimal;

use super::Row;

/// Something that a cloud offers for download.
pub struct List {
    pub name: &'static str,
    /// Whether it is the same for every region.
    pub is_global: bool,
    pub rules: &'static [Rule],
}

pub const fn regional(name: &'static str, rules: &'static [Rule]) -> List {
    List { name, is_global: false, rules }
}

pub const fn global(name: &'static str, rules: &'static [Rule]) -> List {
    List { name, is_global: true, rules }
}

#[derive(Clone, Copy)]
pub struct Rule {
    pub service: &'static str,
    sku: &'static str,
    unit: &'static str,
    variant: &'static str,
    pattern: &'static str,
    tier_from: u32,
    times: u32,
}

/// `pattern` has a regular expression for each of a product's leading fields, joined by ` ; `. Each
/// must match its whole field, in any letter case. The SKU and the variant can quote its groups.
pub const fn rule(
    service: &'static str,
    sku: &'static str,
    unit: &'static str,
    pattern: &'static str,
) -> Rule {
    Rule { service, sku, unit, variant: "", pattern, tier_from: 0, times: 1 }
}

impl Rule {
    /// Written in snake case, whatever it quotes.
    pub const fn variant(self, variant: &'static str) -> Self {
        Self { variant, ..self }
    }

    /// For a tier that is listed as a product of its own.
    pub const fn tier_from(self, tier_from: u32) -> Self {
        Self { tier_from, ..self }
    }

    pub const fn times(self, times: u32) -> Self {
        Self { times, ..self }
    }
}

pub struct Matcher(Vec<(Regex, Rule)>);

/// A product that a rule knows, waiting for its prices.
pub struct Match {
    rule: Rule,
    pub sku: String,
    variant: String,
}

impl Matcher {
    pub fn new(list: &List) -> Result<Self> {
        let compile = |rule: &Rule| -> Result<(Regex, Rule)> {
            let fields = rule.pattern.split(" ; ").map(|field| format!("(?:{field})\n"));
            Ok((Regex::new(&format!("(?i)^{}", String::from_iter(fields)))?, *rule))
        };
        list.rules.iter().map(compile).collect::<Result<_>>().map(Self)
    }

    pub fn find(&self, fields: &[&str]) -> Option<Match> {
        let text = fields.join("\n") + "\n";
        self.0.iter().find_map(|(pattern, rule)| {
            let groups = pattern.captures(&text)?;
            let (mut sku, mut variant) = (String::new(), String::new());
            groups.expand(rule.sku, &mut sku);
            groups.expand(rule.variant, &mut variant);
            Some(Match {
                rule: *rule,
                sku,
                variant: variant.to_lowercase().replace([' ', '-'], "_"),
            })
        })
    }
}

impl Match {
    pub fn row(&self, region: &str, currency: &str, from: Decimal, price: Decimal) -> Row {
        Row {
            service: self.rule.service.into(),
            sku: self.sku.clone(),
            region: region.into(),
            unit: self.rule.unit.into(),
            price: price.saturating_mul(self.rule.times.into()),
            currency: currency.into(),
            variant: self.variant.clone(),
            tier_from: from.max(self.rule.tier_from.into()),
            ..Row::default()
        }
    }
}
