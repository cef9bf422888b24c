"""`corewatch site`: the settings in force, as a file to start from."""

import sys

from corewatch.options import BundleFolder, SiteFile

HEADING = """\
# The settings in force for {name!r}. Edit them, and pass the file with --site.
# A list here replaces its default whole. docs/site.md explains each key.
# The built-in thresholds are illustrative: no real plant's procedures stand behind them.
"""


def command(bundle: BundleFolder = None, site: SiteFile = None) -> None:
    """Print the site's settings in force, as a file to edit for --site."""
    import msgspec

    from monitor.bundle import load_bundle
    from monitor.site import load_site

    in_force = load_site(site, load_bundle(bundle).plant)
    heading = HEADING.format(name=in_force.plant.name).encode()
    sys.stdout.buffer.write(heading + msgspec.toml.encode(in_force.settings))
