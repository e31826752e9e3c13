"""A reviewer at the console, who fills in the forms that its pages have."""

from html.parser import HTMLParser
from urllib.parse import urlencode, urljoin
from urllib.request import HTTPCookieProcessor, ProxyHandler, Request, build_opener


class Page(HTMLParser):
    """Has, for the id of each button, the address and the fields that pressing it sends."""

    def __init__(self, text):
        super().__init__()
        self.text, self.buttons = text, {}
        self.action, self.fields, self.select = None, {}, None
        self.feed(text)

    def handle_starttag(self, tag, attrs):
        attrs = dict(attrs)
        if tag == "form":
            self.action, self.fields = attrs.get("action"), {}
        elif tag == "select":
            self.select = attrs["name"]
        elif tag == "option" and ("selected" in attrs or self.select not in self.fields):
            self.fields[self.select] = attrs["value"]
        elif tag == "textarea":
            self.fields[attrs["name"]] = "The customer was right."
        elif tag == "input" and attrs.get("type") == "checkbox":
            if "required" in attrs:
                self.fields[attrs["name"]] = attrs.get("value", "on")
        elif tag == "input" and "name" in attrs:
            self.fields[attrs["name"]] = attrs.get("value", "")
        elif tag == "button" and "id" in attrs:
            own = {attrs["name"]: attrs.get("value", "")} if "name" in attrs else {}
            self.buttons[attrs["id"]] = attrs.get("formaction", self.action), self.fields, own


class Reviewer:
    def __init__(self, server):
        self.url = server.url
        self.opener = build_opener(ProxyHandler({}), HTTPCookieProcessor())
        self.opener.open(server.console).close()

    def open(self, path, fields=None):
        body = None if fields is None else urlencode(fields).encode()
        with self.opener.open(Request(urljoin(self.url, path), body, {"Origin": self.url})) as response:
            return Page(response.read().decode())

    def press(self, page, button):
        action, fields, own = page.buttons[button]
        return self.open(action, fields | own)

    def decide(self, plan, button):
        """Read a plan in full, press approve or reject, and return the text that was read."""
        page = self.open("/plans/" + plan.rpartition(":")[2])
        if "reveal" in page.buttons:
            page = self.press(page, "reveal")
        self.press(page, button)
        return page.text
