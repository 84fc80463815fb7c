#include "tools/bench/node.h"

#include <fmt/core.h>

#include <fstream>
#include <stdexcept>

namespace weir::bench {

LoneNode::LoneNode(const std::filesystem::path& parent) : data_(parent) { restart(); }

void LoneNode::restart() {
  process_.reset();
  process_.emplace(
      test::Words{WEIR_PROGRAM, "serve", "--data", data_.path(), "--listen", port_.address()});
  process_->await("is ready");
}

std::uint64_t LoneNode::peak_memory_bytes() const {
  std::ifstream status(fmt::format("/proc/{}/status", process_->pid()));
  std::uint64_t kibibytes = 0;
  for (std::string word; status >> word;) {
    if (word == "VmHWM:" && status >> kibibytes) return kibibytes << 10U;
  }
  throw std::runtime_error("the node has ended: " + process_->err());
}

std::uint64_t LoneNode::disk_bytes() const {
  std::uint64_t bytes = 0;
  for (const auto& entry : std::filesystem::recursive_directory_iterator(data_.path())) {
    std::error_code gone;  // The node removes files meanwhile.
    const std::uintmax_t size = entry.file_size(gone);
    if (!gone) bytes += size;
  }
  return bytes;
}

}  // namespace weir::bench
