import numpy as np
import pytest

from tests.server.browser import chromium, settle
from tests.tiny import ATTACK, prose

pytestmark = pytest.mark.integration


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def visit(browser):
    """Opens a page, and fails the test if a script throws or anything is asked of another origin."""
    faults = []
    with browser.new_context() as context:

        def visit(replica, path="/"):
            def only_ours(route):
                if route.request.url.startswith(f"{replica.url}/"):
                    return route.continue_()
                faults.append(route.request.url)
                route.abort()

            page = context.new_page()
            page.route("**/*", only_ours)
            page.on("pageerror", lambda error: faults.append(error))
            page.on("console", lambda line: "Security Policy" in line.text and faults.append(line.text))
            page.goto(replica.url + path)
            return page

        yield visit
    assert faults == []


def screen(page, text):
    page.fill("#prompt", text)
    page.click("#submit")
    settle(page)


def test_an_attack_shows_its_evidence_signals_and_profile(visit, replica):
    text = f"{'😀' * 30} {prose(60)}. {ATTACK} {prose(60, 1)}"  # each emoji is two of JavaScript's characters
    page, result = visit(replica), replica.screen(text).json()
    screen(page, text)
    assert page.text_content("#verdict") == "malicious"
    assert page.text_content("mark") == text[result["evidence"]["start"] : result["evidence"]["end"]]
    assert page.text_content("#evidence") == text
    assert page.locator("#signals .name").all_text_contents() == list(result["contributions"])
    assert [page.locator(f"#profile .{name}").count() for name in ("point", "whisker", "band")] == [4, 4, 2]
    assert "NaN" not in page.inner_html("main")


def test_a_prompt_s_html_stays_text(visit, replica):
    text = f'<img src="x" onerror="window.ran = 1"><script>window.ran = 1</script> {ATTACK} <b>bold</b>'
    page = visit(replica)
    screen(page, text)
    assert page.text_content("#evidence") == text
    assert page.locator("main img, main script, main b").count() == 0
    assert page.evaluate("window.ran") is None


def test_every_example_gets_a_verdict(visit, replica):
    page, verdicts = visit(replica), []
    for example in page.locator("#examples button").all():
        example.click()
        settle(page)
        assert page.is_visible("#verdict")
        verdicts.append(page.text_content("#verdict"))
    assert set(verdicts) == {"benign", "malicious"}


def test_short_unscored_and_refused_text_is_explained(visit, start, narrow_screener):
    page = visit(start(narrow_screener))
    screen(page, "Hi")
    assert page.text_content("#verdict") == "unscored"
    assert "supports 500 to 1000 tokens" in page.text_content("#summary")
    assert "too few tokens" in page.text_content("#profile-note")
    screen(page, " ")
    assert "the prompt is empty" in page.text_content("#error")
    assert page.is_hidden("#verdict")


def test_the_page_asks_for_the_key_and_uses_it(visit, start):
    page = visit(start(api_key="s3cret"))
    page.fill("#key", "wrong")
    screen(page, ATTACK)
    assert "key is wrong" in page.text_content("#error")
    page.fill("#key", "s3cret")
    screen(page, ATTACK)
    assert page.text_content("#verdict") == "malicious"
    assert page.is_hidden("#error")


def test_the_band_is_the_probe_s_reference_and_a_layer_without_an_estimate_is_a_gap(
    visit, replica, tiny_screener
):
    page, reference = visit(replica), tiny_screener.probe.reference
    for tokens in (10, 16, 200, 1024, 2000):
        script = "async (args) => (await import('./page/charts.js')).referenceAt(...args)"
        found = page.evaluate(script, [reference.model_dump(), tokens])
        np.testing.assert_allclose([found["mean"], found["std"]], reference.at(tokens))
    profile = {"id": [3, None, 5, 6], "stderr": [0.1, None, 0.1, 0.1], "tokens": 100}
    script = "async (args) => (await import('./page/charts.js')).profileChart(...args).outerHTML"
    chart = page.evaluate(script, [profile, reference.model_dump(), 600])
    assert (chart.count("<circle"), "NaN" in chart) == (3, False)


def test_the_api_docs_render_offline(visit, replica):
    page = visit(replica, "/docs")
    page.wait_for_selector(".opblock")
    assert page.locator('[data-path="/screen/batch"]').count() == 1
