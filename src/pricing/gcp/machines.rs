//! The catalog prices cores, memory and GPUs. What a machine type has of each, and which families
//! earn the sustained use discount, is only in Google's documentation, and so it is here.

use std::collections::{BTreeMap, BTreeSet};

use rust_decimal::Decimal;

use super::SUSTAINED_USE;
use crate::pricing::Row;

/// A series, its memory as (GiB, for so many vCPUs), and its sizes in vCPUs.
#[rustfmt::skip]
const SERIES: &[(&str, (u32, u32), &[u32])] = &[
    ("c2-standard", (4, 1), &[4, 8, 16, 30, 60]),
    ("c3d-highcpu", (2, 1), &[4, 8, 16]),
    ("c3d-highcpu", (59, 30), &[30, 60, 90, 180, 360]),
    ("c3d-standard", (4, 1), &[4, 8, 16, 30, 60, 90, 180, 360]),
    ("c3d-highmem", (8, 1), &[4, 8, 16, 30, 60, 90, 180, 360]),
    ("c4-highcpu", (2, 1), &[2, 4, 8, 16, 24, 32, 48, 96, 192]),
    ("c4-standard", (7, 2), &[2]),
    ("c4-standard", (15, 4), &[4, 8, 16, 24, 32, 48, 96, 192]),
    ("c4-highmem", (15, 2), &[2]),
    ("c4-highmem", (31, 4), &[4, 8, 16, 24, 32, 48, 96, 192]),
    ("c4d-highcpu", (3, 2), &[2]),
    ("c4d-highcpu", (7, 4), &[4]),
    ("c4d-highcpu", (15, 8), &[8, 16, 32, 48, 64, 96]),
    ("c4d-standard", (7, 2), &[2]),
    ("c4d-standard", (15, 4), &[4]),
    ("c4d-standard", (31, 8), &[8, 16, 32, 48, 64, 96]),
    ("c4d-highmem", (15, 2), &[2]),
    ("c4d-highmem", (31, 4), &[4]),
    ("c4d-highmem", (63, 8), &[8, 16, 32, 48, 64, 96]),
    ("e2-highcpu", (1, 1), &[2, 4, 8, 16, 32]),
    ("e2-standard", (4, 1), &[2, 4, 8, 16, 32]),
    ("e2-highmem", (8, 1), &[2, 4, 8, 16]),
    ("h3-standard", (4, 1), &[88]),
    ("m1-megamem", (14336, 960), &[96]),
    ("m1-ultramem", (961, 40), &[40, 80, 160]),
    ("m3-megamem", (976, 64), &[64, 128]),
    ("m3-ultramem", (976, 32), &[32, 64, 128]),
    ("n1-highcpu", (9, 10), &[2, 4, 8, 16, 32, 64, 96]),
    ("n1-standard", (15, 4), &[1, 2, 4, 8, 16, 32, 64, 96]),
    ("n1-highmem", (13, 2), &[2, 4, 8, 16, 32, 64, 96]),
    ("n2-highcpu", (1, 1), &[2, 4, 8, 16, 32, 48, 64, 80, 96]),
    ("n2-standard", (4, 1), &[2, 4, 8, 16, 32, 48, 64, 80, 96, 128]),
    ("n2-highmem", (8, 1), &[2, 4, 8, 16, 32, 48, 64, 80, 96]),
    ("n2-highmem", (864, 128), &[128]),
    ("n2d-highcpu", (1, 1), &[2, 4, 8, 16, 32, 48, 64, 80, 96, 128, 224]),
    ("n2d-standard", (4, 1), &[2, 4, 8, 16, 32, 48, 64, 80, 96, 128, 224]),
    ("n2d-highmem", (8, 1), &[2, 4, 8, 16, 32, 48, 64, 80, 96]),
    ("t2a-standard", (4, 1), &[1, 2, 4, 8, 16, 32, 48]),
    ("t2d-standard", (4, 1), &[1, 2, 4, 8, 16, 32, 48, 60]),
];

/// Families with 2, 4 and 8 GiB to a vCPU in their three series, and their sizes.
const REGULAR: &[(&str, &[u32])] = &[
    ("c2d", &[2, 4, 8, 16, 32, 56, 112]),
    ("c3", &[4, 8, 22, 44, 88, 176]),
    ("c4a", &[1, 2, 4, 8, 16, 32, 48, 64, 72]),
    ("n4", &[2, 4, 8, 16, 32, 48, 64, 80]),
    ("n4a", &[1, 2, 4, 8, 16, 32, 48, 64]),
    ("n4d", &[2, 4, 8, 16, 32, 48, 64, 80, 96]),
];

/// A machine type, its billed quarters of a vCPU, its GiB and its GPUs.
const OTHERS: &[(&str, u32, u32, u32)] = &[
    ("e2-micro", 1, 1, 0),
    ("e2-small", 2, 2, 0),
    ("e2-medium", 4, 4, 0),
    ("a2-highgpu-1g", 4 * 12, 85, 1),
    ("a2-highgpu-2g", 4 * 24, 170, 2),
    ("a2-highgpu-4g", 4 * 48, 340, 4),
    ("a2-highgpu-8g", 4 * 96, 680, 8),
    ("a2-megagpu-16g", 4 * 96, 1360, 16),
    ("g2-standard-4", 4 * 4, 16, 1),
    ("g2-standard-8", 4 * 8, 32, 1),
    ("g2-standard-12", 4 * 12, 48, 1),
    ("g2-standard-16", 4 * 16, 64, 1),
    ("g2-standard-24", 4 * 24, 96, 2),
    ("g2-standard-32", 4 * 32, 128, 1),
    ("g2-standard-48", 4 * 48, 192, 4),
    ("g2-standard-96", 4 * 96, 384, 8),
];

/// The percentage of the list price that a whole month costs.
const SUSTAINED: [(i64, &[&str]); 2] =
    [(70, &["custom", "f1", "g1", "m1", "n1"]), (80, &["c2", "n2", "n2d"])];

const PARTS: [&str; 3] = ["vCPU-hour", "GB-hour", "GPU-hour"];

/// Each machine type, and how much it has of each of [`PARTS`].
pub fn shapes() -> Vec<(String, [Decimal; 3])> {
    let regular = REGULAR.iter().flat_map(|(family, sizes)| {
        [("highcpu", 2), ("standard", 4), ("highmem", 8)]
            .map(|(series, gib)| (format!("{family}-{series}"), (gib, 1), *sizes))
    });
    let series = SERIES.iter().map(|(name, memory, sizes)| (name.to_string(), *memory, *sizes));
    let sized = series.chain(regular).flat_map(|(name, (gib, per), sizes)| {
        sizes.iter().map(move |&cpus| {
            let memory = Decimal::from(cpus * gib) / Decimal::from(per);
            (format!("{name}-{cpus}"), [cpus.into(), memory, Decimal::ZERO])
        })
    });
    let others = OTHERS.iter().map(|&(name, quarters, gib, gpus)| {
        (name.to_owned(), [Decimal::from(quarters) / Decimal::from(4), gib.into(), gpus.into()])
    });
    sized.chain(others).collect()
}

/// Replaces the rates of parts with the prices of the machines that have a rate for every part.
pub fn assemble(rows: Vec<Row>) -> Vec<Row> {
    let is_part = |row: &Row| row.service == "gce" && PARTS.contains(&row.unit.as_str());
    let (parts, mut rows): (Vec<Row>, Vec<Row>) = rows.into_iter().partition(is_part);
    let mut rates = BTreeMap::new();
    for part in parts.iter().filter(|part| part.tier_from.is_zero()) {
        rates.insert(
            (&part.region, &part.currency, part.sku.to_lowercase(), &*part.unit),
            part.price,
        );
    }
    let markets: BTreeSet<_> = parts.iter().map(|part| (&part.region, &part.currency)).collect();
    for (name, amounts) in shapes() {
        let family = name.split('-').next().unwrap_or_default();
        rows.extend(markets.iter().filter_map(|&(region, currency)| {
            let mut price = Decimal::ZERO;
            for (unit, amount) in PARTS.into_iter().zip(amounts).filter(|(_, n)| !n.is_zero()) {
                let rate = rates.get(&(region, currency, family.to_owned(), unit))?;
                price = price.checked_add(rate.checked_mul(amount)?)?;
            }
            let (sku, region, currency) = (name.clone(), region.clone(), currency.clone());
            let (service, unit) = ("gce".into(), "hour".into());
            Some(Row { service, sku, region, unit, price, currency, ..Row::default() })
        }));
    }
    for (percent, families) in SUSTAINED {
        let factor = |family: &&str| Row::factor(SUSTAINED_USE, family, Decimal::new(percent, 2));
        rows.extend(families.iter().map(factor));
    }
    rows
}
