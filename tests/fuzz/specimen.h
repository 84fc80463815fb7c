#pragma once

// A real node's files and a real client's frames, for the fuzzer to start from and to change.

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "core/node/node.h"
#include "sim/world/world.h"

namespace weir::fuzz {

using Files = std::map<std::string, std::string>;

/// A simulated host whose drive starts with these files.
class Bench {
 public:
  explicit Bench(const Files& files);

  /// Runs a node until it serves or has stopped.
  void boot();
  /// Sends these bytes on a connection of their own, and lets the node act on them.
  void send(std::string bytes);
  [[nodiscard]] Files files() const;

  sim::World world;
  sim::Host& host = world.add_host("n1");
  sim::Process& process = host.spawn();
  std::optional<Error> failure;
};

struct Specimen {
  /// With a stream, a queue and a state that hold data, in checkpoints and in the log.
  Files files;
  /// The first is the client's hello.
  std::vector<std::string> frames;
};

const Specimen& specimen();

}  // namespace weir::fuzz
