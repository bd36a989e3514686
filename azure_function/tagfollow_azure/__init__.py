"""tagfollow on Azure: events, ARM, the Table Storage ledger and the triggers."""

from tagfollow.model import TagRules

__all__: list[str] = []

RULES = TagRules(ignore_case=True, max_key=512, forbidden="<>%&\\?/", enforcer="Azure Policy")
