terraform {
  required_providers {
    aws = { source = "hashicorp/aws" }
  }
}

variable "disk" {}

resource "aws_launch_template" "this" {
  instance_type = "t3.micro"

  block_device_mappings {
    device_name = "/dev/xvda"
    ebs { volume_size = var.disk }
  }
}

output "id" { value = aws_launch_template.this.id }
