from pathlib import Path

from setuptools import find_packages, setup

ROOT = Path(__file__).parent
# These stand at the top of a checkout, and travel inside the installed package.
SHIPPED = {
    ".".join(["vqaood._shipped", *folder.relative_to(ROOT).parts]): folder.relative_to(ROOT).as_posix()
    for top in ("configs", "tools", "benchmarks")
    for folder in {path.parent for path in (ROOT / top).rglob("*.py")}
}


def requirements(name: str) -> list[str]:
    lines = (ROOT / "requirements" / f"{name}.txt").read_text().splitlines()
    return [line for line in lines if line and not line.startswith("#")]


setup(
    name="vqaood",
    description="Train and judge visual question answering models under distribution shift",
    license="MIT",
    packages=[*find_packages(include=["vqaood", "vqaood.*"]), *SHIPPED],
    package_dir=SHIPPED,
    package_data={"": ["*.sh", "*.jinja"]},
    entry_points={"console_scripts": ["vqaood = vqaood.__main__:main"]},
    python_requires=">=3.11",
    install_requires=requirements("runtime"),
    extras_require={"dev": [*requirements("tests"), *requirements("lint")]},
)
