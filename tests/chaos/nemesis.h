#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "sim/world/rng.h"
#include "tests/chaos/cluster.h"

namespace weir::chaos {

/// Injects the faults. It deals them from a shuffled deck, so a short run has every kind too.
class Nemesis {
 public:
  Nemesis(const Network& network, Cluster& cluster, sim::Rng rng)
      : network_(network), cluster_(cluster), rng_(rng) {}

  /// Goes on for this long, and at least once through the deck. Everything is healed at its end.
  void run(Duration span);

  /// How often each kind has struck.
  [[nodiscard]] const std::map<std::string_view, std::uint64_t>& counts() const { return counts_; }
  [[nodiscard]] std::uint64_t dropped_packets() const { return dropped_packets_; }

 private:
  enum class Fault : std::uint8_t { kill, kill_all, pause, isolate, split, deafen, unplug, damage };

  void strike(Fault fault);
  void separate(const std::vector<Host>& some, const std::vector<Host>& others) const;
  template <class T>
  std::vector<T> shuffled(std::vector<T> items);

  const Network& network_;
  Cluster& cluster_;
  sim::Rng rng_;
  std::map<std::string_view, std::uint64_t> counts_;
  std::uint64_t dropped_packets_ = 0;
};

}  // namespace weir::chaos
