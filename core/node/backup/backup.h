#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "core/wire/handshake.h"
#include "weir/io.h"

namespace weir::backup {

struct BackupOptions {
  /// At least one.
  std::vector<std::string> servers;
  std::optional<wire::Login> login{};
  /// It gives up after this long without progress.
  Duration timeout = std::chrono::seconds(30);
  /// The longest that its first try at a cut pauses writes. It doubles when it proves too short.
  Duration pause = std::chrono::milliseconds(250);
  /// Called at the moment of each cut, when all partitions have paused.
  Callback at_cut = [] {};
};

struct Summary {
  ClusterId cluster;
  std::uint64_t partitions = 0;
  std::uint64_t bytes = 0;
};

/// Copies a running cluster into an empty directory. All partitions are copied as they were at the
/// same moment, after this call, and the catalog as it was just after that.
///
/// It goes on for as long as the result is kept. When it succeeds, all is durable.
[[nodiscard]] std::shared_ptr<void> take_backup(Environment environment, Disk& target,
                                                BackupOptions options, Completion<Summary> done);

}  // namespace weir::backup
