#pragma once

// A program, at the level of bytes. weir/reducer.h makes one from a plain struct.

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "weir/io.h"
#include "weir/result.h"
#include "weir/state.h"

namespace weir {

/// A deterministic reducer, compiled into the server.
class Program : public Interface {
 public:
  [[nodiscard]] virtual Fingerprint fingerprint() const = 0;
  /// The key chooses the partition and, with `Scope::key`, the state. Neither throws.
  [[nodiscard]] virtual Result<std::string> command_key(std::string_view command) const = 0;
  [[nodiscard]] virtual Result<std::string> query_key(std::string_view query) const = 0;
};

/// What a server can run. It may hold several versions of one program.
using Programs = std::vector<std::shared_ptr<const Program>>;

}  // namespace weir
