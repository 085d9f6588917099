import os
import shutil
from dataclasses import replace

import pytest
from conftest import run
from selenium import webdriver

import freeform

MARKUP = "<script>document.title='x'</script><img src=x> $a$ & " + "W" * 80


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    program, driver = shutil.which("chromium"), shutil.which("chromedriver")
    if not (program and driver):
        assert "FREEFORM_NEEDS_BROWSER" not in os.environ
        pytest.skip("chromium and chromedriver are not on the PATH")
    options = webdriver.ChromeOptions()
    options.binary_location = program
    flags = ["headless", "no-first-run", f"user-data-dir={tmp_path_factory.mktemp('profile')}"]
    off = ["gpu", "quic", "background-networking", "component-update", "sync", "dev-shm-usage"]
    flags += [f"disable-{feature}" for feature in off]
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        flags.append("no-sandbox")
    for flag in flags:
        options.add_argument(f"--{flag}")
    with webdriver.Chrome(options, webdriver.ChromeService(driver)) as chrome:
        yield chrome


@pytest.fixture(scope="module")
def marked_up(ensemble):
    images = list(ensemble.lens.images)
    images[2] = replace(images[2], name="<b>A2")
    bodies = [replace(ensemble.lens.perturbers[0], name="<b>group")]
    lens = replace(ensemble.lens, name=MARKUP, images=images, perturbers=bodies)
    return replace(ensemble, lens=lens)


@pytest.fixture(scope="module")
def page(marked_up, tmp_path_factory):
    path = tmp_path_factory.mktemp("report") / "lens.html"
    freeform.report(marked_up, path)
    return path


@pytest.mark.parametrize("width", [320, 390, 1280])
def test_the_page_in_a_browser(browser, page, ensemble, width):
    screen = {"width": width, "height": 800, "deviceScaleFactor": 1, "mobile": width < 500}
    browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", screen)
    browser.get(page.as_uri())

    def value(expression):
        return browser.execute_script(f"return {expression}")

    assert browser.get_log("browser") == []
    assert value("performance.getEntriesByType('resource').length") == 0
    assert value("document.documentElement.scrollWidth") <= width
    pictures = value("[...document.images].map(image => [image.naturalWidth, image.width])")
    assert len(pictures) == len(freeform.plot.KINDS) - len(freeform.plot.PIXEL_KINDS)
    assert all(natural > 500 and 280 < shown <= width for natural, shown in pictures)

    assert value("document.querySelector('h1').textContent") == MARKUP
    assert value("document.querySelectorAll('script, td b, li b').length") == 0
    text = value("document.body.innerText")
    H0 = f"{ensemble.summary()['H0']['median']:.1f}"
    for expected in (H0, "Einstein radius", "<b>A2", "-1.096", "9.9 +- 1.1", "Worst R-hat"):
        assert expected in text
    assert "did not converge" not in text


def test_a_page_for_one_model_with_no_H0_that_did_not_converge(two_sources, tmp_path):
    freeform.report(replace(two_sources.choose(0), converged=False), tmp_path / "lens.html")
    text = (tmp_path / "lens.html").read_text(encoding="utf-8")
    assert "The chains did not converge" in text
    assert "assume H0 = 70" in text
    assert text.count('alt="Arrival time"') == 2
    assert 'alt="H0"' not in text


def test_the_notebook_summary(marked_up, quad):
    view = marked_up._repr_html_()
    assert "&lt;script&gt;" in view
    assert "<script" not in view
    assert f"{marked_up.summary()['H0']['median']:.1f}" in view
    assert len(view) < 3000
    assert "fixed at 70" in run(quad, H0=70, models=4)._repr_html_()
