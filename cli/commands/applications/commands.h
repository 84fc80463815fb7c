#pragma once

// What `weir request`, `weir errors` and `weir trace` can ask for.

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "core/client/tools/requests.h"

namespace weir::cli {

struct SendRequest : tools::JsonRequest {};

struct ListErrors {
  std::optional<std::string> consumer;
  /// Zero for all.
  std::uint64_t count = 100;
};
struct RetryError {
  std::string id;
  bool repeat_effects = false;
};

struct TraceSaga {
  std::string id;
  std::vector<std::string> streams;
  bool dot = false;
};

}  // namespace weir::cli
