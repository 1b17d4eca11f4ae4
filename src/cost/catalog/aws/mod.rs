mod compute;
mod data;

use super::{Cloud, Items, hourly, monthly, processed, requests};
use crate::config::Meter;
use crate::cost::item::Item;
use crate::cost::object::{Gap, Object, exclude};

#[rustfmt::skip]
pub const CLOUD: Cloud = Cloud {
    name: "aws",
    currency: "USD",
    region,
    default_region: |it| it.aws_region.clone(),
    types: &[
        ("aws_instance", "Machine and its inline volumes", compute::instance),
        ("aws_ebs_volume", "Size, IOPS and throughput", compute::ebs_volume),
        ("aws_autoscaling_group", "Desired or least number of its template's machines", compute::group),
        ("aws_eks_cluster", "Cluster, and extended support for an old version", compute::eks_cluster),
        ("aws_eks_node_group", "Desired number of machines and disks", compute::node_group),
        ("aws_ecs_service", "Fargate CPU and memory of the desired tasks", compute::ecs_service),
        ("aws_db_instance", "MySQL, MariaDB or PostgreSQL: instance, storage, IOPS and throughput", data::database),
        ("aws_rds_cluster", "Aurora's storage and I/O are named as usage", data::aurora_cluster),
        ("aws_rds_cluster_instance", "Aurora instance; `capacity_units` if serverless", data::aurora_instance),
        ("aws_elasticache_cluster", "Nodes", data::cache_cluster),
        ("aws_elasticache_replication_group", "Nodes of all shards", data::cache_group),
        ("aws_s3_bucket", "Standard class: `storage_gb`, `get_requests`, `put_requests`", data::bucket),
        ("aws_efs_file_system", "Provisioned throughput; `storage_gb`", data::file_system),
        ("aws_lb", "Hours; `capacity_units`", load_balancer),
        ("aws_alb", "Hours; `capacity_units`", load_balancer),
        ("aws_elb", "Hours; `data_gb`", |_| gateway("load_balancer", "classic")),
        ("aws_nat_gateway", "Hours; `data_gb`", |_| gateway("nat_gateway", "gateway")),
        ("aws_ec2_transit_gateway_vpc_attachment", "Hours; `data_gb`", |_| gateway("transit_gateway", "vpc_attachment")),
        ("aws_vpc_endpoint", "An interface in each subnet; `data_gb`", endpoint),
        ("aws_vpn_connection", "Hours", |_| Ok(vec![hourly("vpn", "connection")])),
        ("aws_eip", "Hours", |_| Ok(vec![hourly("public_ip", "in_use")])),
        ("aws_route53_zone", "Zone", |_| Ok(vec![monthly("route53", "zone"), Item::unlisted_usage()])),
        ("aws_kms_key", "Key; `requests`", key),
        ("aws_kms_external_key", "Key; `requests`", key),
        ("aws_kms_replica_key", "Key; `requests`", key),
        ("aws_secretsmanager_secret", "Secret and replicas; `requests`", secret),
    ],
    by_use: "aws_api_gateway_rest_api aws_apigatewayv2_api aws_athena_workgroup aws_backup_vault \
        aws_cloudfront_function aws_cloudwatch_event_bus aws_cloudwatch_log_group \
        aws_ebs_snapshot aws_ecr_repository aws_eks_fargate_profile aws_flow_log \
        aws_lambda_function aws_sfn_state_machine aws_sns_topic aws_sqs_queue",
    free: "aws_iam_* aws_default_* aws_vpc aws_vpc_dhcp_options* aws_vpc_security_group_* \
        aws_subnet aws_*_subnet_group aws_*_parameter_group aws_internet_gateway* \
        aws_egress_only_internet_gateway aws_route aws_route_table* aws_network_acl* \
        aws_main_route_table_association aws_network_interface* aws_security_group* aws_key_pair \
        aws_launch_template aws_launch_configuration aws_placement_group aws_volume_attachment \
        aws_eip_association aws_ec2_tag aws_ec2_managed_prefix_list* aws_ec2_transit_gateway \
        aws_ec2_transit_gateway_route* aws_vpc_peering_connection* aws_vpc_endpoint_policy \
        aws_vpc_ipv4_cidr_block_association aws_vpc_endpoint_route_table_association \
        aws_customer_gateway aws_vpn_gateway* aws_vpn_connection_route aws_kms_alias aws_kms_grant \
        aws_kms_key_policy aws_lambda_permission aws_lambda_alias aws_lambda_layer_version* \
        aws_lambda_function_url aws_lb_listener* aws_lb_target_group* aws_alb_listener* \
        aws_alb_target_group* aws_elb_attachment aws_s3_bucket_acl aws_s3_bucket_policy \
        aws_s3_bucket_ownership_controls aws_s3_*_public_access_block aws_s3_bucket_versioning \
        aws_s3_bucket_cors_configuration aws_s3_bucket_lifecycle_configuration \
        aws_s3_bucket_logging aws_s3_bucket_notification aws_s3_bucket_website_configuration \
        aws_s3_bucket_server_side_encryption_configuration aws_autoscaling_attachment \
        aws_autoscaling_group_tag aws_autoscaling_lifecycle_hook aws_autoscaling_notification \
        aws_ecs_cluster aws_ecs_cluster_capacity_providers aws_ecs_capacity_provider \
        aws_ecs_task_definition aws_eks_access_* aws_eks_identity_provider_config \
        aws_eks_pod_identity_association aws_ecr_*_policy aws_efs_mount_target \
        aws_efs_access_point aws_efs_file_system_policy aws_db_option_group aws_elasticache_user* \
        aws_route53_record aws_route53_zone_association aws_acm_certificate_validation \
        aws_secretsmanager_secret_* aws_sns_topic_policy aws_sns_topic_subscription \
        aws_sqs_queue_* aws_cloudwatch_event_rule aws_cloudwatch_event_target \
        aws_cloudwatch_log_stream aws_cloudwatch_log_resource_policy aws_cloudfront_*_policy \
        aws_cloudfront_origin_access_* aws_api_gateway_deployment aws_api_gateway_integration* \
        aws_api_gateway_method aws_api_gateway_method_response aws_api_gateway_resource \
        aws_apigatewayv2_integration aws_apigatewayv2_route aws_organizations_* aws_ssoadmin_* \
        aws_identitystore_* aws_ram_* aws_ebs_encryption_by_default aws_resourcegroups_group",
};

fn region(it: &Object) -> Result<Option<String>, Gap> {
    // These all agree with the provider, so one that is hidden is no loss.
    let text = |name| it.text(name).ok().flatten();
    let of_arn = || text("arn")?.split(':').nth(3).filter(|region| !region.is_empty());
    // A local zone keeps its suffix, as it has prices of its own.
    let of_zone = || Some(text("availability_zone")?.trim_end_matches(char::is_alphabetic));
    let own = it.text("region")?.or_else(of_arn).or_else(of_zone);
    Ok(own.map(Into::into).or_else(|| it.provider_setting("region")))
}

fn gateway(service: &str, sku: &str) -> Items {
    Ok(vec![hourly(service, sku), processed(service)])
}

fn load_balancer(it: &Object) -> Items {
    let kind = it.text("load_balancer_type")?.unwrap_or("application");
    let capacity = Item::new("load_balancer", kind, "LCU-hour").variant("lcu");
    Ok(vec![hourly("load_balancer", kind), capacity.per(Meter::CapacityUnits)])
}

fn endpoint(it: &Object) -> Items {
    let kind = it.text("vpc_endpoint_type")?.unwrap_or("Gateway");
    if kind == "Gateway" {
        return Ok(Vec::new());
    }
    exclude("endpoints of this kind", kind != "Interface")?;
    let subnets = it.length("subnet_ids")?.unwrap_or(1.into());
    Ok(vec![hourly("vpc_endpoint", "interface").times(subnets), processed("vpc_endpoint")])
}

fn key(_: &Object) -> Items {
    Ok(vec![monthly("kms", "key"), requests("kms")])
}

fn secret(it: &Object) -> Items {
    let copies = it.blocks("replica")?.len() + 1;
    Ok(vec![monthly("secrets_manager", "secret").times(copies.into()), requests("secrets_manager")])
}
