#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "tests/process/child.h"

namespace weir::test {

/// Every way in which a crash could have left some directories, from one run of their processes.
///
/// A step is a write, a truncation, a sync, a rename, a removal or a new file. After each, a kill
/// keeps everything. A power cut keeps what was synced, under either the synced or the latest
/// names.
class Crashes {
 public:
  struct Crash {
    /// Its kind and its step.
    std::string name;
    /// In the order of the calls to `recording`.
    std::vector<std::filesystem::path> directories;
  };

  /// The `weir` program, with its changes to this directory recorded.
  [[nodiscard]] Words recording(const std::string& directory);
  /// Once the processes have ended. All of them crash at once, and no two crashes leave the same.
  [[nodiscard]] std::vector<Crash> all() const;

 private:
  Scratch scratch_;
  std::size_t processes_ = 0;
};

}  // namespace weir::test
