//! What a root's settings and the state of the prices do to an estimate.

use super::*;

fn table(estimate: &Estimate) -> Vec<String> {
    let rows = estimate.rows();
    rows.iter().map(|row| format!("{} {}", row.address, row.outcome(str::to_owned))).collect()
}

#[test]
fn usage_is_named_until_it_is_given() {
    let resources = ["aws_nat_gateway.a", "aws_s3_bucket.b"].map(|it| created(it, json!({})));
    let inventory = inventory_in(plan(resources), Some("us-east-1"));
    let services =
        |config| inventory.needs(config).into_iter().map(|it| it.service).collect::<Vec<_>>();

    let unset = CostConfig::default();
    let without = estimate(&inventory, &unset, &prices());
    assert_eq!(without.change(), "+36.50 USD plus usage");
    assert_eq!(
        table(&without),
        [
            "aws_nat_gateway.a +36.50 USD; usage left out: `data_gb`",
            "aws_s3_bucket.b usage left out: `storage_gb`, `get_requests`, `put_requests`",
        ]
    );
    assert_eq!(services(&unset), ["nat_gateway"]);

    let config = using(json!({
        "aws_nat_gateway": {"data_gb": 100, "requests": 1},
        "aws_s3_bucket.b": {"storage_gb": 50, "get_requests": 0},
        "aws_lb": {"capacity_units": 1},
    }));
    let with = estimate(&inventory, &config, &prices());
    assert_eq!(
        table(&with),
        [
            "aws_nat_gateway.a +40.50 USD",
            "aws_s3_bucket.b +1.00 USD; usage left out: `put_requests`",
        ]
    );
    assert_eq!(
        with.remarks(),
        [
            "Where the plan shows no region, us-east-1 is assumed.",
            "`usage` gives `requests` for `aws_nat_gateway`, which is not priced by that.",
        ]
    );
    assert_eq!(services(&config), ["nat_gateway", "s3"]);

    let bucket = estimated(creation("aws_s3_bucket", json!({})), &prices());
    assert_eq!(bucket.change() + &bucket.basis(), "depends on usage");
}

#[test]
fn the_roots_currency_is_preferred_and_a_missing_list_has_its_excuse() {
    let inventory = inventory(plan([
        created("hcloud_server.a", json!({"location": "fsn1", "server_type": "cax21"})),
        created("hcloud_volume.b", json!({"size": 20})),
    ]));
    let config = CostConfig { currency: "USD".parse().ok(), ..CostConfig::default() };
    assert_eq!(estimate(&inventory, &config, &prices()).change(), "+1.00 EUR and +13.00 USD");

    let mut none = Prices::default();
    none.excuses
        .extend(inventory.needs(&config).into_iter().map(|need| (need, "on the way".into())));
    assert_eq!(
        table(&estimate(&inventory, &config, &none)),
        ["hcloud_server.a not priced: on the way", "hcloud_volume.b not priced: on the way",]
    );
}

#[test]
fn a_sheet_prices_a_private_type() {
    let prices = sheet(
        "cloud,service,sku,region,unit,price,currency\n\
         custom,acme_seat,each,global,month,12,CHF\n\
         custom,acme_node,each,global,hour,0.1,USD",
    );
    let plan = plan([
        created("acme_seat.new", json!({})),
        resource("acme_seat.kept", json!({"actions": ["no-op"], "before": {}, "after": {}})),
        resource("acme_node.gone", json!({"actions": ["delete"], "before": {}})),
    ]);
    assert_eq!(outcome(plan, &prices), "0 to 12 CHF; 12 to 12 CHF; 73 to 0 USD");
}
