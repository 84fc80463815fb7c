#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "core/node/node.h"

namespace weir::frontends {

/// One sample of one of a front end's metrics. The samples of a metric are adjacent.
struct Reading {
  /// The name of a counter ends in "_total".
  std::string_view name;
  std::string_view help;
  std::uint64_t value = 0;
  /// Each is a name and a value. Only who has a right in a "namespace" sees its samples.
  std::vector<std::pair<std::string_view, std::string>> labels{};
};

/// Speaks another protocol for a node. Is created right after the node, is used and destroyed on
/// the node's loop, and the node outlives it. Holds no durable state, so destroying it at any
/// moment is as safe as a crash.
class FrontEnd : public Interface {
 public:
  /// Gives the address, with the chosen port. Clients wait until the node serves.
  virtual Result<std::string> listen() = 0;
  /// Takes no more requests, and calls `stopped` once what the clients have begun is finished, or
  /// after a second.
  virtual void stop(Callback stopped) = 0;
  [[nodiscard]] virtual std::vector<Reading> readings() const { return {}; }
};

}  // namespace weir::frontends
