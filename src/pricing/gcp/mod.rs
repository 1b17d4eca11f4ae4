//! GCP's billing catalog: every region of a service together, in pages, with the operator's key.

pub(super) mod machines;

use std::collections::BTreeSet;

use anyhow::{Result, bail};
use rust_decimal::Decimal;
use serde::Deserialize;

use super::http::{Api, MOST_PAGES};
use super::row::{GLOBAL, Row, beyond_doubt};
use super::rule::{List, Matcher, global, regional, rule};

pub const SUSTAINED_USE: &str = "sustained_use";
const COMPUTE_ENGINE: &str = "6F81-5844-456A";

/// Fields: description ; unit. The `gce` rates for cores, memory and GPUs go to [`machines`].
#[rustfmt::skip]
pub const SERVICES: &[List] = &[
    regional(COMPUTE_ENGINE, &[
        rule("gce", "$1", "vCPU-hour", r"([A-Z]\d[A-Z]?)(?: AMD| Arm| Predefined| Memory-optimized)? Instance Core running in .+ ; h"),
        rule("gce", "$1", "GB-hour", r"([A-Z]\d[A-Z]?)(?: AMD| Arm| Predefined| Memory-optimized)? Instance Ram running in .+ ; GiBy\.h"),
        rule("gce", "c2", "vCPU-hour", "Compute optimized (?:Instance )?Core running in .+ ; h"),
        rule("gce", "c2", "GB-hour", r"Compute optimized (?:Instance )?Ram running in .+ ; GiBy\.h"),
        rule("gce", "m1", "vCPU-hour", "Memory-optimized Instance Core running in .+ ; h"),
        rule("gce", "m1", "GB-hour", r"Memory-optimized Instance Ram running in .+ ; GiBy\.h"),
        rule("gce", "a2", "GPU-hour", "Nvidia Tesla A100 GPU running in .+ ; h"),
        rule("gce", "g2", "GPU-hour", "Nvidia L4 GPU running in .+ ; h"),
        rule("gce", "f1-micro", "hour", "Micro Instance with burstable CPU running in .+ ; h"),
        rule("gce", "g1-small", "hour", "Small Instance with 1 VCPU running in .+ ; h"),
        rule("disk", "pd-standard", "GB-month", r"(?:(Regional) )?Storage PD Capacity(?: in .+)? ; GiBy\.mo").variant("$1"),
        rule("disk", "pd-balanced", "GB-month", r"(?:(Regional) )?Balanced PD Capacity(?: in .+)? ; GiBy\.mo").variant("$1"),
        rule("disk", "pd-ssd", "GB-month", r"(?:(Regional) )?SSD backed PD Capacity(?: in .+)? ; GiBy\.mo").variant("$1"),
        rule("disk", "pd-extreme", "GB-month", r"Extreme PD Capacity(?: in .+)? ; GiBy\.mo"),
        rule("disk", "pd-extreme", "IOPS-month", "Extreme PD IOPS(?: in .+)? ; mo"),
        rule("disk", "hyperdisk-extreme", "GB-month", r"Hyperdisk Extreme Capacity(?: in .+)? ; GiBy\.mo"),
        rule("disk", "hyperdisk-extreme", "IOPS-month", "Hyperdisk Extreme IOPS(?: in .+)? ; mo"),
        rule("disk", "local-ssd", "GB-month", r"SSD backed Local Storage(?: in .+)? ; GiBy\.mo"),
        rule("disk", "snapshot", "GB-month", r"Storage PD Snapshot(?: in .+)? ; GiBy\.mo"),
        rule("public_ip", "in_use", "hour", "External IP Charge on a Standard VM ; h"),
        rule("public_ip", "idle", "hour", "Static Ip Charge(?: in .+)? ; h"),
    ]),
    // Networking
    global("E505-1604-58F8", &[
        // Billed for each machine, up to 32.
        rule("nat", "gateway_max", "hour", "Networking Cloud Nat Gateway Uptime ; h").times(32),
        rule("nat", "data", "GB", "Networking Cloud Nat Data Processing ; GiBy"),
        rule("vpn", "tunnel", "hour", "Networking Cloud VPN Tunnel.* ; h"),
        rule("load_balancer", "additional_rule", "hour", "Cloud Load Balancer Forwarding Rule Additional.* ; h"),
    ]),
    // Cloud Storage
    regional("95FF-2EF5-5EA1", &[
        rule("gcs", "$1", "GB-month", r"(Standard|Nearline|Coldline|Archive) Storage [^(\n]+ ; GiBy\.mo"),
    ]),
    // Cloud SQL
    regional("9662-B51E-5089", &[
        rule("cloud_sql", "cpu", "vCPU-hour", "Cloud SQL for (?:MySQL|PostgreSQL): (Zonal|Regional) - vCPU in .+ ; h").variant("$1"),
        rule("cloud_sql", "memory", "GB-hour", r"Cloud SQL for (?:MySQL|PostgreSQL): (Zonal|Regional) - RAM in .+ ; GiBy\.h").variant("$1"),
        rule("cloud_sql", "db-f1-micro", "hour", "Cloud SQL for (?:MySQL|PostgreSQL): (Zonal|Regional) - Micro instance in .+ ; h").variant("$1"),
        rule("cloud_sql", "db-g1-small", "hour", "Cloud SQL for (?:MySQL|PostgreSQL): (Zonal|Regional) - Small instance in .+ ; h").variant("$1"),
        rule("cloud_sql", "PD_SSD", "GB-month", r"Cloud SQL for (?:MySQL|PostgreSQL): (Zonal|Regional) - Standard storage in .+ ; GiBy\.mo").variant("$1"),
        rule("cloud_sql", "PD_HDD", "GB-month", r"Cloud SQL for (?:MySQL|PostgreSQL): (Zonal|Regional) - Low cost storage in .+ ; GiBy\.mo").variant("$1"),
    ]),
    // Memorystore
    regional("5AF5-2C11-D467", &[
        rule("redis", "$2", "GB-hour", r"Redis Capacity (Basic|Standard) (M\d)(?: .+)? ; GiBy\.h").variant("$1"),
    ]),
    global("CCD8-9BF1-090E", &[rule("gke", "cluster", "hour", "(?:Zonal|Regional) Kubernetes Clusters ; h")]),
    global("EE2F-D110-890C", &[rule("kms", "software_key_version", "month", "Active software symmetric key versions ; mo")]),
    global("FA26-5236-B8B5", &[rule("dns_zone", "zone", "month", "ManagedZone ; mo")]),
];

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Page {
    skus: Vec<Sku>,
    #[serde(default)]
    next_page_token: String,
}

/// The catalog may leave out any field that is empty or zero.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Sku {
    description: String,
    category: Category,
    service_regions: Vec<String>,
    pricing_info: Vec<PricingInfo>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Category {
    usage_type: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct PricingInfo {
    pricing_expression: Expression,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Expression {
    usage_unit: String,
    tiered_rates: Vec<Tier>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Tier {
    start_usage_amount: Decimal,
    unit_price: Money,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Money {
    currency_code: String,
    units: Decimal,
    nanos: i64,
}

pub async fn fetch(
    api: &Api,
    service: &List,
    regions: &BTreeSet<String>,
    currency: Option<&str>,
) -> Result<Vec<Row>> {
    let (matcher, mut token, mut rows) = (Matcher::new(service)?, None, Vec::new());
    for _ in 0..MOST_PAGES {
        let mut url = api.url(&format!("v1/services/{}/skus", service.name));
        url.query_pairs_mut()
            .append_pair("currencyCode", currency.unwrap_or("USD"))
            .extend_pairs(token.map(|token: String| ("pageToken", token)));
        let page: Page = api.page(url).await?;
        rows.extend(page.skus.iter().filter_map(|sku| sku.rows(&matcher, regions)).flatten());
        if page.next_page_token.is_empty() {
            let is_compute = service.name == COMPUTE_ENGINE;
            return Ok(if is_compute { machines::assemble(beyond_doubt(rows)) } else { rows });
        }
        token = Some(page.next_page_token);
    }
    bail!("its pages do not end")
}

impl Sku {
    fn rows(&self, matcher: &Matcher, regions: &BTreeSet<String>) -> Option<Vec<Row>> {
        let pricing = &self.pricing_info.first()?.pricing_expression;
        if self.category.usage_type != "OnDemand" {
            return None;
        }
        let found = matcher.find(&[&self.description, &pricing.usage_unit])?;
        // A free first tier is the whole account's allowance, which one resource cannot count on.
        let paid =
            pricing.tiered_rates.iter().skip_while(|tier| tier.unit_price.amount().is_zero());
        let mut rows = Vec::new();
        for region in
            regions.iter().map(String::as_str).chain([GLOBAL]).filter(|it| self.serves(it))
        {
            rows.extend(paid.clone().enumerate().map(|(index, tier)| {
                let from = if index == 0 { Decimal::ZERO } else { tier.start_usage_amount };
                found.row(region, &tier.unit_price.currency_code, from, tier.unit_price.amount())
            }));
        }
        Some(rows)
    }

    fn serves(&self, region: &str) -> bool {
        let lists = |name: &str| self.service_regions.iter().any(|listed| listed == name);
        match region.strip_suffix("-multi") {
            Some(continent) => lists(continent) || (continent == "europe" && lists("eu")),
            // Storage that spans regions is listed under each of them too.
            None => {
                lists(region) && !(region.contains('-') && self.description.ends_with("-region"))
            }
        }
    }
}

impl Money {
    fn amount(&self) -> Decimal {
        self.units.saturating_add(Decimal::new(self.nanos, 9))
    }
}
