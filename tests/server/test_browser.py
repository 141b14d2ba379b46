"""The dashboard in Chromium, with a real worker behind it."""

import shutil

import pytest

from tests.farms import small_model
from tests.needs import missing
from tests.server.served import MARKUP, OLDER, age, mixed_models
from trtfarm.core import digests

pytestmark = pytest.mark.long("server")


@pytest.fixture
def expect():
    from playwright.sync_api import expect

    expect.set_options(timeout=120_000)
    return expect


@pytest.fixture
def page(served):
    """It accepts each question, and fails the test on an alert, a script's error, or anything from elsewhere."""
    from playwright.sync_api import sync_playwright

    chromium = shutil.which("chromium") or missing("Chromium", "apt-get install chromium")
    troubles = []
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=chromium) as browser:
        page = browser.new_page(base_url=served.url)
        page.set_default_timeout(120_000)
        page.on("dialog", lambda dialog: (dialog.type == "confirm" or troubles.append(dialog.message), dialog.accept()))
        page.on("pageerror", lambda error: troubles.append(error))
        page.on("console", lambda message: "Content Security Policy" in message.text and troubles.append(message.text))
        page.on("request", lambda request: request.url.startswith(served.url) or troubles.append(request.url))
        yield page
    assert not troubles


def sign_in(page, token):
    page.get_by_label("Token").fill(token)
    page.get_by_role("button", name="Sign in").click()


def test_a_batch_a_report_and_a_rollout(served, page, expect, tmp_path):
    batch = served.farm().submit(mixed_models(tmp_path / "models")).batch
    page.goto(f"/batches/{batch}")
    sign_in(page, "wrong")
    expect(page.get_by_role("alert")).to_contain_text("unknown or revoked")
    sign_in(page, served.tokens["admin"])
    expect(page.get_by_text("0 of 3 jobs ended")).to_be_visible()
    assert page.evaluate("document.cookie") == ""

    page.get_by_label("Filter by name").fill("half typed")
    served.site.worker()
    expect(page.get_by_text("3 of 3 jobs ended")).to_be_visible()
    expect(page.get_by_label("Filter by name")).to_have_value("half typed")

    page.get_by_title(MARKUP, exact=True).click()
    expect(page.locator("h1")).to_contain_text(MARKUP)
    for text in ("unknown-op", f"acme::Op{MARKUP}", f"node{MARKUP}", "--plugin"):
        expect(page.locator("#report")).to_contain_text(text)
    assert page.locator("main img").count() == 0

    page.get_by_role("link", name="Engines", exact=True).click()
    with page.expect_download() as download:
        page.get_by_role("row", name="plain").get_by_role("link", name="portable").click()
    old = served.site.farm.engines("plain").engines[0]
    assert (download.value.suggested_filename, digests.of_file(download.value.path())) == ("plain.plan", old.digest)

    ref = served.farm().rebuild(age(served.site)).rollout
    page.get_by_role("link", name="Rollouts").click()
    page.get_by_role("link", name=ref).click()
    page.get_by_role("button", name="Promote", exact=True).click()
    expect(page.locator("#state")).to_have_text("promoted")
    assert served.site.farm.workers().current_toolchains == {old.platform: old.toolchain}
    assert page.locator("main img").count() == 0
    page.get_by_role("button", name="Roll back").click()
    expect(page.locator("#state")).to_have_text("rolled-back")
    assert served.site.farm.workers().current_toolchains == {old.platform: OLDER}

    page.get_by_role("button", name="Sign out").click()
    page.goto("/jobs")
    expect(page.get_by_label("Token")).to_be_visible()


def test_a_log_is_followed_and_a_revoked_token_is_shown_out(served, page, expect, tmp_path):
    job = served.farm().submit(small_model(tmp_path / "m.onnx")).jobs[0].id
    page.goto(f"/jobs/{job}")
    sign_in(page, served.tokens["read"])
    expect(page.get_by_text("no worker has registered yet")).to_be_visible()
    served.build()
    expect(page.get_by_role("link", name="Download engine")).to_be_visible()
    expect(page.locator("#log")).to_contain_text("The engine is blake3:")
    assert page.locator("#log").text_content() == served.site.farm.logs(job)

    page.goto("/")
    light = page.evaluate("getComputedStyle(document.body).backgroundColor")
    page.emulate_media(color_scheme="dark")
    expect(page.locator("body")).not_to_have_css("background-color", light)
    served.site.farm.token_revoke("read")
    expect(page.get_by_label("Token")).to_be_visible()
