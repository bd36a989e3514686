"""tagfollow on AWS: events, EC2, the DynamoDB ledger and the Lambda handler."""

from tagfollow.model import TagRules

__all__: list[str] = []

RULES = TagRules(ignore_case=False, max_key=128, reserved=("aws:",), terraform={"os": "root_block_device[0].tags"})
