//! `mangrove cost`

use std::fs::File;
use std::io;
use std::path::PathBuf;

use anyhow::{Context, Result};

use super::roots::print;
use crate::config::{CostConfig, PriceSettings};
use crate::cost::{Circumstances, Estimate, Inventory, estimate, load_sheets};
use crate::model::Currency;
use crate::plan::Plan;
use crate::pricing;

#[derive(clap::Args)]
pub struct Arguments {
    /// The output of `tofu show -json PLANFILE`
    #[arg(value_name = "PLAN.json")]
    plan: PathBuf,

    /// Print JSON
    #[arg(long)]
    json: bool,

    /// Directory of CSV price sheets; may be repeated
    #[arg(long, value_name = "DIR")]
    price_sheet: Vec<PathBuf>,

    /// Fetch no prices
    #[arg(long)]
    offline: bool,

    /// Preferred to a cloud's own, where there are prices in it
    #[arg(long, value_name = "CODE")]
    currency: Option<Currency>,

    #[command(flatten)]
    prices: PriceSettings,
}

pub async fn show(arguments: &Arguments) -> Result<()> {
    let name = arguments.plan.display();
    let file = File::open(&arguments.plan).with_context(|| format!("cannot open {name}"))?;
    let plan = Plan::parse(file).with_context(|| name.to_string())?;
    let inventory = Inventory::of(&plan, &Circumstances::of_this_process());
    let config = CostConfig { currency: arguments.currency.clone(), ..CostConfig::default() };

    let mut prices = load_sheets(&arguments.price_sheet).context("cannot load --price-sheet")?;
    if !arguments.offline {
        let needs = prices.unanswered(&inventory, &config);
        prices = pricing::complete(prices, &needs, &arguments.prices).await;
    }
    let estimate = estimate(&inventory, &config, &prices);
    let text = if arguments.json {
        vec![serde_json::to_string_pretty(&estimate)?]
    } else {
        text(&estimate)
    };
    print(&mut io::stdout(), &text)
}

fn text(estimate: &Estimate) -> Vec<String> {
    let headline = format!("Monthly cost: {}{}", estimate.change(), estimate.basis());
    [headline].into_iter().chain(table(estimate)).chain(estimate.remarks()).collect()
}

fn table(estimate: &Estimate) -> Option<String> {
    let mut rows = vec![["RESOURCE", "BEFORE", "AFTER", "CHANGE"].map(String::from)];
    for row in estimate.rows() {
        let outcome = row.outcome(str::to_owned);
        rows.push([row.address.into(), row.before, row.after, outcome]);
    }
    let width = |column: usize| rows.iter().map(|row| row[column].chars().count()).max();
    let (first, second, third) = (width(0)?, width(1)?, width(2)?);
    let lines = rows.iter().map(|[address, before, after, change]| {
        format!("{address:first$}  {before:>second$}  {after:>third$}  {change}")
    });
    (rows.len() > 1).then(|| lines.collect::<Vec<_>>().join("\n"))
}
