// What a save does to the file that was there, and to its folder.

#include <csignal>

#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "support/files.hpp"
#include "support/support.hpp"

namespace fs = std::filesystem;

TEST_CASE("a file is replaced through a link, and keeps its permissions") {
  const Folder folder;
  const std::string extension = GENERATE(".npy", ".npz");
  const fs::path real = folder.write("real" + extension, "");
  fs::permissions(real, fs::perms::owner_read | fs::perms::owner_write);
  fs::create_symlink(real, folder / ("link" + extension));
  saveArray(NDArray::scalar(1), folder / ("link" + extension));
  CHECK(loadArray(real).item<int>() == 1);
  CHECK(fs::status(real).permissions() == (fs::perms::owner_read | fs::perms::owner_write));
  fs::create_directory(folder / "folder.npy");
  CHECK(refuses([&] { saveArray(NDArray::scalar(1), folder / "folder.npy"); }, "not a regular file"));
}

TEST_CASE("saving through links whose target does not exist yet makes the target") {
  const Folder folder;
  fs::create_directory(folder / "runs");
  fs::create_symlink("runs/next.npz", folder / "latest.npz");
  fs::create_symlink("first.npz", folder / "runs/next.npz");
  saveArray(NDArray::scalar(1), folder / "latest.npz");
  CHECK(fs::is_symlink(folder / "latest.npz"));
  CHECK(fs::is_symlink(folder / "runs/next.npz"));
  CHECK(loadArray(folder / "runs/first.npz").item<int>() == 1);

  fs::create_symlink("circle.npz", folder / "circle.npz");
  CHECK(refuses([&] { saveArray(NDArray::scalar(1), folder / "circle.npz"); }, "symbolic links"));
}

TEST_CASE("a file that is saved over keeps its owner and its group") {
  const Folder folder;
  const fs::path path = folder.write(GENERATE("a.npz", "a.safetensors"), "");
  const uid_t owner = geteuid() == 0 ? 12345 : geteuid();
  const gid_t group = geteuid() == 0 ? 54321 : getegid();
  REQUIRE(chown(path.c_str(), owner, group) == 0);
  saveArray(NDArray::scalar(1), path);
  struct stat status = {};
  REQUIRE(stat(path.c_str(), &status) == 0);
  CHECK(status.st_uid == owner);
  CHECK(status.st_gid == group);
}

TEST_CASE("a killed save leaves only a file that the manual's pattern finds") {
  const Folder folder;
  const fs::path path = folder / GENERATE("a.npy", "a.npz", "a.safetensors");
  const NDArray array = NDArray::zeros({10000});
  const pid_t child = fork();
  if (child == 0) {
    const rlimit limit{1000, 1000};
    setrlimit(RLIMIT_FSIZE, &limit);
    std::signal(SIGXFSZ, [](int) { std::raise(SIGKILL); });
    saveArray(array, path);
    _exit(0);
  }
  int status = 0;
  REQUIRE(waitpid(child, &status, 0) == child);
  CHECK(WIFSIGNALED(status));
  REQUIRE(folder.fileCount() == 1);
  const fs::path left = fs::directory_iterator(folder / "")->path().filename();
  CHECK(left.string().starts_with("dodiff-"));
  CHECK(left.extension() == ".partial");
}
