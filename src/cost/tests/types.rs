//! What holds for every type in the catalog.

use super::*;
use crate::cost::catalog::CLOUDS;

struct Case {
    address: String,
    attributes: Value,
    expected: &'static str,
}

impl Case {
    fn has_sum(&self) -> bool {
        self.expected.starts_with(|c: char| c.is_ascii_digit())
    }
}

fn cases() -> Vec<Case> {
    let lines = (1..).zip(include_str!("../testdata/types.txt").lines().map(|it| it.split(" | ")));
    let case = |(number, mut parts): (u32, std::str::Split<'static, &str>)| {
        let (kind, attributes, expected) = (parts.next()?, parts.next()?, parts.next()?);
        let address = format!("{kind}.line_{number}");
        (!kind.starts_with('#')).then(|| Case {
            address,
            attributes: attributes.parse().unwrap(),
            expected,
        })
    };
    lines.filter_map(case).collect()
}

fn all_at_once(usage: Value, prices: &Prices) -> Estimate {
    let plan = plan(cases().into_iter().map(|case| created(&case.address, case.attributes)));
    estimate(&inventory_in(plan, Some("us-east-1")), &using(json!({"*": usage})), prices)
}

#[test]
fn every_type_has_its_sum() {
    let usage = json!({"storage_gb": 10, "data_gb": 10, "requests": 10, "get_requests": 10,
        "put_requests": 10, "capacity_units": 10});
    let estimate = all_at_once(usage, &prices());
    let mut wrong = Vec::new();
    for case in cases() {
        let Case { address, expected, .. } = &case;
        let cost = estimate.resources.iter().find(|it| it.address == *address);
        let unpriced = estimate.unpriced.iter().find(|it| it.address == *address);
        let is_by_use = estimate.usage_based.iter().any(|it| it.address == *address);
        let is_right = match (cost, unpriced) {
            (Some(cost), _) => case.has_sum() && cost.after == sum(expected),
            (_, Some(unpriced)) => unpriced.reason.starts_with(expected),
            _ => *expected == if is_by_use { "usage" } else { "free" },
        };
        wrong.extend((!is_right).then(|| format!("{address}: {cost:?} {unpriced:?}")));
    }
    assert!(wrong.is_empty(), "{wrong:#?}");

    let summed: Vec<_> = cases().into_iter().filter(Case::has_sum).collect();
    let kinds = CLOUDS.iter().flat_map(|cloud| cloud.types).map(|(kind, ..)| *kind);
    let has_sum = |kind| summed.iter().any(|case| case.address.starts_with(&format!("{kind}.")));
    assert_eq!(kinds.filter(|kind| !has_sum(*kind)).collect::<Vec<_>>(), ["aws_rds_cluster"]);
}

#[test]
fn published_sheets_have_the_rows_that_the_catalog_asks_for() {
    let Some(sheets) = shared("prices") else { return };
    let usage = json!({"storage_gb": 1, "requests": 1, "get_requests": 1, "put_requests": 1,
        "capacity_units": 1});
    let estimate = all_at_once(usage, &load_sheets(&[sheets]).unwrap());
    let reasons = estimate.unpriced.iter().map(|it| it.reason.as_str());
    let missing: Vec<_> = reasons.filter_map(|it| it.strip_prefix("no price for ")).collect();
    let gaps = [
        "dns_zone zone per month in westeurope",
        "private_dns_zone zone per month in westeurope",
        "floating_ip ipv4 per month in fsn1",
    ];
    assert_eq!(missing, gaps);
}

#[test]
fn the_documented_coverage_is_the_catalog() {
    let mut table = "## Coverage\n\n| Type | Priced |\n|---|---|\n".to_owned();
    for (kind, priced, _) in CLOUDS.iter().flat_map(|cloud| cloud.types) {
        table.push_str(&format!("| `{kind}` | {priced} |\n"));
    }
    let by_use = CLOUDS.iter().flat_map(|cloud| cloud.by_use.split_whitespace());
    let by_use: Vec<_> = by_use.map(|kind| format!("`{kind}`")).collect();
    table.push_str(&format!("\nOnly named as billed by use: {}.\n", by_use.join(", ")));

    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("docs/cost.md");
    let page = std::fs::read_to_string(&path).unwrap();
    let current = format!("{}{table}", page.split("## Coverage\n").next().unwrap());
    if std::env::var_os("UPDATE_DOCS").is_some() {
        return std::fs::write(path, current).unwrap();
    }
    assert!(page == current, "docs/cost.md is stale; run this test with UPDATE_DOCS=1");
}
