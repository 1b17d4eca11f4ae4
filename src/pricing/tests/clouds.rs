use super::*;
use crate::pricing::Cloud;
use crate::pricing::rule::Matcher;

#[test]
fn every_rule_compiles() {
    for list in Cloud::ALL.iter().flat_map(|cloud| cloud.lists()) {
        assert!(Matcher::new(list).is_ok(), "{}", list.name);
    }
}

#[tokio::test]
async fn aws_services_share_one_file_whose_parts_come_in_either_order() {
    let machine = |changes| {
        let linux = json!({
            "usagetype": "EU-BoxUsage:t3.large", "operation": "RunInstances", "instanceType": "t3.large",
            "operatingSystem": "Linux", "tenancy": "Shared", "preInstalledSw": "NA",
            "capacitystatus": "Used", "regionCode": "eu-west-1", "locationType": "AWS Region",
        });
        with(linux, changes)
    };
    let usage = |name| json!({"usagetype": name});
    let [products, terms] = offer(&[
        (machine(json!({})), "Hrs", &[("0", "0.0912")]),
        (machine(json!({"operatingSystem": "Windows"})), "Hrs", &[("0", "1")]),
        (machine(json!({"tenancy": "Dedicated"})), "Hrs", &[("0", "2")]),
        (machine(json!({"preInstalledSw": "SQL Web"})), "Hrs", &[("0", "3")]),
        (machine(json!({"operation": "RunInstances:CB"})), "Hrs", &[("0", "0")]),
        (machine(json!({"locationType": "AWS Outposts"})), "Hrs", &[("0", "4")]),
        (machine(json!({"regionCode": "eu-west-1-dub-1"})), "Hrs", &[("0", "5")]),
        (machine(json!({"instanceType": "unsold.large"})), "Hrs", &[("0", "0.000")]),
        (machine(json!({"instanceType": "twice.large"})), "Hrs", &[("0", "6")]),
        (machine(json!({"instanceType": "twice.large"})), "Hrs", &[("0", "7")]),
        (usage("EU-EBS:VolumeP-Throughput.gp3"), "GiBps-mo", &[("0", "45.056")]),
        (usage("EU-EBS:VolumeP-IOPS.io2"), "IOPS-Mo", &[("0", "0.072")]),
        (usage("EU-EBS:VolumeP-IOPS.io2.tier2"), "IOPS-Mo", &[("0", "0.05")]),
        (usage("EU-EBS:VolumeUsage.piops"), "GB-Mo", &[("0", "0.138"), ("500", "0.1")]),
        (usage("EU-EBS:SnapshotUsage"), "GB-Mo", &[("0", "0.05")]),
    ]);
    for parts in [[products.clone(), terms.clone()], [terms, products]] {
        let api = Api::serving([file(parts)]).await;
        let expected = [
            "ebs gp3 eu-west-1 0.044 USD/MBps-month",
            "ebs io1 eu-west-1 0.138 USD/GB-month",
            "ebs io1 eu-west-1 0.1 USD/GB-month from 500",
            "ebs io2 eu-west-1 0.072 USD/IOPS-month",
            "ebs io2 eu-west-1 0.05 USD/IOPS-month from 32000",
            "ec2 t3.large eu-west-1 0.0912 USD/hour",
            "the price list has nothing for nat_gateway in eu-west-1",
        ];
        assert_eq!(api.fetch(&needs("aws", "ec2 ebs nat_gateway", "eu-west-1")).await, expected);
        assert_eq!(api.asked(), ["/offers/v1.0/aws/AmazonEC2/current/eu-west-1/index.json"]);
    }
}

#[tokio::test]
async fn aws_databases_are_told_apart_by_engine_and_deployment() {
    let db = |usage, engine| json!({"usagetype": usage, "databaseEngine": engine, "instanceType": "db.m5.large"});
    let api = Api::serving([file(offer(&[
        (db("USW2-InstanceUsage:db.m5.large", "MySQL"), "Hrs", &[("0", "0.171")]),
        (db("USW2-Multi-AZUsage:db.m5.large", "MySQL"), "Hrs", &[("0", "0.342")]),
        (db("USW2-Multi-AZClusterUsage:db.m5.large", "MySQL"), "Hrs", &[("0", "0.5")]),
        (db("USW2-InstanceUsageIOOptimized:db.m5.large", "Aurora MySQL"), "Hrs", &[("0", "0.3")]),
        (db("USW2-RDS:Multi-AZ-GP3-Storage", "MySQL"), "GB-Mo", &[("0", "0.23")]),
        (db("USW2-RDS:Multi-AZ-GP3-Storage", "PostgreSQL"), "GB-Mo", &[("0", "0.230")]),
        (db("USW2-RDS:Multi-AZ-GP3-Storage", "SQL Server"), "GB-Mo", &[("0", "0.4")]),
    ]))])
    .await;
    let expected = [
        "aurora_mysql db.m5.large io_optimized us-west-2 0.3 USD/hour",
        "rds_mysql db.m5.large us-west-2 0.171 USD/hour",
        "rds_mysql db.m5.large multi_az us-west-2 0.342 USD/hour",
        "rds_storage gp3 multi_az us-west-2 0.23 USD/GB-month",
    ];
    assert_eq!(
        api.fetch(&needs("aws", "aurora_mysql rds_mysql rds_storage", "us-west-2")).await,
        expected
    );
}

#[tokio::test]
async fn azure_is_read_page_by_page_in_euros_without_look_alikes() {
    let vm = |price: f64, changes| {
        let linux = json!({
            "meterName": "D2ps v5", "skuName": "D2ps v5", "productName": "Virtual Machines Dpsv5 Series",
            "armSkuName": "Standard_D2ps_v5", "unitOfMeasure": "1 Hour", "armRegionName": "westeurope",
            "type": "Consumption", "currencyCode": "EUR", "retailPrice": price, "tierMinimumUnits": 0.0,
            "effectiveStartDate": "2022-08-01T00:00:00Z",
        });
        with(linux, changes)
    };
    let look_alikes = [
        vm(1.0, json!({"productName": "Virtual Machines Dpsv5 Series Windows"})),
        vm(2.0, json!({"productName": "Dpsv5 Series Cloud Services"})),
        vm(3.0, json!({"meterName": "D2ps v5 Spot"})),
        vm(4.0, json!({"skuName": "D2ps v5 Low Priority"})),
        vm(5.0, json!({"type": "DevTestConsumption"})),
        vm(6.0, json!({"effectiveEndDate": "2023-01-31T23:59:00Z"})),
        vm(7.0, json!({"effectiveStartDate": "2999-01-01T00:00:00Z"})),
        vm(8.0, json!({"armRegionName": "northeurope"})),
    ];
    let api = Api::serving([
        json!({"Items": look_alikes, "NextPageLink": "HERE/api/retail/prices?$skip=1000"}),
        json!({"Items": [vm(0.0786, json!({}))], "NextPageLink": null}),
    ])
    .await;
    let in_euros = |need| Need { currency: "EUR".parse().ok(), ..need };
    let needs = needs("azure", "vm", "westeurope").into_iter().map(in_euros).collect();
    assert_eq!(api.fetch(&needs).await, ["vm Standard_D2ps_v5 westeurope 0.0786 EUR/hour"]);
    let first = "/api/retail/prices api-version=2023-01-01-preview currencyCode='EUR' $filter=serviceName \
        eq 'Virtual Machines' and armRegionName eq 'westeurope' and priceType eq 'Consumption'";
    assert_eq!(api.asked(), [first, "/api/retail/prices $skip=1000"]);
}

#[test]
fn meters_become_the_words_of_a_sheet() {
    let flexible =
        "Azure Database for PostgreSQL Flexible Server General Purpose Ddsv5 Series Compute";
    #[rustfmt::skip]
    let cases: &[(Cloud, &[&str], &str)] = &[
        (Cloud::Azure, &["vCore", flexible, "1 Hour", "vCore"], "postgres_flexible Ddsv5 vCPU-hour"),
        (Cloud::Azure, &["vCore", flexible, "1 Hour", "4 vCore"], ""),
        (Cloud::Azure, &["Hot RA-GRS Data Stored", "General Block Blob v2", "1 GB/Month"], "blob_storage Hot_RAGRS GB-month"),
        (Cloud::Azure, &["P1 v3 App", "Azure App Service Premium v3 Plan - Linux", "1 Hour", "P1 v3"], "app_service P1v3 hour linux"),
        (Cloud::Azure, &["Standard Fixed Cost", "Application Gateway WAF v2", "1/Hour"], "application_gateway WAF_v2 hour fixed"),
        (Cloud::Azure, &["Standard Fixed Cost", "Application Gateway WAF v2 - Discounted", "1/Hour"], ""),
        (Cloud::Azure, &["Premium HSM-protected RSA 2048-bit key", "Key Vault", "1"], "key_vault premium month hsm_protected_rsa_2048_bit_key"),
        (Cloud::Azure, &["C1 Cache Instance", "Azure Redis Cache Standard", "1 Hour"], "redis Standard_C1 hour node"),
        (Cloud::Azure, &["Standard Secured Virtual Hub Deployment", "Azure Firewall", "1 Hour"], ""),
        (Cloud::Aws, &["LCUUsage", "LoadBalancing:Network"], "load_balancer Network LCU-hour lcu"),
        (Cloud::Aws, &["ExtendedSupportYr3-NodeUsage:cache.t3.micro", "", "cache.t3.micro", "Redis"], ""),
        (Cloud::Gcp, &["Cloud SQL for MySQL: Regional - RAM in London", "GiBy.h"], "cloud_sql memory GB-hour regional"),
        (Cloud::Gcp, &["Nearline Storage Iowa (Early Delete)", "GiBy.mo"], ""),
    ];
    let matchers =
        Cloud::ALL.map(|cloud| Vec::from_iter(cloud.lists().iter().flat_map(Matcher::new)));
    for (cloud, fields, expected) in cases {
        let found = matchers[*cloud as usize].iter().find_map(|matcher| matcher.find(fields));
        let row = found.map(|it| it.row("", "", 0.into(), 0.into())).unwrap_or_default();
        assert_eq!([row.service, row.sku, row.unit, row.variant].join(" ").trim(), *expected);
    }
}

#[tokio::test]
async fn gcp_machines_are_summed_from_their_parts_and_allowances_are_left_out() {
    let sku = |description: &str, unit: &str, rates: &[(u32, u32)]| {
        let rate = |(from, nanos): &(u32, u32)| json!({"startUsageAmount": from, "unitPrice": {"currencyCode": "USD", "units": "0", "nanos": nanos}});
        let rates = Vec::from_iter(rates.iter().map(rate));
        json!({
            "description": description, "category": {"usageType": "OnDemand"}, "serviceRegions": ["us-east1"],
            "pricingInfo": [{"pricingExpression": {"usageUnit": unit, "tieredRates": rates}}],
        })
    };
    let core = "E2 Instance Core running in Americas";
    let first = [
        sku(core, "h", &[(0, 20_000_000)]),
        sku("E2 Custom Instance Core running in Americas", "h", &[(0, 1)]),
        with(sku(core, "h", &[(0, 2)]), json!({"category": {"usageType": "Preemptible"}})),
        with(sku(core, "h", &[(0, 3)]), json!({"serviceRegions": ["us-west1"]})),
        sku("N2 Instance Core running in Americas", "h", &[(0, 30_000_000)]),
    ];
    let second = [
        sku("E2 Instance Ram running in Americas", "GiBy.h", &[(0, 3_000_000)]),
        sku("Storage PD Capacity", "GiBy.mo", &[(0, 0), (30, 40_000_000)]),
        sku("Regional Storage PD Capacity", "GiBy.mo", &[(0, 80_000_000)]),
    ];
    let pages = [
        json!({"skus": first, "nextPageToken": "a+b="}),
        json!({"skus": second, "nextPageToken": ""}),
    ];
    let api = Api::serving(pages).await;
    let rows = api.fetch(&needs("gcp", "gce disk sustained_use", "us-east1")).await;
    for expected in [
        "disk pd-standard us-east1 0.04 USD/GB-month",
        "disk pd-standard regional us-east1 0.08 USD/GB-month",
        "gce e2-standard-4 us-east1 0.128 USD/hour",
        "gce e2-micro us-east1 0.008 USD/hour",
        "sustained_use n1 global 0.7 /factor",
    ] {
        assert!(rows.iter().any(|row| row == expected), "no {expected} in {rows:#?}");
    }
    assert!(!rows.iter().any(|row| row.starts_with("gce n2")), "N2's memory has no rate");
    let path = "/v1/services/6F81-5844-456A/skus currencyCode=USD";
    assert_eq!(api.asked(), [path.to_owned(), format!("{path} pageToken=a+b=")]);
    assert_eq!(api.header("x-goog-api-key"), "the-key");
}

pub fn hetzner(server_types: &Value) -> Value {
    let at =
        |location, net| json!({"location": location, "price_monthly": {"net": net, "gross": "99"}});
    json!({"pricing": {
        "currency": "EUR", "vat_rate": "19.00", "server_types": server_types,
        "load_balancer_types": [{"id": 1, "name": "lb11", "prices": [at("fsn1", "5.39")]}],
        "primary_ips": [{"type": "ipv4", "prices": [at("fsn1", "0.5000"), at("hel1", "0.50")]}],
        "floating_ips": [{"type": "ipv4", "prices": [at("fsn1", "3"), at("hel1", "3.5")]}],
        "volume": {"price_per_gb_month": {"net": "0.044", "gross": "99"}},
        "image": {"price_per_gb_month": {"net": "0.011", "gross": "99"}},
        "server_backup": {"percentage": "20.0000000000"},
    }})
}

#[tokio::test]
async fn hetzner_gives_everything_in_one_answer() {
    let prices = [json!({"location": "fsn1", "price_monthly": {"net": "6.00", "gross": "99"}})];
    let api = Api::serving([hetzner(&json!([{"id": 1, "name": "cax21", "prices": prices}]))]).await;
    let expected = [
        "backup server global 0.2 /factor",
        "floating_ip ipv4 fsn1 3 EUR/month",
        "primary_ip ipv4 fsn1 0.5 EUR/month",
        "primary_ip ipv4 global 0.5 EUR/month",
        "server cax21 with_ipv4 fsn1 6.5 EUR/month",
        "volume volume global 0.044 EUR/GB-month",
    ];
    assert_eq!(
        api.fetch(&needs("hetzner", "backup floating_ip primary_ip server volume", "fsn1")).await,
        expected
    );
    assert_eq!(api.asked(), ["/v1/pricing"]);
    assert_eq!(api.header("authorization"), "Bearer the-token");
}
