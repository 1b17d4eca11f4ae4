mod catalog;
mod infracost;
mod plans;
mod settings;
mod sheets;
mod types;

use std::path::{Path, PathBuf};

use jiff::civil::{Date, date};
use rust_decimal::Decimal;
use serde_json::{Value, json};

use super::*;
use crate::config::CostConfig;
use crate::plan::Plan;

const TODAY: Date = date(2026, 6, 1);

fn prices() -> Prices {
    let mut prices = Prices::default();
    prices.add_sheet("prices.csv", &include_bytes!("../testdata/prices.csv")[..]).unwrap();
    prices
}

/// Third-party data, which is not part of the project.
fn shared(name: &str) -> Option<PathBuf> {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("../shared/data").join(name);
    if !path.exists() {
        eprintln!("skipped: {} is absent", path.display());
    }
    path.exists().then_some(path)
}

fn sheet(text: &str) -> Prices {
    let mut prices = Prices::default();
    prices.add_sheet("a.csv", text.as_bytes()).unwrap();
    prices
}

fn using(usage: Value) -> CostConfig {
    CostConfig { usage: serde_json::from_value(usage).unwrap(), ..CostConfig::default() }
}

fn created(address: &str, after: Value) -> Value {
    resource(address, json!({"actions": ["create"], "after": after}))
}

fn resource(address: &str, change: Value) -> Value {
    let (kind, name) = address.split_once('.').unwrap();
    let name = name.split('[').next().unwrap();
    let provider = kind.split('_').next().unwrap();
    json!({
        "address": address, "mode": "managed", "type": kind, "name": name,
        "provider_name": format!("example.test/any/{provider}"), "change": change,
    })
}

fn plan(resources: impl IntoIterator<Item = Value>) -> Value {
    let resources: Vec<Value> = resources.into_iter().collect();
    json!({"format_version": "1.2", "planned_values": {}, "resource_changes": resources})
}

fn creation(kind: &str, after: Value) -> Value {
    plan([created(&format!("{kind}.this"), after)])
}

/// The inventory as it comes back from the store.
fn inventory(plan: impl ToString) -> Inventory {
    inventory_in(plan, None)
}

fn inventory_in(plan: impl ToString, aws_region: Option<&str>) -> Inventory {
    let circumstances = Circumstances { aws_region: aws_region.map(Into::into), today: TODAY };
    let plan = Plan::parse(plan.to_string().as_bytes()).unwrap();
    let inventory = Inventory::of(&plan, &circumstances);
    serde_json::from_str(&serde_json::to_string(&inventory).unwrap()).unwrap()
}

fn estimated(plan: impl ToString, prices: &Prices) -> Estimate {
    estimate(&inventory(plan), &CostConfig::default(), prices)
}

/// Each resource's price or the reason that it has none, on one line.
fn outcome(plan: impl ToString, prices: &Prices) -> String {
    let Estimate { resources, unpriced, .. } = estimated(plan, prices);
    let priced = resources.iter().map(|r| format!("{} to {} {}", r.before, r.after, r.currency));
    priced.chain(unpriced.into_iter().map(|r| r.reason)).collect::<Vec<_>>().join("; ")
}

/// Works out `730*0.1 + 8*0.1`.
fn sum(terms: &str) -> Decimal {
    let product = |term: &str| -> Decimal {
        term.split('*').map(|number| number.trim().parse::<Decimal>().unwrap()).product()
    };
    terms.split('+').map(product).sum::<Decimal>().normalize()
}
