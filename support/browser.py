"""The Chromium on the PATH, and people signed in to a console with it."""

import os
import shutil

import pytest

_NAMES = ("chromium", "chromium-browser", "google-chrome")


@pytest.fixture(scope="module")
def chromium():
    """Not for the whole session: while Playwright runs, this thread can start no other event loop."""
    program = next(filter(None, map(shutil.which, _NAMES)), None)
    if program is None:
        stop = pytest.fail if os.environ.get("CI_BROWSER") == "1" else pytest.skip
        stop("no Chromium on the PATH: install chromium")
    from playwright.sync_api import expect, sync_playwright

    expect.set_options(timeout=120_000)
    with sync_playwright() as playwright:
        loopback_only = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
        browser = playwright.chromium.launch(
            executable_path=program, args=[loopback_only, "--no-proxy-server"]
        )
        yield browser
        browser.close()


@pytest.fixture
def signed_in(chromium):
    """Gives a page, for a URL and a key. A script's error, a dialog or a CSP violation fails the test."""
    contexts, troubles = [], []

    def open_page(url, secret):
        contexts.append(chromium.new_context(base_url=url, ignore_https_errors=True))
        page = contexts[-1].new_page()
        page.set_default_timeout(120_000)
        page.on("pageerror", troubles.append)
        page.on("dialog", lambda dialog: (troubles.append(dialog.message), dialog.dismiss()))
        page.on("console", lambda said: "Content Security" in said.text and troubles.append(said.text))
        page.goto("/")
        page.get_by_label("Key or one-time code").fill(secret)
        page.keyboard.press("Enter")
        page.wait_for_url(f"{url}/console/runs")
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert not troubles


def choose_file(page, path, **uses):
    """Up to the preview. `uses` gives columns other roles than those that the form has guessed."""
    page.goto("/console/upload")
    page.get_by_label("File", exact=True).set_input_files(path)
    for column, use in uses.items():
        page.locator("#columns").get_by_label(column, exact=True).select_option(label=use)


def upload(page, path, **uses):
    choose_file(page, path, **uses)
    press(page, "Import")


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()
