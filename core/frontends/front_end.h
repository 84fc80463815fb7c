#pragma once

#include <string>

#include "core/node/node.h"

namespace weir::frontends {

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
};

}  // namespace weir::frontends
