"""Install a conda-forge package, with no need for root or conda: from_conda_forge.py SPEC FOLDER"""

import asyncio
import sys

import rattler


async def install(spec: str, folder: str) -> None:
    machine = rattler.VirtualPackage.detect()
    packages = await rattler.solve(["conda-forge"], [spec], virtual_packages=machine)
    await rattler.install(packages, folder, show_progress=False)


asyncio.run(install(*sys.argv[1:]))
