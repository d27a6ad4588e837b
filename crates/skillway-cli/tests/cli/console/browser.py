"""Uses the console in Chromium. `browser.rs` starts the server and names the function to play."""

import json
import re
import shutil
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from playwright.sync_api import expect, sync_playwright

SCENE, ADDRESS, KEYS, MARKUP = sys.argv[1:]
CONSOLE = f"http://{ADDRESS}/console"
faults = []


def sign_in(browser, name):
    page = browser.new_page()
    page.set_default_timeout(60_000)
    page.on("dialog", lambda dialog: (faults.append(f"a script ran: {dialog.message}"), dialog.dismiss()))
    page.on("pageerror", lambda error: faults.append(str(error)))
    page.on("console", lambda line: "Content Security Policy" in line.text and faults.append(line.text))
    page.on("request", lambda sent: sent.url.startswith("http://127.0.0.1:") or faults.append(sent.url))
    page.goto(f"http://{ADDRESS}/")
    page.get_by_label("Key").fill(json.loads(KEYS)[name])
    page.keyboard.press("Enter")
    expect(page.locator("h1")).to_have_text("Library")
    return page


def press(page, name):
    page.get_by_role("button", name=name, exact=True).first.click()


def run(page, skill, **fields):
    page.goto(f"{CONSOLE}/skills/{skill}")
    for name, text in fields.items():
        page.get_by_label(name).fill(text)
    press(page, "Run")


def calling(browser):
    page = sign_in(browser, "app")
    expect(page.locator(".side nav a")).to_have_text(["Library", "Ask", "Runs", "Releases"])
    expect(page.locator(".tiles a")).to_have_count(30)
    page.get_by_role("link", name="Next").click()
    expect(page.locator(".tiles a")).to_have_count(19)

    # By keyboard alone, from the library to a skill.
    page.wait_for_load_state()
    page.keyboard.press("/")
    page.keyboard.type("ORDER")
    expect(page.locator(".tiles strong")).to_have_text(["order"])
    for key in ["Tab", "Tab", "Enter"]:
        page.keyboard.press(key)
    expect(page.locator("h1")).to_have_text("order")

    typed = {"note": "007", "amount": ".5", "tags": "a, b\n\nc", "extra": "{oops"}
    for name, text in typed.items():
        page.get_by_label(name).fill(text)
    page.get_by_label("size").select_option(label="2")
    page.get_by_label("gift").select_option(label="false")
    press(page, "Run")
    expect(page.get_by_role("alert")).to_contain_text("`extra` is not valid JSON")
    page.get_by_label("extra").fill("[]")
    press(page, "Run")
    expect(page.get_by_role("alert")).to_contain_text("object")
    page.get_by_label("extra").fill('{"k": 1}')
    press(page, "Run")
    expect(page.locator("h1")).to_have_text("order success")
    given = {"note": "007", "amount": 0.5, "size": 2, "gift": False, "tags": ["a, b", "c"], "extra": {"k": 1}}
    assert json.loads(page.locator("#result pre").inner_text()) == given

    page.get_by_role("link", name="Ask").click()
    page.wait_for_load_state()
    page.get_by_label("Request").press_sequentially("give the weather forecast")
    expect(page.locator(".candidates a").first).to_have_text("forecast")
    expect(page.locator(".candidates small").first).to_contain_text("weather")
    press(page, "Run")
    expect(page.locator("h1")).to_have_text("forecast needs input")
    page.get_by_label("days").fill("2.5")
    press(page, "Go on")
    expect(page.get_by_role("alert")).to_contain_text("integer")
    page.get_by_label("days").fill("3")
    press(page, "Go on")
    expect(page.locator(".reply")).to_have_text("3 fine days.")

    # It outlasts the form's wait, so its page must follow it to the end.
    run(page, "trip")
    expect(page.locator("h1")).to_have_text("trip success")
    expect(page.locator(".node.good")).to_have_count(3)
    expect(page.locator(".edge")).to_have_count(2)
    bars = {name: page.locator(".waterfall summary", has_text=name).locator("rect") for name in ["rest", "last"]}
    rest, last = (bar.first.bounding_box() for bar in bars.values())
    assert rest["width"] > last["width"] and last["x"] >= rest["x"] + rest["width"] - 5, (rest, last)

    run(page, "pay")
    press(page, "Cancel the run")
    expect(page.locator("#result")).to_contain_text("cancelled")

    page.goto(f"{CONSOLE}/ask")
    page.get_by_label("Request").fill("write a short poem")
    press(page, "Run")
    press(page, "poem-b")
    expect(page.locator(".prose")).to_contain_text("Do poem-b with: write a short poem")
    run(page, "draft")
    page.get_by_label("The step's result").fill('{"lines": 4}')
    press(page, "Go on")
    expect(page.locator("#result pre")).to_contain_text('"lines": 4')

    page.goto(f"{CONSOLE}/runs")
    page.get_by_label("Status").select_option("success")
    press(page, "Filter")
    expect(page.locator("tbody a")).to_have_text(["draft", "trip", "forecast", "order"])
    press(page, "Sign out")
    expect(page.locator("h1")).to_have_text("Sign in")


def stays_text(page, where="main"):
    expect(page.locator(where).first).to_contain_text(MARKUP)
    expect(page.locator("main img, main script")).to_have_count(0)


def hostile(browser):
    page = sign_in(browser, "app")
    stays_text(page)
    page.goto(f"{CONSOLE}/skills/shady")
    stays_text(page, ".prose")
    links = page.locator(".prose a").evaluate_all("links => links.map(link => link.href)")
    assert links == ["https://docs.example/a", "https://docs.example/p.png"], links
    run(page, "shady", request=MARKUP)
    stays_text(page, "blockquote")
    page.goto(f"{CONSOLE}/ask")
    page.get_by_label("Request").fill(f"shady {MARKUP}")
    stays_text(page, ".candidates")
    run(page, "order", note=MARKUP, amount="1")
    stays_text(page, "#result")

    # Another port of this host gets the cookie sent along, and this one has even learnt the token.
    token = page.locator("[name=token]").first.input_value()
    form = f"""<form method=post action="{CONSOLE}/skills/echo">
        <input name=token value={token}><input name=input.text value=forged><button>Send</button></form>"""

    class OtherSite(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.send_header("Content-Type", "text/html")
            self.end_headers()
            self.wfile.write(form.encode())

    site = ThreadingHTTPServer(("127.0.0.1", 0), OtherSite)
    threading.Thread(target=site.serve_forever, daemon=True).start()
    page.goto(f"http://127.0.0.1:{site.server_port}/")
    press(page, "Send")
    expect(page.get_by_role("alert")).to_contain_text("did not come from the console")
    page.goto(f"{CONSOLE}/runs")
    expect(page.locator("tbody a")).to_have_text(["order", "shady"])


def operating(browser):
    app = sign_in(browser, "app")
    for order in ["A1", MARKUP]:
        run(app, "refund", order=order)
        expect(app.locator("h1")).to_have_text("refund needs approval")

    page = sign_in(browser, "boss")
    page.get_by_role("link", name="Approvals").click()
    stays_text(page)
    press(page, "Approve")
    expect(page.locator("#result")).to_contain_text('"refunded": true')
    press(page, "Reject")
    expect(page.locator("main")).to_contain_text("Nothing waits")
    page.get_by_role("link", name="Runs").click()
    page.locator("tr", has_text="success").get_by_role("link").click()
    wait = page.locator(".waterfall details", has=page.locator("summary", has_text="approval"))
    wait.locator("summary").press("Enter")
    expect(wait.get_by_text("key:boss")).to_be_visible()

    for _ in range(3):
        app.goto(f"{CONSOLE}/ask")
        app.get_by_label("Request").fill(MARKUP)
        press(app, "Run")
        expect(app.locator("h1")).to_have_text("Run no match")
    page.get_by_role("link", name="Report").click()
    expect(page.locator(".report tbody th").first).to_contain_text("refund")
    expect(page.locator(".report svg.days")).to_be_visible()
    stays_text(page, ".clusters")

    page.get_by_role("link", name="Releases").click()
    page.locator("tr", has_text="pending").get_by_role("link").click()
    expect(page.locator(".patch .bad").first).to_contain_text("echo before")
    stays_text(page, ".patch .good")
    page.locator("[name=digest]").evaluate("field => field.value = 'sha256:other'")
    press(page, "Approve")
    expect(page.get_by_role("alert")).to_contain_text("with that digest")
    page.goto(f"{CONSOLE}/releases/tell")
    press(page, "Approve")
    expect(page.locator("tr", has_text="tell@1.1.0")).to_have_text(re.compile("live.*key:boss"))


expect.set_options(timeout=30_000)
with sync_playwright() as playwright:
    globals()[SCENE](playwright.chromium.launch(executable_path=shutil.which("chromium")))
assert not faults, faults
