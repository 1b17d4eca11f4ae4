terraform {
  required_providers {
    aws = { source = "hashicorp/aws" }
  }
}

variable "disk" {}

module "template" {
  source = "./template"
  disk   = var.disk
}

resource "aws_autoscaling_group" "this" {
  availability_zones = ["eu-west-1a"]
  min_size           = 2
  max_size           = 9

  launch_template { id = module.template.id }
}
