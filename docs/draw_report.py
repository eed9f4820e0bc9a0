"""Draw report.png: the top of the worked example's report. It needs Chromium on the PATH.

Run it from the top of the repository, as `python -m docs.draw_report`.
"""

import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

from playwright.sync_api import sync_playwright

import dclust
from jobs.make_subscribers import subscribers

NAMES = {0: "Newcomers", 1: "Frustrated", 2: "Dormant", 3: "Families", 4: "Regulars"}
WIDTH = 1100


def main() -> None:
    with TemporaryDirectory() as folder, sync_playwright() as playwright:
        data = Path(folder, "subscribers.csv")
        subscribers().to_csv(data, index=False)
        result = dclust.fit(data, k=5, profile="revenue", exclude="region", value="revenue")
        dclust.rename(result, NAMES)
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": WIDTH, "height": 900})
        page.goto(Path(result, "report.html").as_uri())
        card = page.locator("article").first.bounding_box()
        assert card is not None
        page.screenshot(
            path=Path(__file__).with_name("report.png"),
            full_page=True,
            clip={"x": 0, "y": 0, "width": WIDTH, "height": card["y"] + card["height"] + 6},
        )


if __name__ == "__main__":
    main()
