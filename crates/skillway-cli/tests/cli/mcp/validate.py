"""Checks served skills, from a JSON file, with the specification's reference validator."""

import hashlib
import json
import sys
import tempfile
from pathlib import Path

from skills_ref import validate
from skills_ref.parser import parse_frontmatter

skills = json.loads(Path(sys.argv[1]).read_bytes())
assert len({skill["uri"] for skill in skills}) == len(skills)
for skill in skills:
    content = skill["text"].encode()
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch, skill["uri"].split("/")[-2])
        folder.mkdir()
        (folder / "SKILL.md").write_bytes(content)
        assert not validate(folder), (validate(folder), skill)
    assert parse_frontmatter(skill["text"])[0] == skill["frontmatter"], skill
    assert skill["resources"][0]["digest"] == f"sha256:{hashlib.sha256(content).hexdigest()}", skill
