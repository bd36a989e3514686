"""A region as a place to deploy to. Only the command uses this."""

from collections.abc import Callable, Iterator
from typing import Any

from tagfollow.errors import CloudError
from tagfollow.provider import ScopeOptions, Target
from tagfollow.report import Failure

from .scopes import AwsScope, chosen_scopes
from .sdk import errors

_ABSENT = ("ResourceNotFoundException", "NonExistentQueue", "QueueDoesNotExist")


class AwsTarget:
    def __init__(self, scope: AwsScope) -> None:
        self.scope = scope
        self._chosen_by = dict(zip(scope.arguments[::2], scope.arguments[1::2], strict=True))
        self.name = self._chosen_by["--region"]

    @property
    def account(self) -> str:
        return self.scope.caller["Account"]

    def sign_in(self) -> tuple[list[str], dict[str, str]]:
        """sam renews a profile's credentials itself. It cannot assume a role, so it is handed that role's."""
        if "--assume-role" not in self._chosen_by:
            profile = self._chosen_by.get("--profile")
            return ["--profile", profile] if profile else [], {}
        credentials: Any = self.scope.session.get_credentials()
        with errors():
            role = credentials.get_frozen_credentials()
        return [], {
            "AWS_ACCESS_KEY_ID": role.access_key,
            "AWS_SECRET_ACCESS_KEY": role.secret_key,
            "AWS_SESSION_TOKEN": role.token,
            "AWS_SECURITY_TOKEN": role.token,  # the older name, which botocore prefers where it is set
        }

    def stack(self, name: str) -> dict[str, str] | None:
        try:
            with errors():
                (found,) = self.scope.client("cloudformation").describe_stacks(StackName=name)["Stacks"]
        except CloudError as error:
            if error.code == "ValidationError" and "does not exist" in error.message:
                return None
            raise
        return {item["ParameterKey"]: item["ParameterValue"] for item in found.get("Parameters", ())}

    def has_queue(self, name: str) -> bool:
        return _exists(lambda: self.scope.client("sqs").get_queue_url(QueueName=name))

    def has_table(self, name: str) -> bool:
        return _exists(lambda: self.scope.client("dynamodb").describe_table(TableName=name))

    def delete_table(self, name: str) -> None:
        with errors():
            self.scope.client("dynamodb").delete_table(TableName=name)

    def logging_trail(self, other_than: str) -> str | None:
        client = self.scope.client("cloudtrail")
        with errors():
            arns = (trail["TrailARN"] for trail in client.describe_trails()["trailList"] if trail["Name"] != other_than)
            return next((arn for arn in arns if client.get_trail_status(Name=arn)["IsLogging"]), None)

    def organisation(self) -> tuple[str, str]:
        with errors():
            found = self.scope.client("organizations").describe_organization()["Organization"]
        return found["Id"], found["MasterAccountId"]

    def upload(self, bucket: str, key: str, body: bytes) -> None:
        with errors():
            self.scope.client("s3").put_object(Bucket=bucket, Key=key, Body=body)

    def empty_bucket(self, bucket: str) -> None:
        client = self.scope.client("s3")
        with errors():
            for key in client.get_paginator("list_objects_v2").paginate(Bucket=bucket).search("Contents[].Key || `[]`"):
                client.delete_object(Bucket=bucket, Key=key)


def chosen_targets(options: ScopeOptions) -> Iterator[Target | Failure]:
    for scope in chosen_scopes(options):
        assert isinstance(scope, AwsScope | Failure)
        yield scope if isinstance(scope, Failure) else AwsTarget(scope)


def _exists(look: Callable[[], object]) -> bool:
    try:
        with errors():
            look()
    except CloudError as error:
        if error.code.endswith(_ABSENT):
            return False
        raise
    return True
