"""Reads a product's details from its page."""

from __future__ import annotations

import json
import re
import shutil
import subprocess
from collections.abc import Iterator, Mapping
from html.parser import HTMLParser
from typing import Any
from urllib.error import HTTPError
from urllib.parse import quote
from urllib.request import Request, urlopen

from skill_io import SkillError, serve

LARGEST_PAGE = 8 << 20
# Chromium's own sandbox cannot start inside Skillway's.
CHROMIUM_FLAGS = ["--headless", "--no-sandbox", "--no-zygote", "--in-process-gpu", "--disable-gpu"]


class Page(HTMLParser):
    def __init__(self, html: str) -> None:
        super().__init__()
        self.fields: dict[str, str] = {}
        self.table: dict[str, str] = {}
        self.products: list[dict[str, Any]] = []
        self.has_scripts = False
        self.row: list[str] = []
        self.open: list[tuple[str, str, list[str]]] = []
        self.feed(html)

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        given = dict(attrs)
        name = given.get("itemprop") or given.get("property")
        self.has_scripts |= tag == "script"
        if tag in ("tr", "dt"):
            self.row = []
        if name and (content := given.get("content")):
            self.fields.setdefault(name, content.strip())
        elif name or tag in ("title", "h1", "script", "th", "td", "dt", "dd"):
            self.open.append((tag, name or tag, []))

    def handle_data(self, data: str) -> None:
        for _, _, pieces in self.open[-4:]:
            pieces.append(data)

    def handle_endtag(self, tag: str) -> None:
        if self.open and self.open[-1][0] == tag:
            _, name, pieces = self.open.pop()
            text = " ".join("".join(pieces).split())
            self.fields.setdefault(name, text)
            if tag in ("th", "td", "dt", "dd"):
                self.row.append(text)
            elif tag == "script":
                try:
                    self.products.extend(products(json.loads(text)))
                except ValueError:
                    return
        if tag in ("tr", "dd") and len(self.row) == 2 and all(self.row):
            self.table[self.row[0]] = self.row[1]


def objects(value: object) -> list[dict[str, Any]]:
    """In JSON-LD, one value and a list of values are written alike."""
    return [item for item in (value if isinstance(value, list) else [value]) if isinstance(item, dict)]


def products(value: object) -> Iterator[dict[str, Any]]:
    for item in objects(value):
        if "Product" in str(item.get("@type")):
            yield item
        yield from products(item.get("@graph"))


def amount(price: object) -> float | None:
    """None where the text is not one clear number: `1,299` differs from country to country."""
    text = re.sub(r"^\D+|\D+$", "", str(price))
    if re.fullmatch(r"\d+(\.\d+)?|\d{1,3}(,\d{3})+\.\d+", text):
        return float(text.replace(",", ""))
    if re.fullmatch(r"(\d+|\d{1,3}(\.\d{3})+),\d\d", text):
        return float(text.replace(".", "").replace(",", "."))
    return None


def details(page: Page) -> dict[str, object]:
    product = page.products[0] if page.products else {}
    offer = next(iter(objects(product.get("offers"))), {})
    stated = [item for item in objects(product.get("additionalProperty")) if "name" in item and "value" in item]

    def field(*names: str) -> str | None:
        return next(filter(None, map(page.fields.get, names)), None)

    return {
        "title": product.get("name") or field("og:title", "h1", "title"),
        "price": amount(offer.get("price", field("product:price:amount", "price"))),
        "currency": offer.get("priceCurrency") or field("product:price:currency", "priceCurrency"),
        "specification": page.table | {str(item["name"]): str(item["value"]) for item in stated} or None,
    }


def download(url: str) -> str:
    request = Request(quote(url, safe="%/:?&=#+@[],;"), headers={"User-Agent": "web-extract/1.0"})
    try:
        with urlopen(request, timeout=15) as answer:
            body: bytes = answer.read(LARGEST_PAGE + 1)
            charset = answer.headers.get_content_charset()
    except HTTPError as error:
        raise SkillError("UNREACHABLE" if error.code >= 500 else "NO_PAGE", str(error)) from error
    except OSError as error:
        raise SkillError("UNREACHABLE", str(error)) from error
    if len(body) > LARGEST_PAGE:
        raise SkillError("NO_PAGE", "the page is larger than 8 MiB")
    declared = re.search(rb"<meta[^>]+charset=[\"']?([\w-]+)", body[:2048], re.IGNORECASE)
    return body.decode(charset or (declared[1].decode() if declared else "utf-8"), errors="replace")


def extract(request: Mapping[str, str]) -> dict[str, object]:
    page = Page(download(request["url"]))
    if details(page)["price"] is None and page.has_scripts and (chromium := shutil.which("chromium")):
        line = [chromium, *CHROMIUM_FLAGS, "--virtual-time-budget=5000", "--dump-dom", request["url"]]
        page = Page(subprocess.run(line, capture_output=True, encoding="utf-8", check=True).stdout)
    return details(page)


if __name__ == "__main__":
    serve(extract)
