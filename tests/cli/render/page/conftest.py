"""A real browser, and what a reader does with a page in it."""

import csv
import os
import shutil
from pathlib import Path

import pytest
from playwright.sync_api import sync_playwright

OFFLINE = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)("needs chromium on PATH; see .ci/run")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=OFFLINE)


@pytest.fixture
def visit(browser, tmp_path):
    """Opens a page. An error, a breach of the security policy, a dialog or a second request fails the test."""
    tab, file, trouble = browser.new_page(offline=True), tmp_path / "report.html", []
    tab.on("pageerror", lambda error: trouble.append(error.message))
    tab.on("console", lambda message: trouble.append(message.text))
    tab.on("dialog", lambda dialog: (trouble.append(dialog.message), dialog.dismiss()))
    tab.on("request", lambda request: request.url.startswith(file.as_uri()) or trouble.append(request.url))

    def visit(source, address=""):
        file.write_text(source)
        tab.goto("about:blank")
        tab.goto(file.as_uri() + address)
        return tab

    visit.trouble = trouble
    yield visit
    tab.close()
    assert not trouble


@pytest.fixture
def downloaded():
    def rows(tab):
        with tab.expect_download() as download:
            tab.get_by_role("button", name="Download CSV").click()
        with Path(download.value.path()).open(encoding="utf-8-sig", newline="") as file:
            return list(csv.DictReader(file))

    return rows


@pytest.fixture
def opened():
    """Follows a link, and reads the rows that the table then holds."""

    def rows(link):
        link.click()
        return link.page.locator("#rows tbody tr").evaluate_all(
            "rows => rows.map(row => Object.fromEntries([...row.cells].map(td => [td.dataset.label, td.innerText])))"
        )

    return rows
