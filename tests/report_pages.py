"""Reads a report as its tables, its text and the data of its charts."""

import json
from html.parser import HTMLParser


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.links, self.text, self.tables, self.colours = [], [], "", {}, {}
        self._cell = self._is_code = False
        self.feed(path.read_text())

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.links += [value for name, value in attributes if name in ("src", "href")]
        self._attributes, self._is_code = dict(attributes), tag in ("script", "style")
        if tag == "table":
            self._rows = self.tables[self._attributes["class"]] = []
        elif tag == "tr":
            self._rows.append([])
        elif tag in ("td", "th"):
            self._cell = True
            self._rows[-1].append("")
        elif tag == "br":
            self.handle_data(" ")
        elif self._attributes.get("class") == "driver":
            self.colours.setdefault(self._attributes["title"], set()).add(self._attributes["style"].split()[1])

    def handle_endtag(self, tag):
        self._cell &= tag not in ("td", "th")
        self._is_code = False

    def handle_data(self, data):
        if not self._is_code:
            self.text += data
        elif self._attributes.get("id") == "content":
            self.content = json.loads(data)
        if self._cell:
            self._rows[-1][-1] += data.replace("\N{NO-BREAK SPACE}", " ")

    def column(self, table, heading):
        headings, *rows = self.tables[table]
        return [row[headings.index(heading)] for row in rows]
