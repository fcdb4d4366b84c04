"""`appliance cluster bundle`."""

from pathlib import Path
from typing import Annotated

import typer

from appliance.cli.cluster import File
from appliance.cli.output import AsJson, say, show, show_json

app = typer.Typer()


@app.command()
def bundle(
    file: File = None,
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="Default: bundle/ beside the file.")] = None,
    benchmark: Annotated[
        list[str] | None, typer.Option(metavar="TASK", help="Default: arc_challenge, gsm8k and mmlu.")
    ] = None,
    without: Annotated[
        list[str] | None, typer.Option(metavar="PART", help="Leave out images, pulumi, qdrant or benchmarks.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Gather, on a connected machine, all that a site with no internet needs."""
    from appliance.cluster.packaging.gather import bundle_folder
    from appliance.cluster.packaging.offline.packing import BENCHMARKS, pack
    from appliance.cluster.site import Site
    from appliance.cluster.topology import description

    site = Site(description.locate(file))
    folder = out.absolute() if out else bundle_folder(site)
    left_out = [part.strip() for given in without or () for part in given.split(",")]
    contents = pack(site, folder, benchmark or BENCHMARKS, left_out, say)
    size = sum((folder / name).stat().st_size for name in contents.files)
    if as_json:
        show_json(
            {"path": folder, "files": len(contents.files), "bytes": size, "left_out": contents.left_out}
        )
    else:
        show(f"{folder} holds {len(contents.files):,} files, {size / 2**30:.1f} GiB in all.")
        show(f"Copy it to the admin host, as bundle/ beside {site.path.name}, and set network.air_gapped.")
