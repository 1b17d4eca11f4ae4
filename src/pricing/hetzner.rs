//! Hetzner's prices: one answer, in the currency of the token's account, taken before tax.

use anyhow::Result;
use rust_decimal::Decimal;
use serde::Deserialize;

use super::http::Api;
use super::row::{GLOBAL, Row};
use super::rule::{List, Matcher, global, rule};

pub const BACKUP: &str = "backup";

/// Fields: the answer's key ; name.
pub const PRICING: &[List] = &[global(
    "v1/pricing",
    &[
        rule("server", "$1", "month", "server_types ; (.+)").variant("with_ipv4"),
        rule("load_balancer", "$1", "month", "load_balancer_types ; (.+)"),
        rule("primary_ip", "$1", "month", "primary_ips ; (.+)"),
        rule("floating_ip", "$1", "month", "floating_ips ; (.+)"),
        rule("volume", "volume", "GB-month", "volume"),
        rule("snapshot", "image", "GB-month", "image"),
    ],
)];

#[derive(Deserialize)]
struct Answer {
    pricing: Pricing,
}

#[derive(Deserialize)]
struct Pricing {
    currency: String,
    server_types: Vec<Product>,
    load_balancer_types: Vec<Product>,
    primary_ips: Vec<Product>,
    floating_ips: Vec<Product>,
    volume: Storage,
    image: Storage,
    server_backup: Backup,
}

#[derive(Deserialize)]
struct Product {
    #[serde(alias = "type")]
    name: String,
    prices: Vec<Local>,
}

#[derive(Deserialize)]
struct Local {
    location: String,
    /// Hourly billing stops at this, which is less than 730 hours' worth.
    price_monthly: Amount,
}

#[derive(Deserialize)]
struct Storage {
    price_per_gb_month: Amount,
}

#[derive(Deserialize)]
struct Amount {
    net: Decimal,
}

#[derive(Deserialize)]
struct Backup {
    percentage: Decimal,
}

pub async fn fetch(api: &Api, list: &List) -> Result<Vec<Row>> {
    let answer: Answer = api.page(api.url(list.name)).await?;
    Ok(answer.pricing.rows(&Matcher::new(list)?))
}

impl Pricing {
    fn rows(&self, matcher: &Matcher) -> Vec<Row> {
        let mut rows = vec![Row::factor(
            BACKUP,
            "server",
            self.server_backup.percentage / Decimal::ONE_HUNDRED,
        )];
        let mut add = |key: &str, name: &str, region: &str, price| {
            let found = matcher.find(&[key, name]);
            rows.extend(found.map(|found| found.row(region, &self.currency, Decimal::ZERO, price)));
        };
        add("volume", "", GLOBAL, self.volume.price_per_gb_month.net);
        add("image", "", GLOBAL, self.image.price_per_gb_month.net);
        for (name, location, price) in prices(&self.server_types) {
            // The API gives a server's price without its address, and a sheet gives it with.
            let ipv4 = prices(&self.primary_ips).find(|it| (it.0, it.1) == ("ipv4", location));
            if let Some((_, _, ipv4)) = ipv4 {
                add("server_types", name, location, price.saturating_add(ipv4));
            }
        }
        for (name, location, price) in prices(&self.load_balancer_types) {
            add("load_balancer_types", name, location, price);
        }
        for (key, addresses) in
            [("primary_ips", &self.primary_ips), ("floating_ips", &self.floating_ips)]
        {
            for (name, location, price) in prices(addresses) {
                add(key, name, location, price);
                // A plan often has no location for an address. This row lasts if all agree.
                add(key, name, GLOBAL, price);
            }
        }
        rows
    }
}

fn prices(products: &[Product]) -> impl Iterator<Item = (&str, &str, Decimal)> {
    products.iter().flat_map(|product| {
        let prices = product.prices.iter();
        prices
            .map(|local| (product.name.as_str(), local.location.as_str(), local.price_monthly.net))
    })
}
