"""A server's variables: finding those that a site's file names, and drafting that map."""

import logging
from collections import deque
from collections.abc import AsyncIterator, Iterator
from typing import NamedTuple

import msgspec
from asyncua import Client, Node, ua

from monitor.errors import InputError
from monitor.plant import Plant
from monitor.site import FORMAT
from producers.files.tables import key
from producers.files.tags import Tags

MOST_NODES = 20_000  # are browsed
UNITS = ua.RelativePath.from_browse_names([ua.QualifiedName("EngineeringUnits")])

log = logging.getLogger(__name__)


class Point(NamedTuple):
    """An instrument on a server. Its reading in the profile's unit is `value * scale + offset`."""

    tag: str
    node: Node
    scale: float
    offset: float


def parsed(nodes: dict[str, str]) -> dict[str, ua.ExpandedNodeId]:
    if not nodes:
        raise InputError(
            "the site's file has no [opcua] table: `corewatch bridge browse` drafts it"
        )
    try:
        return {tag: ua.ExpandedNodeId.from_string(text) for tag, text in nodes.items()}
    except ua.UaError as error:
        raise InputError(f"[opcua]: expected node ids such as 'ns=2;s=P': {error}") from error


async def points(client: Client, plant: Plant, ids: dict[str, ua.ExpandedNodeId]) -> list[Point]:
    """Found anew for each connection, since a restart may renumber the namespaces."""
    spaces, tags, found = await client.get_namespace_array(), Tags(plant.instruments), []
    for tag, given in ids.items():
        if not (node := _node(client, spaces, given)):
            log.warning("no such namespace; its reading is lost", extra={"tag": tag})
            continue
        match = tags.match(tag, await _unit(node))
        assert match
        found.append(Point(tag, node, *match[1:]))
    for at, unit in tags.unknown_units.items():
        raise InputError(
            f"{plant.tags[at]}: cannot convert {unit!r} to {plant.instruments[at].unit!r}"
        )
    return found


def _node(client: Client, spaces: list[str], given: ua.ExpandedNodeId) -> Node | None:
    uri = given.NamespaceUri
    if uri and uri not in spaces:
        return None
    index = spaces.index(uri) if uri else given.NamespaceIndex
    return client.get_node(ua.NodeId(given.Identifier, index))


async def _unit(node: Node) -> str:
    try:
        unit = await (await node.get_child(UNITS)).read_value()
    except (ua.uaerrors.BadNoMatch, ua.uaerrors.BadNodeIdUnknown):
        return ""
    return (unit and unit.DisplayName.Text) or ""


async def variables(client: Client, start: str | None) -> AsyncIterator[tuple[list[str], str]]:
    """Each one's path of names, and its id by the namespace's URI."""
    spaces = await client.get_namespace_array()
    root = _node(client, spaces, parsed({"": start})[""]) if start else client.nodes.objects
    if not root:
        raise InputError(f"--under: the server has no namespace of {start!r}")
    waiting, seen = deque([(root, list[str]())]), {root.nodeid}
    while waiting:
        node, path = waiting.popleft()
        for child in await node.get_children_descriptions():
            own = child.NodeId
            if own.NamespaceIndex and own not in seen:
                seen.add(own)
                names = [*path, child.BrowseName.Name]
                if child.NodeClass == ua.NodeClass.Variable:
                    uri = spaces[own.NamespaceIndex]
                    yield names, ua.ExpandedNodeId(own.Identifier, NamespaceUri=uri).to_string()
                elif child.NodeClass == ua.NodeClass.Object:
                    waiting.append((client.get_node(own), names))
        if len(seen) > MOST_NODES:
            raise InputError(
                f"expected at most {MOST_NODES:,} nodes: begin lower down, with --under"
            )


def draft(plant: Plant, found: list[tuple[list[str], str]]) -> Iterator[str]:
    """The lines of a site's file. A tag with no match, or with several, is left to the user."""
    names, matches = Tags(plant.instruments).names, {tag: list[str]() for tag in plant.tags}
    others = []
    for path, node in found:
        if match := names.get(key(path[-1])):
            matches[plant.tags[match[0]]].append(node)
        else:
            others.append(f"# {_quoted('/'.join(path))} is {_quoted(node)}")
    yield from (f"format = {FORMAT}", "", "[opcua]")
    for tag, nodes in matches.items():
        mark = "" if len(nodes) == 1 else "# "
        yield from (f"{mark}{_quoted(tag)} = {_quoted(node)}" for node in nodes or [""])
    yield from ["", "# The server's other variables:", *others] if others else ()


def _quoted(text: str) -> str:
    return msgspec.json.encode(text).decode()
