"""Random histories of a project. After every step, the tree must be what a clean bake gives.

And whatever a user has left in the tree must still be somewhere in it.
"""

import os
import random
import shutil
import zipfile
from contextlib import suppress

import pytest

from gpubake.pipeline.output_tree.journal import Journal
from gpubake.pipeline.output_tree.tree import OutputTree
from gpubake.selftest.sprites import sample_frames
from tests.support.files import frm, png, rgba, tga
from tests.support.game import pack

PICTURES = [png(rgba(alpha)) for alpha in sample_frames(6, side=16)]
STEMS, FOLDERS = ["a", "b", "A"], ["Base", "Mod", "Base/ui", "Base/UI", "Mod/ui", "Base/art/critters"]
CONTENTS = {
    "png": lambda r: r.choice(PICTURES),
    "tga": lambda r: tga(2, 32, (1, 1), r.randbytes(4)),
    "frm": lambda r: frm([[[[r.randrange(1, 200)]]]]),
    "pal": lambda r: r.randbytes(768),
    "fofrm": lambda r: f"frm={r.choice('ab')}.{r.choice(['png', 'png', 'frm'])}\noffs_x={r.randrange(9)}",
    "json": lambda r: str(r.randrange(9)),
    **dict.fromkeys(["engl.fotxt", "russ.fotxt"], lambda r: f"{{{r.randrange(2)}}}{{}}{{{r.randrange(9)}}}"),
}
ENGINES_CONTENTS = {
    "fofx": lambda r: "".join(f"{r.randrange(9)}\n" for _ in range(r.randrange(4))),
    "fos": lambda r: str(r.randrange(9)),
    "fopro": lambda r: " ",
}
SETTINGS = {
    "SpriteMesh.Enabled": ["True", "False"],
    "SpriteMesh.MaxTriangles": ["3", "4096"],
    "SpriteMesh.AlphaThreshold": ["0", "128"],
    "Baking.BakeLanguages": ["engl", "engl russ", "russ engl", "engl russ germ:russ"],
    "Baking.RawCopyFileExtensions": ["json", "json pal", ""],
}


class Killed(BaseException):
    pass


class History:
    def __init__(self, game, seed, monkeypatch, engine):
        self.game, self.random, self.monkeypatch, self.settings = game, random.Random(seed), monkeypatch, {}
        self.planted = set()
        self.contents = CONTENTS | (ENGINES_CONTENTS if engine else {})
        self.bakers = ["Image", "RawCopy", "Text", *(["Effect", "AngelScript", "Proto"] if engine else [])]
        for folder in ("Base", "Mod"):
            (game.root / folder).mkdir()
        self.repack()
        self.reconfigure()

    def pick(self, *folders):
        paths = sorted(path for folder in folders for path in self.game.root.glob(f"{folder}/**/*") if path.is_file())
        return self.random.choice(paths) if paths else None

    def edit(self):
        kind = self.random.choice(list(self.contents))
        name = f"{self.random.choice(FOLDERS)}/{self.random.choice(STEMS)}.{kind}"
        self.game.write({name: self.contents[kind](self.random)})
        if self.random.random() < 0.3:
            os.utime(self.game.root / name, (date := self.random.randrange(4 * 10**9), date))

    def delete(self):
        if path := self.pick("Base", "Mod"):
            path.unlink()

    def spoil(self):
        if (path := self.pick("Base", "Mod")) and self.random.random() < 0.3:
            path.write_bytes(path.read_bytes()[:-1])

    def touch(self):
        if path := self.pick("Base", "Mod"):
            path.touch()

    def rename(self):
        if path := self.pick("Base", "Mod"):
            path.replace(path.with_name(self.random.choice(STEMS) + path.name[1:]))

    def rename_folder(self):
        old, new = (self.game.root / "Base" / name for name in self.random.sample(["ui", "UI", "gui"], 2))
        with suppress(OSError):
            old.rename(new)

    def repack(self):
        with zipfile.ZipFile(self.game.root / "more.zip", "w") as archive:
            archive.writestr(f"{self.random.choice('ab')}.png", self.random.choice(PICTURES))

    def reconfigure(self):
        r = self.random
        packs = [
            pack(
                name,
                " ".join(r.sample(self.bakers, r.randint(2, len(self.bakers)))),
                r.choice(["Base Mod", "Mod Base"]),
            )
            + r.choice(["", "InputFiles = more.zip\n", "ExcludePatterns = **/a.*\n"])
            for name in (r.choice(["Art", "ART"]), "Gui")[: r.randint(1, 2)]
        ]
        self.game.write({"Game.fomain": "".join(packs)})

    def change_setting(self):
        name = self.random.choice(list(SETTINGS))
        self.settings[name] = self.random.choice(SETTINGS[name])

    def damage_output(self):
        if path := self.pick("Baking/[!.]*", "Baking/.engine"):
            data = path.read_bytes()
            if data in self.planted:
                return
            path.unlink()
            if (content := self.random.choice([None, data[:-1], data + b"x"])) is not None:
                path.write_bytes(content)

    def plant(self):
        """Somebody's work: beside an output, in its place, or under the name that one may get later."""
        path = self.pick("Baking/[!.]*")
        names = ["notes.txt", "new/notes.txt", f"{self.random.choice(STEMS)}.{self.random.choice(['png', 'json'])}"]
        path = path and path.parent / self.random.choice([*names, path.name])
        if path and not (path.exists() and path.read_bytes() in self.planted):
            self.planted.add(content := b"mine " + self.random.randbytes(8))
            self.game.write({path: content})

    def damage_state(self):
        """All but one of the files that say whose the pack folders are, without which they would be anybody's."""
        output = self.game.output
        if (journal := output / ".gpubake/journal").exists():
            os.truncate(journal, self.random.randrange(journal.stat().st_size + 1))
            has_report = (output / "Baking.report.json").exists() and (output / "Baking.report.json").read_bytes()
            has_state = (output / ".gpubake/tree.json").exists() and (output / ".gpubake/tree.json").read_bytes()
            damage = self.random.randrange(5) if has_report and has_state else None
            if damage == 0:
                shutil.rmtree(journal.parent)
            elif damage in (1, 2):
                self.game.write({output / ("Baking.report.json" if damage == 1 else ".gpubake/tree.json"): ""})

    def bake_partly(self):
        self.edit()
        self.game.try_bake(settings=self.settings, skip=[self.random.choice(self.bakers)])

    def bake_and_die(self):
        """From some change to the disk on, no other takes place: as after a kill."""
        self.edit()
        self.change_setting()
        left = iter(range(self.random.randrange(12)))

        def mortal(method):
            def call(*arguments):
                if next(left, None) is None:
                    raise Killed
                return method(*arguments)

            return call

        with self.monkeypatch.context() as patch, suppress(Killed):
            for owner, name in (
                (OutputTree, "write_file"),
                (OutputTree, "remove"),
                (OutputTree, "rename"),
                (Journal, "_append"),
            ):
                patch.setattr(owner, name, mortal(getattr(owner, name)))
            patch.setattr(OutputTree, "set_aside", mortal(OutputTree.set_aside))
            self.game.try_bake(settings=self.settings)

    def step(self):
        rare = [self.spoil, self.touch, self.rename_folder, self.repack, self.reconfigure]
        usual = [self.delete, self.rename, self.change_setting, self.damage_output, self.bake_and_die, self.plant]
        choices = [self.edit] * 7 + 2 * usual + rare + [self.damage_state, self.bake_partly]
        for action in self.random.choices(choices, k=self.random.randint(1, 3)):
            action()
        result = self.game.rebake(settings=self.settings)
        assert self.planted <= {
            *self.game.displaced().values(),
            *(self.game.tree().values() if result.failures else ()),
        }
        assert self.game.try_bake(settings=self.settings).baked == {}


@pytest.mark.parametrize("seed", range(8))
def test_any_history_gives_a_clean_bakes_tree(game, monkeypatch, seed):
    history = History(game, seed, monkeypatch, engine=False)
    for _ in range(80):
        history.step()
    assert history.planted


@pytest.mark.parametrize("seed", range(3))
def test_the_same_with_bakers_handed_to_the_fake_baker(game, monkeypatch, fake_baker, seed):
    game.options["engine_baker"] = fake_baker.path
    history = History(game, seed, monkeypatch, engine=True)
    for _ in range(40):
        history.step()
