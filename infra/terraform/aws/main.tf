terraform {
  required_version = ">= 1.6"

  required_providers {
    aws = {
      source  = "hashicorp/aws"
      version = ">= 6.0"
    }
  }
}

data "aws_partition" "this" {}
data "aws_region" "this" {}
data "aws_caller_identity" "this" {}

locals {
  partition = data.aws_partition.this.partition
  region    = data.aws_region.this.region
  account   = data.aws_caller_identity.this.account_id
  here      = "${local.region}:${local.account}"

  shared = "${path.module}/../../aws/shared"

  # The conditions that the shared files name, as template.yaml defines them. Always applies where they name none.
  conditions = {
    Always                 = true
    FollowsNic             = var.follow_nic
    FollowsIp              = var.follow_ip
    FollowsNicOrIp         = var.follow_nic || var.follow_ip
    FollowsSnapshot        = var.follow_snapshot
    FollowsImage           = var.follow_image
    FollowsSnapshotOrImage = var.follow_snapshot || var.follow_image
    HasEc2Pins             = length(var.pinned_ec2_ids) > 0
    HasLoadBalancerPins    = length(var.pinned_load_balancer_arns) > 0
    HasPinFilters          = length(var.pin_filter_types) > 0
    HasPinFilterReads      = length(var.pin_filter_reads) > 0
  }
}
