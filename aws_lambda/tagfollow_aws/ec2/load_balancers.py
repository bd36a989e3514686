"""The tags of pinned load balancers. They have their own API, which deletes a tag by key whatever its value."""

from functools import cache
from typing import Any

from tagfollow.cloud.pace import Bucket, retry_read
from tagfollow.cloud.protocol import Veto
from tagfollow.errors import CloudError
from tagfollow.model import Tags
from tagfollow_aws.sdk import ONE_TRY, Clients, errors


class LoadBalancers:
    def __init__(self, clients: Clients, rate: float) -> None:
        self._client = cache(lambda service: clients(service, config=ONE_TRY))
        self._calls = Bucket(20, 3, rate)

    def tags(self, arn: str) -> dict[str, str] | None:
        """Return the load balancer's tags, or None if it does not exist."""

        def read() -> Any:
            self._calls.take()
            return self._call(arn, "describe_tags")

        try:
            (description,) = retry_read(read)["TagDescriptions"]
        except CloudError as error:
            if error.code == "LoadBalancerNotFound":
                return None
            raise
        return {tag["Key"]: tag.get("Value", "") for tag in description.get("Tags", ())}

    def tag(self, arn: str, tags: Tags, remove: bool, veto: Veto) -> CloudError | None:
        if vetoed := self._calls.admit([arn], veto):
            return vetoed[arn]
        try:
            if not remove:
                self._call(arn, "add_tags", Tags=[{"Key": key, "Value": value} for key, value in tags.items()])
            elif _classic_name(arn):
                self._call(arn, "remove_tags", Tags=[{"Key": key} for key in tags])
            else:
                self._call(arn, "remove_tags", TagKeys=list(tags))
        except CloudError as error:
            return error
        return None

    def _call(self, arn: str, operation: str, **request: Any) -> Any:
        with errors():
            if name := _classic_name(arn):
                return getattr(self._client("elb"), operation)(LoadBalancerNames=[name], **request)
            return getattr(self._client("elbv2"), operation)(ResourceArns=[arn], **request)


def _classic_name(arn: str) -> str | None:
    return arn.rpartition("/")[2] if arn.count("/") == 1 else None
