#include "server/available_memory.h"

#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <string>

namespace weir::server {

std::uint64_t available_memory(const std::filesystem::path& root) {
  auto bytes = static_cast<std::uint64_t>(::sysconf(_SC_PHYS_PAGES) * ::sysconf(_SC_PAGESIZE));
  // No system call gives a cgroup's limit.
  std::ifstream cgroups(root / "proc/self/cgroup");
  for (std::string line; std::getline(cgroups, line);) {
    if (!line.starts_with("0::/")) continue;
    std::filesystem::path cgroup = root / "sys/fs";
    for (const auto& level : std::filesystem::path("cgroup" + line.substr(3))) {
      cgroup /= level;
      // A cgroup without a limit has the word "max" there, or lacks the file.
      if (std::uint64_t limit = 0; std::ifstream(cgroup / "memory.max") >> limit) {
        bytes = std::min(bytes, limit);
      }
    }
  }
  return bytes;
}

}  // namespace weir::server
