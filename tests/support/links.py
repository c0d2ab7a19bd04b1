"""Follows the links of a built site."""

import json
import posixpath
import re
from html import unescape
from urllib.parse import unquote

_ATTRIBUTE = re.compile(r"""\s(?:href|src|srcset|data-address)=(["'])(.*?)\1""")


def links_of(path, content, url=None):
    """Each link into the site, as a path and a fragment. Those in text, such as code, count too."""
    text = content.decode()
    found = [unescape(match[2]) for match in _ATTRIBUTE.finditer(text)]
    found += map(json.loads, re.findall(r'"contentUrl": ("[^"]*")', text))
    found += re.findall(r'url\("?([^)"]*)', text) if path.endswith(".css") else []
    found = [link for link in found if not re.match(r"\w+:|/", link)]
    found += [f"/{link}" for link in re.findall(rf"{url}/([\w./#-]*\w)", text)] if url else []
    for link in found:
        file, _, fragment = link.partition("#")
        whole = posixpath.join("/", posixpath.dirname(path), file) if file else f"/{path}"
        yield posixpath.normpath(unquote(whole[1:].partition("?")[0])), fragment


def _leads_somewhere(content, fragment):
    return content is not None and (not fragment or f'id="{fragment}"'.encode() in content)


def broken_links(files, url=None):
    return [
        f"{path} -> {target}#{fragment}"
        for path, content in files.items()
        if path.endswith((".html", ".xml", ".svg", ".css"))
        for target, fragment in links_of(path, content, url)
        if not _leads_somewhere(files.get(target) or files.get(f"{target}/index.html"), fragment)
    ]
