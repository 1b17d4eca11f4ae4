provider "aws" {
  region                      = "us-east-1"
  access_key                  = "dummy"
  secret_key                  = "dummy"
  skip_credentials_validation = true
  skip_metadata_api_check     = true
  skip_requesting_account_id  = true
}

provider "aws" {
  alias                       = "ireland"
  region                      = "eu-west-1"
  access_key                  = "dummy"
  secret_key                  = "dummy"
  skip_credentials_validation = true
  skip_metadata_api_check     = true
  skip_requesting_account_id  = true
}

resource "aws_instance" "resized" {
  ami           = "ami-00000000"
  instance_type = "t3.large"
}

resource "aws_ebs_volume" "replaced" {
  availability_zone = "us-east-1b"
  size              = 200
}

resource "aws_ebs_volume" "counted" {
  count             = 2
  availability_zone = "us-east-1a"
  size              = 10
}

module "fleet" {
  source    = "./fleet"
  for_each  = { large = 50, small = 20 }
  providers = { aws = aws.ireland }
  disk      = each.value
}

resource "aws_ecs_task_definition" "api" {
  family                = "api"
  cpu                   = 512
  memory                = 2048
  container_definitions = jsonencode([{ name = "api", image = "api" }])
}

resource "aws_ecs_service" "api" {
  name            = "api"
  launch_type     = "FARGATE"
  desired_count   = 3
  task_definition = aws_ecs_task_definition.api.arn
}

resource "aws_db_instance" "main" {
  engine            = "postgres"
  instance_class    = "db.t3.large"
  allocated_storage = 50
}

resource "aws_elasticache_replication_group" "cache" {
  replication_group_id = "cache"
  description          = "cache"
  node_type            = "cache.t4g.small"
  num_cache_clusters   = 2
}

resource "aws_nat_gateway" "out" { subnet_id = "subnet-00000000" }
