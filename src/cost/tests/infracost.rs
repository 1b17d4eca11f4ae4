use super::*;
use crate::redact::Redactor;

fn quoted(plan: Value, output: impl ToString) -> Estimate {
    let mut inventory = inventory(plan).quoted_by_infracost(Ok(output.to_string().into()), TODAY);
    inventory.redact(&Redactor::of(["hunter2-hunter2"]));
    assert!(inventory.needs(&CostConfig::default()).is_empty());
    estimate(&inventory, &CostConfig::default(), &prices())
}

#[test]
fn what_infracost_leaves_out_is_named() {
    let priced = |name, cost: Value, part: Value| json!({"name": name, "monthlyCost": cost, "subresources": [{"name": "part", "costComponents": [part]}]});
    let secret = r#"a_whole.x["hunter2-hunter2"]"#;
    let resources = [
        priced(secret, json!("5"), json!({"monthlyCost": "5"})),
        priced("a_metered.x", json!(null), json!({"monthlyCost": null})),
        priced("a_partial.x", json!("1"), json!({"monthlyCost": "0", "priceNotFound": true})),
    ];
    let addresses = [secret, "a_metered.x", "a_partial.x", "a_free.x", "hcloud_volume.x"];
    let output = json!({"currency": "EUR", "projects": [{
        "pastBreakdown": null, "breakdown": {"resources": resources},
        "summary": {"noPriceResourceCounts": {"a_free": 1}},
    }]});
    let estimate = quoted(plan(addresses.map(|it| created(it, json!({"size": 10})))), output);
    assert_eq!(estimate.change(), "+5.00 EUR plus usage, and 2 resources not priced");
    assert_eq!(estimate.basis(), " (from 0.00 to 5.00 EUR; Infracost's prices of 2026-06-01)");
    assert!(!json!(estimate).to_string().contains("hunter2"));
}

#[test]
fn output_without_figures_is_a_failure_that_a_budget_sees() {
    let errors =
        json!({"currency": "USD", "projects": [{"metadata": {"errors": [{}]}, "breakdown": {}}]});
    for output in [json!("Usage:"), json!({"currency": "USD", "projects": []}), errors] {
        let estimate = quoted(plan([]), &output);
        assert_eq!(
            (&*estimate.change(), estimate.unpriced.len()),
            ("not estimated", 1),
            "{output}"
        );
    }
}
