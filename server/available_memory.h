#pragma once

#include <cstdint>
#include <filesystem>

namespace weir::server {

/// The machine's memory, or less if the process's cgroup (version 2) or one above it has a limit.
/// `root` is where /proc and /sys are.
std::uint64_t available_memory(const std::filesystem::path& root = "/");

}  // namespace weir::server
