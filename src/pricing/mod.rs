//! Gets list prices from the clouds' own APIs, as the rows of a price sheet.
//!
//! Each cloud has a table of [`rule::List`]s: what can be downloaded, and which of its products
//! becomes which row. Only `http` does I/O.

mod aws;
mod azure;
mod fetcher;
mod gcp;
mod hetzner;
mod http;
mod row;
mod rule;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;

pub use fetcher::{Cloud, Failure, Fetcher};
pub use row::{Row, beneath, sheet};

use crate::config::PriceSettings;
use crate::cost::{Need, Prices};

/// Fetches `needs` and puts them beneath `prices`. What cannot be had gets an excuse.
pub async fn complete(
    mut prices: Prices,
    needs: &BTreeSet<Need>,
    settings: &PriceSettings,
) -> Prices {
    let mut rows = Vec::new();
    for (need, outcome) in Fetcher::online(settings).fetch(needs).await {
        match outcome {
            Ok(fetched) => rows.extend(fetched),
            Err(failure) => drop(prices.excuses.insert(need, failure.to_string())),
        }
    }
    beneath(prices, rows)
}
