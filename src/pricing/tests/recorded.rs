//! Other people's recordings and sheets, which are not in this repository.

use std::collections::BTreeMap;
use std::path::Path;

use rust_decimal::Decimal;

use super::*;
use crate::pricing::Cloud;
use crate::pricing::gcp::machines::shapes;

fn shared(path: &str) -> Option<String> {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("../shared/data").join(path);
    std::fs::read_to_string(&path).inspect_err(|_| eprintln!("skipped: no {}", path.display())).ok()
}

#[tokio::test]
async fn recorded_answers_give_their_prices() {
    #[rustfmt::skip]
    let cases: [(&str, _, &[&str]); 5] = [
        ("aws-offer-ec2", needs("aws", "ec2", "us-east-1"), &["ec2 p4d.24xlarge us-east-1 32.7726 USD/hour"]),
        ("azure-retail-disks", needs("azure", "managed_disk", "westeurope"), &[
            "managed_disk P10_LRS westeurope 21.68 USD/month",
            "managed_disk PremiumV2_LRS westeurope 0.00013 USD/GB-hour",
            "managed_disk PremiumV2_LRS westeurope 0.000008 USD/IOPS-hour from 3000",
            "managed_disk PremiumV2_LRS westeurope 0 USD/MBps-hour",
        ]),
        ("azure-retail-virtual-network", needs("azure", "public_ip", "westeurope"), &[
            "public_ip Basic dynamic westeurope 0.004 USD/hour",
            "public_ip Standard static westeurope 0.005 USD/hour",
        ]),
        ("gcp-catalog-skus", needs("gcp", "gce", "us-central1"), &["gce a2-highgpu-1g us-central1 3.673385 USD/hour"]),
        ("hetzner-server-types", needs("hetzner", "server", "hel1"), &["server cax21 with_ipv4 hel1 6.49 EUR/month"]),
    ];
    for (name, needs, expected) in cases {
        let Some(mut answer) = shared(&format!("price-api-samples/{name}.json")) else { return };
        if let Some(types) = serde_json::from_str::<Value>(&answer).unwrap().get("server_types") {
            answer = clouds::hetzner(types).to_string();
        }
        let rows = Api::serving([&*answer, r#"{"skus":[]}"#]).await.fetch(&needs).await;
        for row in expected {
            assert!(rows.iter().any(|it| it == row), "no {row} in {rows:#?}");
        }
    }
}

#[test]
fn every_service_of_the_sheets_has_a_list() {
    for name in [
        "aws-compute",
        "aws-database",
        "aws-other",
        "azure-other",
        "gcp-other",
        "hetzner",
        "from-infracost",
    ] {
        let Some(sheet) = shared(&format!("prices/{name}.csv")) else { return };
        let services = sheet.lines().skip(1).map(|line| Vec::from_iter(line.split(',').take(2)));
        for words in BTreeSet::from_iter(services) {
            let cloud = Cloud::ALL.into_iter().find(|cloud| cloud.name() == words[0]).unwrap();
            assert!(cloud.services().contains(words[1]), "{words:?}");
        }
    }
}

/// Two machines of a family give its rates for a core and a GiB, which must explain the others.
#[test]
fn gcp_shapes_agree_with_the_sheet() {
    let Some(sheet) = shared("prices/gcp-compute.csv") else { return };
    let rows = sheet
        .lines()
        .map(|line| Vec::from_iter(line.split(',')))
        .filter(|row| row[3] == "us-central1");
    let listed: BTreeMap<_, Decimal> = rows.map(|row| (row[2], row[5].parse().unwrap())).collect();
    let mut families = BTreeMap::<String, Vec<_>>::new();
    for (name, [cpus, gib, gpus]) in shapes() {
        if let Some(price) = listed.get(name.as_str()).filter(|_| gpus.is_zero()) {
            let family = name.split('-').next().unwrap().to_owned();
            families.entry(family).or_default().push((gib / cpus, price / cpus, name));
        }
    }
    assert!(families.len() > 15);
    for machines in families.values() {
        let (lean, rich) = (machines.iter().min().unwrap(), machines.iter().max().unwrap());
        let per_gib = (rich.1 - lean.1).checked_div(rich.0 - lean.0).unwrap_or_default();
        for (gib, price, name) in machines {
            let error = lean.1 + (gib - lean.0) * per_gib - price;
            assert!(error.abs() < Decimal::new(1, 5), "{name} is off by {error} a vCPU");
        }
    }
}
