#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>

#include "tests/process/child.h"

namespace weir::bench {

/// Restate on loopback, with the handlers of restate_service.js.
class Restate {
 public:
  explicit Restate(const std::filesystem::path& parent);

  /// Gives each account this many deposits, one in flight for each, and waits until the ledger has
  /// noted them all. Checks every balance.
  void deposit(std::uint64_t accounts, std::uint64_t each);

 private:
  test::Scratch data_;
  test::ReservedPort ingress_, admin_, cluster_, handlers_;
  std::optional<test::Child> service_;
  std::optional<test::Child> server_;
  std::uint64_t balance_ = 0;
};

}  // namespace weir::bench
