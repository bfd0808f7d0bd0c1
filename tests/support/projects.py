"""Writes small projects, and the files that pin Relay in them."""

import json

SITE = ".venv/lib/python3.11/site-packages"


def write(folder, files):
    for name, content in files.items():
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return folder


def pyproject(*dependencies, name="app", more=""):
    listed = "".join(f"    {json.dumps(dependency)},\n" for dependency in dependencies)
    return f'[project]\nname = "{name}"\ndependencies = [\n{listed}]\n{more}'


def entry(name, version="1.0.0", more="", array="package"):
    return f'\n[[{array}]]\nname = "{name}"\n' + (f'version = "{version}"\n' if version else "") + more


def lock(*versions, array="package", more=""):
    relays = "".join(entry("nemo-relay", version, array=array) for version in versions)
    return f"version = 1\n{entry('anyio', array=array)}{relays}{entry('nemo-relay-plugin', '0.2.0', array=array)}{more}"


def environment(version, folder=".venv", name="nemo_relay", site="lib/python3.11/site-packages"):
    return {
        f"{folder}/pyvenv.cfg": "home = bin\n",
        f"{folder}/{site}/{name}-{version}.dist-info/METADATA": f"Name: {name}\nVersion: {version}\n",
    }


def installed(name, *requirements, code=None):
    record = f"{SITE}/{name}-1.0.dist-info"
    files = {f"{record}/METADATA": "".join(f"Requires-Dist: {each}\n" for each in requirements)}
    return files | ({f"{record}/RECORD": f"{name}/a.py,,\n", f"{SITE}/{name}/a.py": code} if code else {})


def pinned(version, folder="."):
    return {f"{folder}/requirements.txt": f"nemo-relay=={version}\n"}


def plugins(version, body='atof = {enabled = true, sinks = [{type = "file"}]}'):
    return f'version = 1\n[[components]]\nkind = "observability"\n[components.config]\nversion = {version}\n{body}\n'
