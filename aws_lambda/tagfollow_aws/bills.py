"""AWS's bills: the Cost and Usage Report, legacy and 2.0, and FOCUS from Data Exports."""

import re
from pathlib import Path

import msgspec
from msgspec import Struct

from tagfollow.bills import FOCUS, BillFormats, Columns, ExportRun

_PERIOD = r"\d{8}-\d{8}|billing_period=\d{4}-\d\d"
_TIME = re.compile(r"\d{4}-?\d\d-?\d\dT[\d:_.-]+Z")


class _Period(Struct, frozen=True):
    start: str = ""


class _Manifest(Struct, rename="camel"):
    # Fields of the legacy report.
    account: str = ""
    report_name: str = ""
    billing_period: _Period = _Period()
    report_keys: tuple[str, ...] | None = None
    # Fields of Data Exports.
    export_arn: str = ""
    data_files: tuple[str, ...] | None = None

    def __post_init__(self) -> None:
        if self.report_keys is None and self.data_files is None:
            raise ValueError("it has neither `reportKeys` nor `dataFiles`")


def _read_manifest(path: Path, text: bytes) -> ExportRun:
    """AWS keeps each run's manifest in the run's folder, and a copy of the newest in the period's."""
    manifest = msgspec.json.decode(text, type=_Manifest)
    files = manifest.report_keys or manifest.data_files or ()
    folders = [folder.lower() for file in files for folder in file.split("/")]
    period = next((folder for folder in folders if re.fullmatch(_PERIOD, folder)), "")
    is_current = bool(re.fullmatch(_PERIOD, path.parent.name.lower()))
    time = _TIME.search(" ".join(files))
    account = re.search(r":(\d{12}):", manifest.export_arn)
    return ExportRun(
        payer=account[1] if account else manifest.account,
        export=manifest.report_name or path.name.rpartition("-")[0],
        period=re.sub(r"\D", "", manifest.billing_period.start or period)[:6],
        recency=(is_current, time[0] if time else ""),
        files=files,
    )


BILLS = BillFormats(
    # CUR 2.0 and Parquet files write these as line_item_resource_id and so on, which differs only in punctuation.
    columns=(FOCUS, Columns(("lineItem/ResourceId",), ("lineItem/UnblendedCost",), ("lineItem/CurrencyCode",))),
    resource_id=r"^(?:arn:[^:]+:ec2:[^/]+/)?([a-z]+-[0-9a-f]+)$",
    storage_id=r"^(vol|snap)-[0-9a-f]{8}",
    period_folder=_PERIOD,
    run_in_name=None,
    manifest=r"[/-]manifest\.json$",
    not_costs=r"/cost_and_usage_data_status/",
    read_manifest=_read_manifest,
    how_to_get_ids='Create the export again with "Include resource IDs" chosen, or export FOCUS.',
)
