#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "tests/process/child.h"
#include "weir/result.h"

namespace weir::chaos {

/// Nodes count from 1.
using Host = std::size_t;
inline constexpr Host kClients = 0;
inline constexpr Host kNodes = 5;

/// A network namespace for each node, joined by a bridge in this process's own. Nothing has a name
/// outside them, and the kernel removes them when this process and its children have ended.
class Network {
 public:
  /// Moves this process into a new namespace first, so it must have no other thread yet. Fails if
  /// the system does not allow some part of this.
  static Result<Network> make();

  [[nodiscard]] static std::string address_of(Host host);
  /// The command, as run on that host.
  [[nodiscard]] test::Words on(Host host, const test::Words& command) const;

  /// The node drops every packet from these.
  void deafen(Host node, const std::vector<Host>& senders) const;
  /// Removes every such rule, and says how many packets they have dropped.
  [[nodiscard]] std::uint64_t heal() const;

 private:
  Network() = default;

  void add_host(Host host);
  [[nodiscard]] std::string path_of(Host host) const;
  /// Gives its output. Throws if it fails.
  std::string run(Host host, const std::string& script) const;

  /// By host.
  std::vector<real::Descriptor> namespaces_;
};

}  // namespace weir::chaos
