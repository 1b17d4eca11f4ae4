//! Azure's Retail Prices: filtered by service and region, in pages, with no key.

use anyhow::{Context, Result, bail};
use jiff::civil::Date;
use rust_decimal::Decimal;
use serde::Deserialize;

use super::http::{Api, MOST_PAGES};
use super::row::{GLOBAL, Row};
use super::rule::{List, Matcher, global, regional, rule};

/// Fields: meter ; product ; unit ; SKU ; ARM SKU.
#[rustfmt::skip]
pub const SERVICES: &[List] = &[
    regional("Virtual Machines", &[rule("vm", "$1", "hour", ".* ; .* ; 1 Hour ; .* ; (Standard_.+)")]),
    regional("Storage", &[
        rule("managed_disk", "${1}_$2", "month", r"([PES]\d+) ([LZ]RS) Disk ; (?:Premium SSD|Standard SSD|Standard HDD) Managed Disks ; 1/Month"),
        rule("managed_disk", "PremiumV2_LRS", "GB-hour", "Premium LRS Provisioned Capacity ; Azure Premium SSD v2 ; 1 GiB/Hour"),
        rule("managed_disk", "PremiumV2_LRS", "IOPS-hour", "Premium LRS Provisioned IOPS ; Azure Premium SSD v2 ; 1[ /]Hour"),
        rule("managed_disk", "PremiumV2_LRS", "MBps-hour", r"Premium LRS Provisioned Throughput \(MBps\) ; Azure Premium SSD v2 ; 1[ /]Hour"),
        rule("managed_disk", "UltraSSD_LRS", "GB-hour", "Ultra LRS Provisioned Capacity ; Ultra Disks ; 1 GiB/Hour"),
        rule("managed_disk", "UltraSSD_LRS", "IOPS-hour", "Ultra LRS Provisioned IOPS ; Ultra Disks ; 1[ /]Hour"),
        rule("managed_disk", "UltraSSD_LRS", "MBps-hour", r"Ultra LRS Provisioned Throughput \(MBps\) ; Ultra Disks ; 1[ /]Hour"),
        rule("blob_storage", "${1}_$2$3", "GB-month", "(Hot|Cool|Cold|Archive) (?:(RA)-)?(LRS|ZRS|GRS|GZRS) Data Stored ; General Block Blob v2 ; 1 Gi?B/Month"),
        rule("files", "Premium_$1", "GB-month", "Premium ([LZ]RS) Provisioned ; Premium Files ; 1 Gi?B/Month"),
    ]),
    regional("Virtual Network", &[
        rule("public_ip", "$1", "hour", "(Basic|Standard|Global) IPv4 (Static|Dynamic) Public IP ; IP Addresses ; 1 Hour").variant("$2"),
    ]),
    regional("Azure Kubernetes Service", &[
        rule("aks", "Standard", "hour", "Standard Uptime SLA ; Azure Kubernetes Service ; 1 Hour"),
        rule("aks", "LongTermSupport", "hour", "Standard Long Term Support ; Azure Kubernetes Service ; 1 Hour"),
    ]),
    regional("Azure App Service", &[
        rule("app_service", "$1$2", "hour", r".* ; Azure App Service (?:Basic|Standard|Premium v\d) Plan - Linux ; 1 Hour ; ([BSP]\dm?) ?(v\d)?").variant("linux"),
        rule("app_service", "$1$2", "hour", r".* ; Azure App Service (?:Basic|Standard|Premium v\d) Plan ; 1 Hour ; ([BSP]\dm?) ?(v\d)?").variant("windows"),
    ]),
    regional("Application Gateway", &[
        rule("application_gateway", "${1}_v2", "hour", r"\w+ Fixed Cost ; Application Gateway (Basic|Standard|WAF) v2 ; 1[ /]Hour").variant("fixed"),
        rule("application_gateway", "${1}_v2", "hour", r"\w+ Capacity Units ; Application Gateway (Basic|Standard|WAF) v2 ; 1[ /]Hour").variant("capacity_unit"),
    ]),
    regional("Azure Firewall", &[
        rule("firewall", "$1", "hour", "(Basic|Standard|Premium) Deployment ; Azure Firewall ; 1[ /]Hour"),
    ]),
    regional("Container Registry", &[
        rule("container_registry", "$1", "day", "(Basic|Standard|Premium) Registry Unit ; Container Registry ; 1/Day"),
        rule("container_registry", "Premium", "day", "Premium Registry Replication Unit ; Container Registry ; 1/Day").variant("replica"),
    ]),
    regional("Key Vault", &[
        rule("key_vault", "$2", "10k-operations", "(Operations|Advanced Key Operations) ; Key Vault ; 10K ; (Standard|Premium)").variant("$1"),
        rule("key_vault", "$2", "each", "(Automated Key Rotation|Certificate Renewal Request|Secret Renewal) ; Key Vault ; 1|1 Rotation ; (Standard|Premium)").variant("$1"),
        rule("key_vault", "premium", "month", "Premium (HSM-protected (?:Advanced|RSA 2048-bit) Key) ; Key Vault ; 1").variant("$1"),
        rule("managed_hsm", "Standard_B1", "hour", "Standard B1 Instance ; Key Vault HSM Pool ; 1 Hour"),
    ]),
    regional("Azure Database for PostgreSQL", &[
        rule("postgres_flexible", "$1", "hour", r"(B\d+m?s)(?: vCore)? ; .* Flexible Server Burstable BS Series Compute ; 1 Hour"),
        rule("postgres_flexible", "$1", "vCPU-hour", r".* ; .* Flexible Server .* (\w+v\d) Series Compute ; 1 Hour ; (?:1 )?vCore"),
        rule("postgres_flexible", "storage", "GB-month", "Storage Data Stored ; .* Flex(?:ible)? Server Storage ; 1 Gi?B/Month"),
    ]),
    regional("Azure Database for MySQL", &[
        rule("mysql_flexible", "$1", "hour", r"(B\d+m?s)(?: vCore)? ; .* Flexible Server Burstable BS Series Compute ; 1 Hour"),
        rule("mysql_flexible", "$1", "vCPU-hour", r".* ; .* Flexible Server .* (\w+v\d) Series Compute ; 1 Hour ; (?:1 )?vCore"),
        rule("mysql_flexible", "storage", "GB-month", "Storage Data Stored ; .* Flex(?:ible)? Server Storage ; 1 Gi?B/Month"),
    ]),
    regional("Redis Cache", &[
        rule("redis", "${2}_$1", "hour", r"([CP]\d) Cache ; Azure Redis Cache (Basic|Standard|Premium) ; 1 Hour").variant("cache"),
        rule("redis", "${2}_$1", "hour", r"([CP]\d) Cache Instance ; Azure Redis Cache (Standard|Premium) ; 1 Hour").variant("node"),
    ]),
    global("NAT Gateway", &[
        rule("nat_gateway", "gateway", "hour", "Standard Gateway ; NAT Gateway ; 1[ /]Hour"),
        rule("nat_gateway", "data", "GB", "Standard Data Processed ; NAT Gateway ; 1 GB"),
    ]),
    global("Load Balancer", &[
        rule("load_balancer", "additional_rule", "hour", "Standard Overage LB Rules and Outbound Rules ; Load Balancer ; 1[ /]Hour"),
    ]),
    global("Azure DNS", &[
        rule("dns_zone", "zone", "month", "Public Zones? ; Azure DNS ; 1|1/Month"),
        rule("private_dns_zone", "zone", "month", "Private Zones? ; Azure DNS ; 1|1/Month"),
    ]),
];

/// These share an ARM SKU with the ordinary Linux machine.
const LOOK_ALIKES: [&str; 6] =
    ["Windows", "Spot", "Low Priority", "Cloud Services", "CloudServices", "Dedicated Host"];

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Page {
    items: Vec<Meter>,
    next_page_link: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Meter {
    meter_name: String,
    product_name: String,
    unit_of_measure: String,
    sku_name: String,
    arm_sku_name: Option<String>,
    arm_region_name: String,
    r#type: String,
    currency_code: String,
    retail_price: Decimal,
    tier_minimum_units: Decimal,
    effective_start_date: Option<String>,
    effective_end_date: Option<String>,
}

pub async fn fetch(
    api: &Api,
    service: &List,
    region: Option<&str>,
    currency: Option<&str>,
    today: Date,
) -> Result<Vec<Row>> {
    let place =
        region.map(|region| format!(" and armRegionName eq '{region}'")).unwrap_or_default();
    let filter = format!("serviceName eq '{}'{place} and priceType eq 'Consumption'", service.name);
    let mut url = api.url("api/retail/prices");
    url.query_pairs_mut()
        .append_pair("api-version", "2023-01-01-preview")
        .extend_pairs(currency.map(|code| ("currencyCode", format!("'{code}'"))))
        .append_pair("$filter", &filter);
    let (matcher, today, mut rows) = (Matcher::new(service)?, today.to_string(), Vec::new());
    for _ in 0..MOST_PAGES {
        let page: Page = api.page(url).await?;
        let current = page.items.iter().filter(|meter| meter.is_in_force(&today));
        rows.extend(current.filter_map(|meter| meter.row(&matcher, region)));
        match page.next_page_link.filter(|link| !link.is_empty()) {
            Some(link) => url = link.parse().context("the link to its next page is not valid")?,
            None => return Ok(rows),
        }
    }
    bail!("its pages do not end")
}

impl Meter {
    /// Around a change of price, the old and the new one are both listed.
    fn is_in_force(&self, today: &str) -> bool {
        let [start, end] = [&self.effective_start_date, &self.effective_end_date]
            .map(|time| time.as_ref().and_then(|time| time.get(..today.len())));
        start.is_none_or(|start| start <= today) && end.is_none_or(|end| today <= end)
    }

    fn row(&self, matcher: &Matcher, region: Option<&str>) -> Option<Row> {
        let (meter, product, sku) = (&self.meter_name, &self.product_name, &self.sku_name);
        let is_here = match (region, self.arm_region_name.as_str()) {
            (Some(region), listed) => region == listed,
            // DNS is listed by billing zone. The governments' zones have other names.
            (None, listed) => matches!(listed, "" | "Global") || listed.starts_with("Zone "),
        };
        let mentions = |word: &&str| [meter, product, sku].iter().any(|name| name.contains(word));
        if !is_here || self.r#type != "Consumption" || LOOK_ALIKES.iter().any(mentions) {
            return None;
        }
        let arm_sku = self.arm_sku_name.as_deref().unwrap_or_default();
        let found = matcher.find(&[meter, product, &self.unit_of_measure, sku, arm_sku])?;
        let region = region.unwrap_or(GLOBAL);
        Some(found.row(region, &self.currency_code, self.tier_minimum_units, self.retail_price))
    }
}
