from pathlib import Path

from setuptools import find_packages, setup


def requirements(name: str) -> list[str]:
    lines = (Path(__file__).parent / "requirements" / f"{name}.txt").read_text().splitlines()
    return [line for line in lines if line and not line.startswith("#")]


setup(
    name="vqaood",
    description="Train and judge visual question answering models under distribution shift",
    license="MIT",
    packages=find_packages(include=["vqaood", "vqaood.*"]),
    python_requires=">=3.11",
    install_requires=requirements("runtime"),
    extras_require={"dev": requirements("dev")},
)
