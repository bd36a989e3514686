locals {
  events = yamldecode(file("${local.shared}/events.yaml"))

  patterns = { for name, rule in local.events : name => rule.Pattern if local.conditions[try(rule.When, "Always")] }

  # The enabled API calls of each pattern that lists some. An item is a name, or { CONDITION = name }.
  calls = {
    for name, pattern in local.patterns : name => {
      eventName = flatten([
        for item in pattern.detail.eventName :
        [for condition, call in try({ Always = tostring(item) }, item) : call if local.conditions[condition]]
      ])
    } if can(pattern.detail.eventName)
  }

  rules = {
    for name, pattern in local.patterns :
    name => jsonencode(merge(pattern, { detail = merge(pattern.detail, try(local.calls[name], {})) }))
  }
}

resource "aws_cloudwatch_event_rule" "events" {
  for_each = local.rules

  name          = "tagfollow-${each.key}"
  event_pattern = each.value
  tags          = var.tags
}

resource "aws_cloudwatch_event_target" "events" {
  for_each = local.rules

  rule      = aws_cloudwatch_event_rule.events[each.key].name
  target_id = "queue"
  arn       = local.queue_arn

  # EventBridge does not retry a denied delivery.
  depends_on = [aws_sqs_queue_policy.work]
}
