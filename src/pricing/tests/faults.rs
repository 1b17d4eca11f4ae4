use super::*;
use crate::cost::Prices;
use crate::pricing::{Cloud, complete, sheet};

fn keys() -> String {
    file(offer(&[
        (json!({"usagetype": "eu-west-1-KMS-Keys"}), "Keys", &[("0", "1"), ("100", "0.5")]),
        (json!({"usagetype": "eu-west-1-KMS-Requests"}), "Requests", &[("0", "0.000003")]),
    ]))
}

#[tokio::test]
async fn a_passing_fault_is_outwaited_and_a_lasting_one_gives_no_rows() {
    let kms = needs("aws", "kms", "eu-west-1");
    let fail = |status| (status, "the-key".to_owned());
    let api = Api::answering([fail(429), fail(503), (200, keys())]).await;
    assert_eq!(api.fetch(&kms).await[0], "kms key eu-west-1 1 USD/month");

    let ok = |body: &str| vec![(200, body.to_owned())];
    for (answers, why) in [
        (vec![fail(500); 4], "the answer was 500 Internal Server Error"),
        (vec![fail(403)], "the answer was 403 Forbidden"),
        (vec![fail(302)], "the answer was 302 Found"),
        (ok(&keys()[..keys().len() - 1]), "the answer was cut short"),
        (ok("<html>the-key"), "the answer is not a price list (line 1, column 1)"),
    ] {
        let api = Api::answering(answers.clone()).await;
        assert_eq!(api.fetch(&kms).await, [format!("the price list could not be fetched: {why}")]);
        assert_eq!(api.asked().len(), answers.len());
    }
}

#[tokio::test]
async fn a_link_to_another_host_is_not_followed() {
    let other = Api::serving([json!({"Items": []})]).await;
    let api = Api::serving([json!({"Items": [], "NextPageLink": other.address.as_str()})]).await;
    let why = "the price list could not be fetched: its next page is on another host";
    assert_eq!(api.fetch(&needs("azure", "vm", "westeurope")).await, [why]);
    assert!(other.asked().is_empty());
}

#[tokio::test]
async fn only_a_plain_region_of_a_known_service_at_an_allowed_address_has_a_download() {
    let api = Api::answering([]).await;
    let fetcher = Fetcher::new(&PriceSettings { azure_price_url: None, ..api.settings() }, true);
    let has = |cloud, service, at| {
        fetcher.download_for(needs(cloud, service, at).first().unwrap()).is_some()
    };
    assert!(has("aws", "ec2", "eu-west-1") && fetcher.may_contact(Cloud::Gcp));
    assert!(
        !has("aws", "ec2", "../x") && !has("aws", "ec2", "") && !has("aws", "other", "eu-west-1")
    );
    assert!(!has("azure", "vm", "westeurope"));
}

#[tokio::test]
async fn completing_keeps_the_sheets_on_top_and_excuses_the_rest() {
    let api = Api::serving([keys()]).await;
    let mut given = Prices::default();
    let contract = "cloud,service,sku,region,unit,price,currency\naws,kms,key,global,month,0.8,USD";
    given.add_sheet("contract", contract.as_bytes()).unwrap();
    let wanted = &needs("aws", "kms", "eu-west-1") | &needs("gcp", "gce", "us-east1");
    let prices =
        complete(given, &wanted, &PriceSettings { gcp_price_key: None, ..api.settings() }).await;

    let has = |sku, region, unit| prices.has(["aws", "kms", sku, region, unit, ""], "USD");
    assert!(has("request", "eu-west-1", "request") && has("key", "global", "month"));
    assert!(!has("key", "eu-west-1", "month"), "the list's row would outrank the contract's");
    let excuses = Vec::from_iter(prices.excuses.values());
    assert_eq!(excuses, ["--gcp-price-key is not set, so prices cannot be fetched"]);
    assert_eq!(api.asked().len(), 1);
}

#[test]
fn of_two_lists_with_one_product_a_sheet_has_the_later() {
    let row = |day, price: i32| Row {
        cloud: "gcp".into(),
        date: jiff::civil::date(2026, 1, day),
        ..Row::factor("s", "k", price.into())
    };
    let csv = String::from_utf8(sheet(vec![row(1, 7), row(9, 8), row(9, 8)]).unwrap()).unwrap();
    let header = "cloud,service,sku,region,unit,price,currency,variant,tier_from,date";
    assert_eq!(csv, format!("{header}\ngcp,s,k,global,factor,8,,,0,2026-01-09\n"));
}
