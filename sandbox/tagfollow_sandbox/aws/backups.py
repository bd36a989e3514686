"""AWS Backup, Data Lifecycle Manager and Recycle Bin, as far as their rules are read. moto cannot serve those."""

import json
import re
from typing import Any
from urllib.parse import urlsplit

from ..calls import Call
from ..cloud import Tags
from ..server import Request, Response, json_response

SERVICES = ("backup", "dlm", "rbin")
_READS = {
    ("backup", "GET", "/backup/plans"): "ListBackupPlans",
    ("backup", "GET", "/backup/plans/ID/selections"): "ListBackupSelections",
    ("backup", "GET", "/backup/plans/ID/selections/ID"): "GetBackupSelection",
    ("dlm", "GET", "/policies"): "GetLifecyclePolicies",
    ("dlm", "GET", "/policies/ID"): "GetLifecyclePolicy",
    ("rbin", "POST", "/list-rules"): "ListRules",
    ("rbin", "GET", "/rules/ID"): "GetRule",
}
_ID = re.compile(r"\d{11}")


class Backups:
    """The same rules hold in every region. There are none until a test adds them."""

    def __init__(self) -> None:
        self._selections: dict[str, dict[str, Any]] = {}
        self._lifecycles: dict[str, dict[str, Any]] = {}
        self._retention: dict[str, dict[str, Any]] = {}

    def select(self, plan: str, tags: Tags) -> None:
        """Add a backup plan whose one selection, `tagged`, takes the resources that have any of these tags."""
        listed = [{"ConditionType": "STRINGEQUALS", "ConditionKey": k, "ConditionValue": v} for k, v in tags.items()]
        self._selections[f"{len(self._selections):011}"] = {
            "Plan": plan,
            "SelectionName": "tagged",
            "ListOfTags": listed,
        }

    def manage(self, tags: Tags) -> None:
        """Add a lifecycle policy for the volumes that have any of these tags."""
        id = f"{len(self._lifecycles):011}"
        targets = [{"Key": key, "Value": value} for key, value in tags.items()]
        self._lifecycles[id] = {"PolicyId": id, "PolicyDetails": {"ResourceTypes": ["VOLUME"], "TargetTags": targets}}

    def retain(self, resource_type: str, tags: Tags | None = None, excluded: Tags | None = None) -> None:
        """Add a Recycle Bin rule. Without `tags` it covers the whole region."""
        id = f"{len(self._retention):011}"
        self._retention[id] = {
            "Identifier": id,
            "ResourceType": resource_type,
            "ResourceTags": _retention_tags(tags or {}),
            "ExcludeResourceTags": _retention_tags(excluded or {}),
        }

    def describe(self, service: str, request: Request) -> Call:
        action = _action(service, request)
        return Call(service, action or request.method, _ID.findall(request.target)[:1], write=action is None)

    def perform(self, service: str, request: Request) -> Response:
        id = next(iter(_ID.findall(request.target)), "")
        reply: dict[str, Any]
        match _action(service, request):
            case "ListBackupPlans":
                named = self._selections.items()
                reply = {"BackupPlansList": [{"BackupPlanId": id, "BackupPlanName": s["Plan"]} for id, s in named]}
            case "ListBackupSelections":
                reply = {"BackupSelectionsList": [{"SelectionId": id}]}
            case "GetBackupSelection" if id in self._selections:
                reply = {"BackupSelection": self._selections[id]}
            case "GetLifecyclePolicies":
                reply = {"Policies": [{"PolicyId": id} for id in self._lifecycles]}
            case "GetLifecyclePolicy" if id in self._lifecycles:
                reply = {"Policy": self._lifecycles[id]}
            case "ListRules":
                asked = json.loads(request.body)["ResourceType"]
                reply = {"Rules": [rule for rule in self._retention.values() if rule["ResourceType"] == asked]}
            case "GetRule" if id in self._retention:
                reply = self._retention[id]
            case _:
                return json_response(404, {"__type": "ResourceNotFoundException", "message": "There is no such rule."})
        return json_response(200, reply)


def _action(service: str, request: Request) -> str | None:
    return _READS.get((service, request.method, _ID.sub("ID", urlsplit(request.target).path.rstrip("/"))))


def _retention_tags(tags: Tags) -> list[dict[str, str]]:
    return [{"ResourceTagKey": key, "ResourceTagValue": value} for key, value in tags.items()]
