"""make install and make uninstall, and programs outside the tree. Nothing here sets a system up."""

import json
import re
import shutil
import site
import sys
import tempfile
from pathlib import Path

from support.harness import BUILD, HOSTS, ROOT, TestCase, ctl, run

STRICT = ["-Wall", "-Wextra", "-Werror", "-pedantic"]

# Both C and C++.
PROGRAM = r"""
#include <rdmamap/conn.h>
#include <rdmamap/eth.h>
#include <rdmamap/listen.h>
#include <rdmamap/qp.h>
#include <stdio.h>

#if !RDMAMAP_VERSION_AT_LEAST(0, 1, 0) || !RDMAMAP_VERSION_AT_LEAST(0, 0, 999) || \
	RDMAMAP_VERSION_AT_LEAST(RDMAMAP_VERSION_MAJOR, RDMAMAP_VERSION_MINOR, RDMAMAP_VERSION_PATCH + 1)
#error the version compares wrongly
#endif

int main(void)
{
	struct rdmamap *map;
	struct rdmamap_answer best;
	struct rdmamap_wish wish;
	struct rdma_conn_param agreed;
	rdmamap_status_t status;
	rdmamap_why_t why;
	enum ibv_mtu mtu;

	rdmamap_wish_init(&wish);
	wish.initiator_depth = 3;
	if (rdmamap_open(&map, NULL) || rdmamap_lookup_netdev(map, "ens1f1", &best, 1) < 1 ||
	    rdmamap_negotiate(&best, NULL, &wish, &agreed, NULL))
		return 1;
	if (rdmamap_status(map, &status) || rdmamap_path_mtu(&best, &mtu, &why) || mtu != IBV_MTU_4096 ||
	    !rdmamap_path_mtu(NULL, &mtu, &why) || strcmp(why.reason, RDMAMAP_REASON_BAD_ARGUMENT))
		return 2;
	printf("%s %d %s\n", best.device, agreed.initiator_depth,
	       rdma_event_str(RDMA_CM_EVENT_ESTABLISHED));
	rdmamap_close(map);
	return 0;
}
"""

SITE = "lib/python3/site-packages"
USE_MODULE = """
import rdmamap
print(rdmamap.lookup("10.0.0.1").gid_index, rdmamap.env("nccl", "10.0.0.1")["NCCL_IB_HCA"],
      *{line.split()[-1] for line in open("/proc/self/maps") if "librdmamap" in line})
"""
MISTAKES = """import rdmamap
settings: "dict[str, str]" = rdmamap.env("nccl", gpu=0, family=rdmamap.route("::1", device="a").gateway)
name: str = rdmamap.lookup("10.0.0.1").gid_index
rdmamap.lookup(transprot="roce")
rdmamap.watch(5)
"""


def version():
    return ctl("--version").stdout.split()[1]


def make(target, status=0, **settings):
    """The build under test is taken as it is."""
    return run("make", "-C", ROOT, f"BUILD={BUILD}", "--old-file=all", target,
               *(f"{name}={value}" for name, value in settings.items()), status=status,
               env={"MAKEFLAGS": ""})


def files(directory):
    return {str(path.relative_to(directory)) for path in directory.rglob("*") if not path.is_dir()}


def manual_example():
    page = (ROOT / "man/rdmamap.3").read_text()
    return re.search(r"(?s)\.Sh EXAMPLES\n\.Bd -literal\n(.*?)\.Ed", page)[1].replace(r"\e", "\\")


def needed(library):
    return re.findall(r"\(NEEDED\).*\[(.*)\]", run("readelf", "-d", library).stdout)


class Installed(TestCase):
    @classmethod
    def setUpClass(cls):
        cls.prefix = Path(tempfile.mkdtemp(prefix="rdmamap-"))
        cls.addClassCleanup(shutil.rmtree, cls.prefix)
        make("install", PREFIX=cls.prefix, SETUP="no")
        cls.lib = cls.prefix / "lib"

    def build(self, compiler, name, source, package, *flags):
        (self.tmp / name).write_text(source)
        found = run("pkg-config", "--cflags", "--libs", package,
                    env={"PKG_CONFIG_PATH": str(self.lib / "pkgconfig")}).stdout.split()
        run(compiler, *flags, "-o", self.tmp / "program", self.tmp / name, *found)

    def start(self, *arguments, status=0, **env):
        return run(self.tmp / "program", *arguments, status=status,
                   env={"LD_LIBRARY_PATH": str(self.lib), **env})

    def serve(self):
        directory = self.tmp / "run"
        self.spawn(self.prefix / "sbin/rdma-mapd", "--runtime-dir", directory,
                   "--replay", HOSTS / "mlx5-roce.json")
        run(self.prefix / "bin/rdma-mapctl", "--runtime-dir", directory, "wait", "10.0.0.1",
            "--timeout", 30)
        return {"RDMAMAP_RUNTIME_DIR": str(directory)}

    def test_the_example_of_the_manual_builds_and_runs(self):
        self.build("cc", "example.c", manual_example(), "rdmamap", *STRICT)
        self.assertEqual(sorted(needed(self.tmp / "program")), ["libc.so.6", "librdmamap.so.1"])
        self.assertEqual(self.start("10.0.0.1", **self.serve()).stdout, "mlx5_0 1 3\n")

    def test_c_and_cxx_programs_use_both_libraries(self):
        daemon = self.serve()
        for compiler, name, standard in (("cc", "both.c", "gnu99"), ("c++", "both.cc", "c++11")):
            with self.subTest(compiler):
                self.build(compiler, name, PROGRAM, "rdmamap-ulp", f"-std={standard}", *STRICT)
                self.assertEqual(self.start(**daemon).stdout,
                                 "mlx5_1 3 RDMA_CM_EVENT_ESTABLISHED\n")

    def test_the_installed_examples_build(self):
        examples = sorted((self.prefix / "share/doc/rdma-mapd/examples").glob("*.c"))
        self.assertTrue(examples)
        for example in examples:
            with self.subTest(example.name):
                self.build("cc", example.name, example.read_text(), "rdmamap-ulp")
                self.assertIn("usage", self.start(status=2).stderr.lower())

    def test_without_a_daemon_the_installed_plug_in_scans(self):
        def ask():
            return run(ROOT / "tests/support/isolated", self.tmp / "program", "127.0.0.1", status=1,
                       env={"LD_LIBRARY_PATH": str(self.lib)}).stderr

        self.build("cc", "example.c", manual_example(), "rdmamap")
        self.assertIn("127.0.0.1 is on lo, which is for loopback", ask())
        plugin = self.lib / "rdmamap/scan.so"
        self.addCleanup(plugin.rename(plugin.with_suffix(".away")).rename, plugin)
        self.assertIn("does not load", ask())

    def test_share_preloads_the_installed_library(self):
        maps = run(self.prefix / "bin/rdma-mapctl", "share", "--", "cat", "/proc/self/maps").stdout
        self.assertIn(f"{self.prefix}/lib/rdmamap/librdmamap-preload.so", maps)

    def test_exec_verbs_preloads_the_installed_library(self):
        maps = run(self.prefix / "bin/rdma-mapctl", "--replay", ROOT / "tests/hosts/gpu-node-a.json", "exec", "verbs",
                   "--", "cat", "/proc/self/maps").stdout
        self.assertIn(f"{self.prefix}/lib/rdmamap/librdmamap-devices.so", maps)

    def test_librdmamap_is_small_and_needs_libc_alone(self):
        library = self.lib / "librdmamap.so.1"
        self.assertEqual([name for name in needed(library) if not name.startswith("ld-")],
                         ["libc.so.6"])
        run("strip", "-o", self.tmp / "stripped", library)
        self.assertLess((self.tmp / "stripped").stat().st_size, 96 << 10)

    def test_every_exported_symbol_is_ours_and_has_a_version(self):
        for name, node in (("librdmamap", "RDMAMAP"), ("librdmamap-ulp", "RDMAMAP_ULP")):
            library = self.lib / f"{name}.so"
            self.assertIn(f"soname: [{name}.so.1]", run("readelf", "-d", library).stdout)
            symbols = [line.split() for line in
                       run("nm", "-D", "--defined-only", library).stdout.splitlines()]
            self.assertGreater(len(symbols), 10)
            for _, kind, symbol in symbols:
                if kind != "A":
                    self.assertRegex(symbol, rf"^rdmamap_\w+@@?{node}_\d+\.\d+$")

    def test_a_function_leads_to_its_manual_page(self):
        self.assertEqual((self.prefix / "share/man/man3/rdmamap_route.3").read_text(),
                         ".so man3/rdmamap.3\n")

    def test_the_module_uses_the_library_and_the_program_of_its_prefix_even_if_that_moves(self):
        daemon = self.serve()
        moved = shutil.copytree(self.prefix, self.tmp / "moved", symlinks=True)
        report = run(sys.executable, "-c", USE_MODULE, env={**daemon, "PYTHONPATH": str(moved / SITE), "PATH": ""})
        self.assertEqual(report.stdout.split(), ["3", "=mlx5_0:1", str(moved / "lib/librdmamap.so.1")])

    def test_pip_installs_the_module_with_no_index(self):
        source = shutil.copytree(ROOT / "python", self.tmp / "python")
        run(sys.executable, "-m", "pip", "install", "--no-index", "--no-build-isolation", "--no-cache-dir",
            "--target", self.tmp / "site", source)
        self.assertTrue((self.tmp / "site/rdmamap/py.typed").exists())
        self.assertTrue((self.tmp / f"site/rdmamap-{version()}.dist-info").exists())
        report = run(sys.executable, "-c", USE_MODULE,
                     env={**self.serve(), "PYTHONPATH": str(self.tmp / "site"), "LD_LIBRARY_PATH": str(self.lib),
                          "PATH": str(self.prefix / "bin")})
        self.assertEqual(report.stdout.split(), ["3", "=mlx5_0:1", str(self.lib / "librdmamap.so.1")])

    def test_a_users_mistakes_with_the_module_fail_the_type_check(self):
        (self.tmp / "user.py").write_text(MISTAKES)
        report = run("mypy", "--strict", "--cache-dir", self.tmp / "cache", self.tmp / "user.py", status=1,
                     env={"PYTHONPATH": str(self.prefix / SITE)}).stdout
        self.assertEqual(re.findall(r":(\d+): error", report), ["3", "4", "5"], report)

    def test_everything_has_the_version_of_the_header(self):
        self.build("cc", "version.c", "#include <rdmamap.h>\n#include <stdio.h>\n"
                   "int main(void) { return puts(RDMAMAP_VERSION) < 0; }\n", "rdmamap")
        self.assertRegex(version(), r"^\d+\.\d+\.\d+$")
        self.assertEqual(self.start().stdout, f"{version()}\n")
        self.assertIn(f"Version: {version()}\n", (self.lib / "pkgconfig/rdmamap.pc").read_text())

    def test_the_files_that_are_used_without_make_take_the_version_from_the_header(self):
        copies = ("python/rdmamap/__init__.py", "debian/changelog", "deploy/kubernetes/daemonset.yaml",
                  "deploy/kubernetes/job.yaml")
        for name in ("include", "scripts", "python", "debian", "deploy"):
            shutil.copytree(ROOT / name, self.tmp / name)
        make = ("make", "-C", self.tmp, "-f", ROOT / "Makefile", "version")
        run(*make)
        for name in copies:
            self.assertEqual((self.tmp / name).read_text(), (ROOT / name).read_text(), "run make version")
        run("sed", "-i", "/define RDMAMAP_VERSION_PATCH/s/[0-9]*$/77/", self.tmp / "include/rdmamap.h")
        run(*make)
        later = version().rpartition(".")[0] + ".77"
        for name in copies:
            self.assertIn(later, (self.tmp / name).read_text())
        self.assertEqual(run("dpkg-parsechangelog", "-SVersion", "-l", self.tmp / "debian/changelog").stdout.strip(),
                         later)

    def test_installing_again_leaves_a_running_daemon_alone(self):
        daemon = self.serve()
        make("install", PREFIX=self.prefix, SETUP="no")
        status = run(self.prefix / "bin/rdma-mapctl", "status", "--json", env=daemon).stdout
        self.assertEqual(json.loads(status)["source"], "daemon")


class Staged(TestCase):
    def setUp(self):
        super().setUp()
        self.stage = self.tmp / "a stage"
        self.settings = {"DESTDIR": self.stage, "PREFIX": "/opt/r", "LIBDIR": "/opt/r/lib64"}
        self.prefix = self.stage / "opt/r"
        make("install", **self.settings)

    def test_nothing_is_missing(self):
        sources = {"include": ["include/*.h"], "include/rdmamap": ["include/rdmamap/*"],
                   "lib/systemd/system": ["systemd/*.service", "systemd/*.socket", "systemd/*.timer"],
                   "share/man/man3": ["man/*.3"], "share/man/man5": ["man/*.5"],
                   "share/man/man8": ["man/*.8", "*.8"],
                   "share/doc/rdma-mapd/docs": ["docs/*"], "share/doc/rdma-mapd": ["*.md"],
                   "share/doc/rdma-mapd/deploy/kubernetes": ["deploy/kubernetes/*"],
                   f"{SITE}/rdmamap": ["python/rdmamap/*.py", "python/rdmamap/py.typed"],
                   "share/doc/rdma-mapd/examples": ["conf/*", "examples/*"]}
        expected = {f"{directory}/{path.name}" for directory, patterns in sources.items()
                    for pattern in patterns for path in ROOT.glob(pattern)}
        expected |= {"bin/rdma-mapctl", "sbin/rdma-mapd", "sbin/rdma-listend", "sbin/nvmet-follow",
                     "lib64/rdmamap/scan.so", "lib/rdmamap/librdmamap-preload.so",
                     "lib/rdmamap/librdmamap-devices.so", "lib/sysusers.d/rdma-mapd.conf",
                     "lib/sysusers.d/rdma-listend.conf", "lib/rdma-mapd/rdma-mapd-metrics",
                     "share/rdma-mapd/alerts.yml", "sbin/nvmet-boot", "lib/rdma-mapd/driver-hook",
                     "lib/systemd/system/openibd.service.d/rdma-mapd.conf",
                     "share/bash-completion/completions/rdma-mapctl",
                     f"{SITE}/rdmamap/librdmamap.so.1", f"{SITE}/rdmamap/rdma-mapctl"}
        for name in ("rdmamap", "rdmamap-ulp"):
            expected |= {f"lib64/lib{name}.so", f"lib64/lib{name}.so.1",
                         f"lib64/pkgconfig/{name}.pc"}
        found = files(self.prefix)
        self.assertEqual(len(files(self.stage)), len(found))
        self.assertEqual(expected - found, set())
        self.assertEqual(sorted(name for name in found - expected if "/man3/rdmamap_" not in name),
                         ["share/man/man8/rdma-mapctl-exec.8", "share/man/man8/rdma-mapctl-tree.8"])
        self.assertEqual(len(list(ROOT.glob("man/*"))), len(list(ROOT.glob("man/*.[358]"))))

    def test_files_name_the_prefix_and_not_the_stage(self):
        for path in [*self.prefix.glob("lib/systemd/system/**/*.*"), *self.prefix.glob("lib64/*/*.pc")]:
            if path.is_dir():
                continue
            self.assertNotRegex(path.read_text(), r"@[A-Z]+@|a stage", path.name)
        self.assertIn("ExecStart=/opt/r/sbin/rdma-mapd\n",
                      (self.prefix / "lib/systemd/system/rdma-mapd.service").read_text())
        self.assertIn("libdir=/opt/r/lib64\n",
                      (self.prefix / "lib64/pkgconfig/rdmamap.pc").read_text())

    def test_uninstall_removes_all_of_ours_and_nothing_else(self):
        (self.prefix / "bin/other").touch()
        run(sys.executable, "-m", "compileall", self.prefix / SITE)
        make("uninstall", **self.settings)
        self.assertEqual(files(self.stage), {"opt/r/bin/other"})
        self.assertEqual(list(self.stage.rglob("*rdma*")), [])

    def test_the_module_goes_where_python_looks_if_that_is_below_the_prefix(self):
        make("install", DESTDIR=self.tmp / "local", PYTHON=sys.executable)
        package, = (self.tmp / "local").rglob("py.typed")
        self.assertIn(f"/{package.parents[1].relative_to(self.tmp / 'local')}", site.getsitepackages())

    def test_a_relative_prefix_is_refused(self):
        self.assertIn("opt is not an absolute path",
                      make("install", status=2, DESTDIR=self.stage, PREFIX="opt").stderr)
