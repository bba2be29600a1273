"""The packages of "make rpm": what they hold and ask for, and that they work when unpacked."""

import os
import re
import shutil
import sys
import tempfile
from pathlib import Path

from support.harness import BUILD, HOSTS, ROOT, TestCase, ctl, run

PYTHON_DIR = "usr/lib/python{}.{}/site-packages".format(*sys.version_info)
NAMES = {"librdmamap1": "librdmamap", "librdmamap-scan": "librdmamap", "librdmamap-dev": "librdmamap-devel",
         "librdmamap-ulp1": "librdmamap-ulp", "librdmamap-ulp-dev": "librdmamap-ulp-devel"}
PLACES = (("usr/lib/*/", "usr/lib64/"), ("lib/systemd", "usr/lib/systemd"),
          ("usr/lib/python3/dist-packages", PYTHON_DIR))


def files_below(paths):
    return {file for path in paths for file in (path, *path.rglob("*")) if not file.is_dir()}


class Packages(TestCase):
    @classmethod
    def setUpClass(cls):
        cls.root = Path(tempfile.mkdtemp(prefix="rdmamap-"))
        cls.addClassCleanup(shutil.rmtree, cls.root)
        cls.version = ctl("--version").stdout.split()[1]
        cls.packages = {path.name.rsplit("-", 2)[0]: path for path in (BUILD / "rpm").glob("*.rpm")
                        if not path.name.endswith(".src.rpm")}
        assert cls.packages, "there are no packages: run make rpm"
        for path in cls.packages.values():
            run("bash", "-c", 'set -o pipefail; rpm2cpio "$0" | cpio -id --quiet -D "$1"', path, cls.root)

    def query(self, package, *options):
        return run("rpm", "--dbpath", self.tmp, "-qp", *options, self.packages.get(package, package)).stdout

    def files(self, package):
        paths = (self.root / line[1:] for line in self.query(package, "--list").splitlines())
        return {path for path in paths if not path.is_dir() and not {"licenses", ".build-id"} & set(path.parts)}

    def test_each_holds_what_its_debian_package_does(self):
        expected = {}
        for listing in (ROOT / "debian").glob("*.install"):
            for pattern in listing.read_text().split():
                for debian, rpm in PLACES:
                    pattern = rpm + pattern[len(debian):] if pattern.startswith(debian) else pattern
                found = files_below([*self.root.glob(pattern), *self.root.glob(f"{pattern}.gz")])
                self.assertTrue(found, pattern)
                expected.setdefault(NAMES.get(listing.stem, listing.stem), set()).update(found)
        held = {name: self.files(name) for name in self.packages}
        pages = {path for path in held["librdmamap-devel"] if path.parent.name == "man3"}
        self.assertEqual({path.name.partition(".")[0] for path in pages},
                         set(re.findall(r"(?m)^\.Nm (\w+)", (ROOT / "man/rdmamap.3").read_text())) | {"rdmamap"})
        expected["librdmamap-devel"] |= pages
        expected["librdmamap-ulp-devel"] -= pages
        self.assertEqual(held, expected)

    def test_they_have_the_headers_version_and_need_each_other(self):
        for name in self.packages:
            self.assertEqual(self.query(name, "--queryformat", "%{VERSION}"), self.version)
        provided = {line for name in self.packages for line in self.query(name, "--provides").splitlines()}
        provided |= {line.split()[0] for line in provided}
        self.assertEqual([line for line in provided if "scan.so" in line or "preload" in line], [])
        for name in self.packages:
            self.assertLessEqual({line for line in self.query(name, "--requires").splitlines()
                                  if "rdmamap" in line or "rdma-map" in line}, provided, name)
        self.assertIn("libibverbs.so.1()", self.query("librdmamap", "--requires"))
        self.assertIn("librdmamap.so.1()", self.query("librdmamap-ulp", "--requires"))

    def test_the_scripts_are_sound_and_name_files_of_their_package(self):
        for name in ("rdma-mapd", "rdma-listend", "nvmet-follow"):
            removal, upgrade = (self.query(name, "--queryformat", f"%{{{each}}}") for each in ("PREUN", "POSTUN"))
            run("sh", "-n", stdin=f"{removal}\n{upgrade}")
            self.assertIn(f" {name}.service", removal)
            self.assertEqual(f"try-restart {name}.service" in upgrade, name != "rdma-listend")
        for name in ("rdma-mapd", "rdma-listend"):
            script = self.query(name, "--queryformat", "%{POSTIN}")
            run("sh", "-n", stdin=script)
            command, file = script.splitlines()[0].split()
            self.assertEqual(command, "systemd-sysusers")
            self.assertIn(self.root / file[1:], self.files(name))

    def test_the_programs_run(self):
        usr, directory = self.root / "usr", self.tmp / "run"
        self.start_daemon("--replay", HOSTS / "mlx5-roce.json", build=usr / "sbin", directory=directory)
        env = {"RDMAMAP_RUNTIME_DIR": str(directory), "LD_LIBRARY_PATH": str(usr / "lib64"),
               "PYTHONPATH": str(self.root / PYTHON_DIR), "PYTHONDONTWRITEBYTECODE": "1",
               "PATH": f"{usr}/bin:{os.environ['PATH']}"}
        self.assertEqual(run("rdma-mapctl", "lookup", "10.0.0.1", "-o", "device,gid_index", env=env).stdout,
                         "mlx5_0 3\n")
        self.assertEqual(run(sys.executable, "-c", "import rdmamap; print(rdmamap.lookup('10.0.0.1').gid_index, "
                             "rdmamap.env('nccl', '10.0.0.1')['NCCL_IB_HCA'])", env=env).stdout, "3 =mlx5_0:1\n")
        self.assertIn(f"{usr}/lib/rdmamap/librdmamap-preload.so",
                      run("rdma-mapctl", "share", "--", "cat", "/proc/self/maps", env=env).stdout)
        self.assertEqual(run(usr / "sbin/rdma-listend", "--version").stdout, f"rdma-listend {self.version}\n")
        self.assertIn("usage: nvmet-follow", run(usr / "sbin/nvmet-follow", "--help").stdout)

    def test_the_source_package_has_the_spec_and_the_source(self):
        source, = (BUILD / "rpm").glob("*.src.rpm")
        self.assertEqual(sorted(self.query(source, "--list").split()),
                         [f"rdma-mapd-{self.version}.tar.gz", "rdma-mapd.spec"])
        self.assertIn("pkgconfig(inih)", self.query(source, "--requires"))
