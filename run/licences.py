"""Copies the licence texts of the libraries that auditwheel bundled into a wheel.

Usage: licences.py PLAIN REPAIRED, the unpacked wheel before and after `auditwheel repair`.
"""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

Package = tuple[str, list[Path]]  # its name and version, and its licence files


def ask(*words: str | Path) -> str:
    """What a program prints; nothing if it is missing."""
    if not shutil.which(words[0]):
        return ""
    environment = os.environ | {"LC_ALL": "C"}
    return subprocess.run(words, capture_output=True, text=True, env=environment).stdout


def from_conda(library: Path) -> Package | None:
    for prefix in library.parents:
        for path in prefix.glob("conda-meta/*.json"):
            record = json.loads(path.read_text())
            if str(library.relative_to(prefix)) in record["files"]:
                source = record.get("link", {}).get("source") or record["extracted_package_dir"]
                texts = Path(source, "info/licenses").rglob("*")
                return f"{record['name']}-{record['version']}", sorted(texts)
    return None


def from_debian(library: Path) -> Package | None:
    """A package may know /usr/lib as /lib. Its text only refers to the common licences."""
    owners = ask("dpkg-query", "--search", library, str(library).removeprefix("/usr"))
    if not (owner := re.search(r"^(\S+): /", owners, re.MULTILINE)):
        return None
    name, version = ask("dpkg-query", "-Wf", "${Package} ${Version}", owner[1]).split()
    text = Path("/usr/share/doc", name, "copyright")
    if not text.is_file():
        return None
    common = re.findall(r"/usr/share/common-licenses/[\w.+-]*\w", text.read_text(errors="replace"))
    return f"{name}-{version.split(':')[-1]}", [text, *map(Path, sorted(set(common)))]


def from_rpm(library: Path) -> Package | None:
    texts = re.findall(r"^/.*", ask("rpm", "-qf", "--licensefiles", library), re.MULTILINE)
    name = ask("rpm", "-qf", "--queryformat", "%{NAME}-%{VERSION}-%{RELEASE}", library)
    return name, list(map(Path, texts))


def from_user(library: Path) -> Package | None:
    name, folder = library.name.split(".so")[0], os.environ.get("AMSA_LICENCES")
    return (name, sorted(Path(folder, name).rglob("*"))) if folder else None


def package_of(library: Path) -> Package:
    for source in (from_user, from_conda, from_debian, from_rpm):
        name, texts = source(library) or ("", [])
        if texts := [text for text in texts if text.is_file()]:
            return name, texts
    sys.exit(
        f"{library}: no package has its licence; set AMSA_LICENCES to a folder that has the text "
        f"in {library.name.split('.so')[0]}/"
    )


def main(plain: Path, repaired: Path) -> None:
    linked = re.findall(r"=> (/.*) \(0x", ask("ldd", *plain.rglob("*.so*"), *plain.rglob("bin/*")))
    originals = {path.name: path for path in (Path(name).resolve() for name in linked)}
    (metadata,) = repaired.glob("*.dist-info")
    folder, index = metadata / "licenses", []
    for bundled in sorted(repaired.glob("*.libs/*")):
        original = re.sub(r"-[0-9a-f]{8}(?=\.)", "", bundled.name, count=1)  # auditwheel's digest
        name, texts = package_of(originals.get(original, Path(original)))
        top = os.path.commonpath([text.parent for text in texts])
        for text in texts:
            copy = folder / name / text.relative_to(top)
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(text, copy)
        index.append(f"{bundled.name} {name}\n")
    folder.mkdir(exist_ok=True)
    shutil.copyfile(Path(__file__).parents[1] / "LICENSE", folder / "LICENSE")
    (folder / "BUNDLED").write_text("".join(index))


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
