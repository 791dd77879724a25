"""All that takes a real GPU, in one go: the check from empty caches, compute-sanitizer, and whole commands timed.

    python -m bench.gpu [--art DIR] [--mesh FILE] [--projects DIR ...] [--jobs 1 4 16] [STEP ...]

It exits 1 if a device gives other bytes than the CPU, or the sanitizer finds anything.
"""

import argparse
import hashlib
import os
import shlex
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from gpubake import devices
from gpubake.errors import DeviceError
from gpubake.kernels.cuda import connection
from gpubake.kernels.cuda.gpu import Gpu
from gpubake.kernels.sprite import batch
from gpubake.selftest.check import GpuCheck
from gpubake.selftest.sprites import sample_frames

ROOT = Path(__file__).parents[1]
GPUBAKE = [sys.executable, "-m", "gpubake"]
SANITIZERS = ("memcheck", "racecheck", "synccheck")
LONG_SECONDS = 5  # a command that takes longer is run only once


def say(*words):
    print(*words, flush=True)


def digest_of(folder):
    """Of the baked files. Reports and records name the device, and sidecars have random GUIDs."""
    digest = hashlib.sha256()
    for path in sorted(folder.rglob("*")):
        name = path.relative_to(folder).as_posix()
        if path.is_file() and not name.startswith(".") and not name.endswith((".report.json", ".meta")):
            digest.update(name.encode() + path.read_bytes())
    return digest.hexdigest()


def run_clean(arguments):
    """Run gpubake with an empty folder as its last argument. Gives the seconds, what it wrote, and if on the CPU."""
    with tempfile.TemporaryDirectory() as folder:
        started = time.perf_counter()
        run = subprocess.run([*GPUBAKE, *map(str, arguments), folder], capture_output=True, text=True, timeout=900)
        seconds = time.perf_counter() - started
        if run.returncode:
            sys.exit(f"gpubake {arguments} failed:\n{run.stderr}")
        return seconds, digest_of(Path(folder)), " on CPU" in run.stdout


def bake_of(project, *own):
    return lambda *options: [project, *own, *options, "--output"]


def maps_of(mesh, resolution, samples, maps="all"):
    settings = ["--resolution", resolution, "--samples", samples, "--maps", maps]
    return lambda *options: ["mesh-maps", "bake", mesh, *settings, *options, "--project"]


def compare_devices(name, command, jobs, runs):
    """Print the median seconds of each device, which take turns. Returns whether all wrote the same bytes."""
    results = {device: [] for device in ("cpu", "cuda", "auto")}
    for _ in range(runs):
        for device, own in results.items():
            if not own or own[0][0] < LONG_SECONDS:
                own.append(run_clean(command("--device", device, "--jobs", jobs)))
    cpu, cuda, auto = (statistics.median(seconds for seconds, _, _ in own) for own in results.values())
    is_same = len({digest for own in results.values() for _, digest, _ in own}) == 1
    chosen = "CPU" if results["auto"][0][2] else "GPU"
    say(
        f"{name}, {jobs} jobs: cpu {cpu:.2f} s, cuda {cuda:.2f} s ({cpu / cuda:.1f} times as fast), "
        f"auto {auto:.2f} s on the {chosen} ({auto / min(cpu, cuda):.2f} of the better); "
        + ("the same bytes" if is_same else "THE BYTES DIFFER")
    )
    return is_same


def first_bakes(options):
    """With empty caches these compile and self-test, as after a fresh install."""
    commands = {"the example": bake_of(ROOT / "examples")}
    if options.art:
        commands = {"the art": bake_of(options.art)}
    if options.mesh:
        commands["nine maps"] = maps_of(options.mesh, 512, 256)
    commands |= {str(project): bake_of(project, *shlex.split(options.project_options)) for project in options.projects}
    is_sound = True
    for name, command in commands.items():
        seconds, on_gpu, _ = run_clean(command("--device", "cuda"))
        is_same = on_gpu == run_clean(command("--device", "cpu"))[1]
        say(f"First bake of {name}: {seconds:.1f} s,", "the CPU's bytes" if is_same else "THE BYTES DIFFER")
        is_sound &= is_same
    return is_sound


def check(options):
    return subprocess.run([*GPUBAKE, "devices", "--check"], timeout=900).returncode == 0


def sanitized_work(is_control):
    """Runs under the sanitizer, which is slow, so the card is given all the time that it wants."""
    connection.TIMEOUT_SECONDS = Gpu.launch_seconds = Gpu.item_seconds = 600
    gpu = devices.open_cuda()
    if not is_control:
        sys.exit(sum(one.differing for one in GpuCheck(2000, gpu, devices.open_cpu()).comparisons()))
    alphas = sample_frames(2)
    with gpu.reserve():
        launch = batch.upload_frames(gpu, alphas, batch.plan_frames(alphas, 8, 32.0), 0, 32.0)
        try:
            batch.run_stages(gpu, launch._replace(batch=launch.batch._replace(alpha=gpu.empty(1, "uint8"))))
        except DeviceError as error:
            say(error)


def sanitize(options):
    """The control reads past an array's end, to show that the sanitizer sees into the process that has the card."""
    program = shutil.which("compute-sanitizer")
    if not program:
        say("compute-sanitizer is not on the PATH; it comes with the CUDA toolkit")
        return False

    def start(tool, is_control):
        work = f"from bench.gpu import sanitized_work; sanitized_work({is_control})"
        command = [program, "--tool", tool, "--target-processes", "all", sys.executable, "-c", work]
        return subprocess.Popen(command, cwd=ROOT, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)

    runs = {tool: start(tool, False) for tool in SANITIZERS}
    is_sound = "Invalid __global__ read" in start("memcheck", True).communicate(timeout=900)[0]
    say("memcheck", "finds" if is_sound else "MISSES", "a planted fault")
    for tool, run in runs.items():
        said = run.communicate(timeout=900)[0]
        is_clean = run.returncode == 0 and ("SUMMARY: 0 errors" in said or "SUMMARY: 0 hazards" in said)
        say(f"{tool}:", said.strip().splitlines()[-1] if is_clean else f"FAILED\n{said[-3000:]}")
        is_sound &= is_clean
    return is_sound


def timings(options):
    commands = {"The example": bake_of(ROOT / "examples")}
    if options.art:
        commands["The art"] = bake_of(options.art)
    if options.mesh:
        commands["AO, 256 px, 64 rays"] = maps_of(options.mesh, 256, 64, "ao")
        commands["AO, 512 px, 64 rays"] = maps_of(options.mesh, 512, 64, "ao")
        commands["Nine maps, 512 px, 64 rays"] = maps_of(options.mesh, 512, 64)
        commands["Nine maps, 1024 px, 64 rays"] = maps_of(options.mesh, 1024, 64)
    results = [
        compare_devices(name, command, jobs, options.runs)
        for name, command in commands.items()
        for jobs in options.jobs
    ]
    return all(results)


def large_maps(options):
    """One core takes minutes for these."""
    if not options.mesh:
        return True
    command = maps_of(options.mesh, 2048, 256)
    results = [compare_devices("Nine maps, 2048 px, 256 rays", command, jobs, options.runs) for jobs in options.jobs]
    return all(results)


STEPS = {step.__name__: step for step in (first_bakes, check, sanitize, timings, large_maps)}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    add = parser.add_argument
    add("steps", nargs="*", metavar="STEP", help=f"some of {', '.join(STEPS)} (default: all)")
    add("--art", type=Path, help="a folder of real images")
    add("--mesh", type=Path, help="a real mesh with UVs")
    add("--projects", type=Path, nargs="*", default=[], help="more projects, whose bytes are compared")
    add("--project-options", default="", help="more of gpubake's options for those, as one text")
    add("--jobs", type=int, nargs="+", default=[1, 4, devices.usable_cores()])
    add("--runs", type=int, default=5, help="of each timed command")
    add("--cache", type=Path, help="keep compiled code here (default: an empty folder that is then removed)")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as empty:
        os.environ["NUMBA_CACHE_DIR"] = str(options.cache or empty)
        say(devices.describe_card(), f"{devices.usable_cores()} cores")
        results = [STEPS[step](options) for step in options.steps or STEPS]
    return int(not all(results))


if __name__ == "__main__":
    sys.exit(main())
