"""The allocation report's figures in words."""

from decimal import ROUND_HALF_UP, Decimal

from tagfollow_cli.text import count, shown

from .advice import has_pattern
from .allocation import BeforeAndAfter, BillTotals, Money, Share, Spelling


def money_text(amount: Money, currency: str | None = None) -> str:
    cents = Decimal(amount).quantize(Decimal("0.01"), ROUND_HALF_UP)
    return f"{cents or abs(cents):,} {currency or ''}".rstrip()


def amount_text(share: Share, currency: str | None) -> str:
    """Its money, or without a bill its size."""
    return f"{share.gib:,} GiB" if share.cost is None else money_text(share.cost, currency)


def percent_text(part: Share, whole: Share) -> str:
    """Only none is 0% and only all is 100%. Empty where credits, or a whole of nothing, leave no meaning to it."""
    some, total = (Decimal(share.gib if share.cost is None else share.cost) for share in (part, whole))
    if total <= 0 or not 0 <= some <= total:
        return ""
    percent = (some * 100 / total).quantize(Decimal(1), ROUND_HALF_UP)
    if 0 < some < total and percent in (0, 100):
        return "<1%" if percent == 0 else ">99%"
    return f"{percent}%"


def summary(key: str, total: Share, unallocated: BeforeAndAfter, bill: BillTotals | None, *, is_partial: bool) -> str:
    if not total.count:
        return "No disk could be read." if is_partial else "There is no disk in scope."
    currency = bill.currency if bill else None

    def part(share: Share) -> str:
        percent = percent_text(share, total)
        return amount_text(share, currency) + (f" ({percent})" if percent else "")

    resources = count(total.count, "resource") + (" that could be read" if is_partial else "")
    return (
        f"Of {amount_text(total, currency)} on {resources}, {part(unallocated.now)} has no {shown(key)} now, "
        f"and {part(unallocated.after)} would have none after apply."
    )


def spelling_text(spelling: Spelling) -> str:
    what = "The key" if spelling.key is None else f"The {shown(spelling.key)} value"
    others = ", ".join(f"{shown(text)} ({number:,})" for text, number in spelling.wrong.items())
    by_hand = "" if has_pattern(spelling.right) else "; no pattern can name a *, so edit those by hand"
    return f"{what} {shown(spelling.right)} is also spelt {others}{by_hand}."
