"""The files of deploy/, as the tools that use them read them."""

import os
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

from ruamel.yaml import YAML

from tests.needs import missing

ROOT = Path(__file__).parents[2]
DEPLOY = ROOT / "deploy"
PASSWORDS = {"POSTGRES_PASSWORD": "0123abcd", "REDIS_PASSWORD": "4567cdef"}


def program(name, package):
    return shutil.which(name) or missing(name, f"apt-get install {package}")


def compose_config(variables):
    """`config` needs no container engine. The variables stand in for deploy/.env."""
    with tempfile.NamedTemporaryFile("w") as file:
        file.writelines(f"{name}={value}\n" for name, value in variables.items())
        file.flush()
        command = [program("docker-compose", "docker-compose"), "-f", DEPLOY / "compose.yaml", "--env-file", file.name]
        command += ["--profile", "4-gpus", "config"]
        return subprocess.run(command, env={"PATH": os.environ["PATH"]}, capture_output=True, text=True)


def compose_services(**variables):
    result = compose_config(PASSWORDS | variables)
    assert result.returncode == 0, result.stderr
    services = YAML(typ="safe").load(result.stdout.replace("$$", "$"))["services"]
    for service in services.values():
        service["environment"] = {key: value for key, value in service.get("environment", {}).items() if value}
    return services


def kubernetes_objects():
    folder, reader = DEPLOY / "kubernetes", YAML(typ="safe")
    names = reader.load(folder / "kustomization.yaml")["resources"]
    assert {*names, "kustomization.yaml"} == {path.name for path in folder.iterdir()}
    return {f"{o['kind']}/{o['metadata']['name']}": o for name in names for o in reader.load_all(folder / name)}


def pod(name):
    return kubernetes_objects()[name]["spec"]["template"]["spec"]


def unit(name):
    """A unit's settings, with %i as instance 0."""
    text = (DEPLOY / "systemd" / name).read_text().replace("%i", "0")
    return dict(re.findall(r"^(\w+)=(.*)$", text, re.MULTILINE))


def dockerfile(instruction):
    text = (DEPLOY / "Dockerfile").read_text().replace("\\\n", "")
    return re.findall(rf"^{instruction} (.*)$", text, re.MULTILINE)
