//! AWS's offer files: one for each offer and region, with no key and no filter.

mod offer_file;

use anyhow::Result;

use super::Row;
use super::http::Api;
use super::rule::{List, Matcher, global, regional, rule};

const LARGEST_FILE: u64 = 4 << 30;

/// Fields: usage type without its region ; operation ; instance type ; engine, or else the system,
/// tenancy, software and capacity status.
#[rustfmt::skip]
pub const OFFERS: &[List] = &[
    regional("AmazonEC2", &[
        rule("ec2", "$1", "hour", "BoxUsage.* ; RunInstances ; (.+) ; Linux Shared NA Used"),
        rule("ebs", "$1", "GB-month", r"EBS:VolumeUsage\.(gp2|gp3|io2|sc1|st1)"),
        rule("ebs", "io1", "GB-month", r"EBS:VolumeUsage\.piops"),
        rule("ebs", "standard", "GB-month", "EBS:VolumeUsage"),
        rule("ebs", "$1", "IOPS-month", r"EBS:VolumeP-IOPS\.(gp3|io2)"),
        rule("ebs", "io2", "IOPS-month", r"EBS:VolumeP-IOPS\.io2\.tier2").tier_from(32_000),
        rule("ebs", "io2", "IOPS-month", r"EBS:VolumeP-IOPS\.io2\.tier3").tier_from(64_000),
        rule("ebs", "io1", "IOPS-month", r"EBS:VolumeP-IOPS\.piops"),
        rule("ebs", "gp3", "MBps-month", r"EBS:VolumeP-Throughput\.gp3"),
        rule("nat_gateway", "gateway", "hour", "NatGateway-Hours"),
        rule("nat_gateway", "data", "GB", "NatGateway-Bytes"),
    ]),
    regional("AmazonRDS", &[
        rule("rds_mysql", "$2", "hour", "(?:Instance|(Multi-AZ))Usage(?::.+)? ; .* ; (.+) ; MySQL").variant("$1"),
        rule("rds_mariadb", "$2", "hour", "(?:Instance|(Multi-AZ))Usage(?::.+)? ; .* ; (.+) ; MariaDB").variant("$1"),
        rule("rds_postgres", "$2", "hour", "(?:Instance|(Multi-AZ))Usage(?::.+)? ; .* ; (.+) ; PostgreSQL").variant("$1"),
        rule("aurora_mysql", "$1", "hour", "InstanceUsage:.+ ; .* ; (.+) ; Aurora MySQL"),
        rule("aurora_mysql", "$1", "hour", "InstanceUsageIOOptimized:.+ ; .* ; (.+) ; Aurora MySQL").variant("io_optimized"),
        rule("aurora_mysql", "db.serverless", "ACU-hour", "Aurora:ServerlessV2Usage ; .* ; .* ; Aurora MySQL"),
        rule("aurora_postgres", "$1", "hour", "InstanceUsage:.+ ; .* ; (.+) ; Aurora PostgreSQL"),
        rule("aurora_postgres", "$1", "hour", "InstanceUsageIOOptimized:.+ ; .* ; (.+) ; Aurora PostgreSQL").variant("io_optimized"),
        rule("aurora_postgres", "db.serverless", "ACU-hour", "Aurora:ServerlessV2Usage ; .* ; .* ; Aurora PostgreSQL"),
        rule("rds_storage", "$2", "GB-month", "RDS:(?:(Multi-AZ)-)?(GP2|GP3)-Storage ; .* ; .* ; Any|MySQL|PostgreSQL").variant("$1"),
        rule("rds_storage", "io1", "GB-month", "RDS:(?:(Multi-AZ)-)?PIOPS-Storage ; .* ; .* ; Any|MySQL|PostgreSQL").variant("$1"),
        rule("rds_storage", "io2", "GB-month", "RDS:(?:(Multi-AZ)-)?PIOPS-Storage-IO2 ; .* ; .* ; Any|MySQL|PostgreSQL").variant("$1"),
        rule("rds_storage", "standard", "GB-month", "RDS:(?:(Multi-AZ)-)?StorageUsage ; .* ; .* ; Any|MySQL|PostgreSQL").variant("$1"),
        rule("rds_storage", "$2", "IOPS-month", "RDS:(?:(Multi-AZ)-)?(GP3|IO2)-PIOPS ; .* ; .* ; Any|MySQL|PostgreSQL").variant("$1"),
        rule("rds_storage", "io1", "IOPS-month", "RDS:(?:(Multi-AZ)-)?PIOPS ; .* ; .* ; Any|MySQL|PostgreSQL").variant("$1"),
        rule("rds_storage", "gp3", "MBps-month", "RDS:(?:(Multi-AZ)-)?GP3-Throughput ; .* ; .* ; Any|MySQL|PostgreSQL").variant("$1"),
    ]),
    regional("AmazonElastiCache", &[
        rule("elasticache", "$1", "hour", "NodeUsage:.+ ; .* ; (.+) ; (Memcached|Redis|Valkey)").variant("$2"),
    ]),
    regional("AWSELB", &[
        rule("load_balancer", "classic", "hour", "LoadBalancerUsage ; LoadBalancing"),
        rule("load_balancer", "$1", "hour", "LoadBalancerUsage ; LoadBalancing:(Application|Network|Gateway)"),
        rule("load_balancer", "$1", "LCU-hour", "LCUUsage ; LoadBalancing:(Application|Network|Gateway)").variant("lcu"),
    ]),
    regional("AmazonVPC", &[
        rule("public_ip", "in_use", "hour", "PublicIPv4:InUseAddress"),
        rule("public_ip", "idle", "hour", "PublicIPv4:IdleAddress"),
        rule("transit_gateway", "vpc_attachment", "hour", "TransitGateway-Hours ; TransitGatewayVPC"),
        rule("vpc_endpoint", "interface", "hour", "VpcEndpoint-Hours"),
        rule("vpn", "connection", "hour", r"VPN-Usage-Hours:ipsec\.1"),
    ]),
    regional("AmazonEKS", &[
        rule("eks", "cluster", "hour", "AmazonEKS-Hours:perCluster"),
        rule("eks", "extended_support_surcharge", "hour", "AmazonEKS-Hours:extendedSupport"),
    ]),
    regional("AmazonECS", &[
        rule("fargate", "x86_64", "vCPU-hour", "Fargate-vCPU-Hours:perCPU").variant("cpu"),
        rule("fargate", "x86_64", "GB-hour", "Fargate-GB-Hours").variant("memory"),
        rule("fargate", "arm64", "vCPU-hour", "Fargate-ARM-vCPU-Hours:perCPU").variant("cpu"),
        rule("fargate", "arm64", "GB-hour", "Fargate-ARM-GB-Hours").variant("memory"),
    ]),
    regional("AmazonEFS", &[
        rule("efs", "standard", "GB-month", "TimedStorage-ByteHrs"),
        rule("efs", "one_zone", "GB-month", "TimedStorage-Z-ByteHrs"),
        rule("efs", "provisioned_throughput", "MBps-month", "ProvisionedTP-MiBpsHrs"),
    ]),
    regional("AmazonS3", &[
        rule("s3", "standard", "GB-month", "TimedStorage-ByteHrs"),
        rule("s3", "standard_ia", "GB-month", "TimedStorage-SIA-ByteHrs"),
        rule("s3", "glacier_ir", "GB-month", "TimedStorage-GIR-ByteHrs"),
        rule("s3", "standard", "request", "Requests-Tier1").variant("put"),
        rule("s3", "standard", "request", "Requests-Tier2").variant("get"),
    ]),
    regional("awskms", &[
        rule("kms", "key", "month", "KMS-Keys"),
        rule("kms", "request", "request", "KMS-Requests"),
    ]),
    regional("AWSSecretsManager", &[
        rule("secrets_manager", "secret", "month", "AWSSecretsManager-Secrets?"),
        rule("secrets_manager", "request", "request", "AWSSecretsManager-?APIRequests?"),
    ]),
    global("AmazonRoute53", &[rule("route53", "zone", "month", "HostedZone")]),
];

pub async fn fetch(api: &Api, offer: &List, region: Option<&str>) -> Result<Vec<Row>> {
    let folder = region.map(|region| format!("{region}/")).unwrap_or_default();
    let url = api.url(&format!("offers/v1.0/aws/{}/current/{folder}index.json", offer.name));
    let reader = offer_file::Reader::new(Matcher::new(offer)?, region)?;
    api.stream(url, LARGEST_FILE, move |body| reader.rows(body)).await
}
