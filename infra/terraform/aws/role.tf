locals {
  # The ARNs are spelt out, so that the first plan shows the whole policy.
  rights = yamldecode(templatefile("${local.shared}/rights.yaml", {
    Partition              = local.partition
    Region                 = local.region
    AccountId              = local.account
    Logs                   = { Arn = "arn:${local.partition}:logs:${local.here}:log-group:${aws_cloudwatch_log_group.functions.name}:*" }
    Queue                  = { Arn = local.queue_arn }
    PinnedEc2Arns          = jsonencode([for id in var.pinned_ec2_ids : "arn:*:ec2:*:*:*/${id}"])
    PinnedLoadBalancerArns = jsonencode(var.pinned_load_balancer_arns)
    PinFilterArns          = jsonencode([for type in var.pin_filter_types : "arn:*:ec2:*:*:${type}/*"])
    PinFilterReads         = jsonencode(var.pin_filter_reads)
    PinFilterKeys          = jsonencode(var.pin_filter_keys)
  }))

  statements = [
    for right in local.rights : merge(
      { Effect = "Allow" },
      { for key, value in right : key => value if !contains(["When", "Why"], key) },
      {
        # Keep the enabled items. An item is a string, or { CONDITION = string }.
        for key in ["Action", "Resource"] : key => flatten([
          for item in right[key] :
          [for condition, value in try({ Always = tostring(item) }, item) : value if local.conditions[condition]]
        ])
      },
    ) if local.conditions[try(right.When, "Always")]
  ]
}

resource "aws_iam_role" "functions" {
  # An account's regions share one set of role names.
  name                 = "tagfollow-${local.region}"
  permissions_boundary = var.permissions_boundary_arn
  tags                 = var.tags

  assume_role_policy = jsonencode({
    Version   = "2012-10-17"
    Statement = [{ Effect = "Allow", Principal = { Service = "lambda.amazonaws.com" }, Action = "sts:AssumeRole" }]
  })
}

resource "aws_iam_role_policy" "functions" {
  name = "tagfollow"
  role = aws_iam_role.functions.name

  policy = jsonencode({
    Version   = "2012-10-17"
    Statement = local.statements
  })
}
