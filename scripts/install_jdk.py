"""Install conda-forge's OpenJDK in the given folder, with no need for root or conda."""

import asyncio
import sys

import rattler


async def install(folder: str) -> None:
    packages = await rattler.solve(
        ["conda-forge"], ["openjdk 17.*"], virtual_packages=rattler.VirtualPackage.detect()
    )
    await rattler.install(packages, folder, show_progress=False)


asyncio.run(install(sys.argv[1]))
