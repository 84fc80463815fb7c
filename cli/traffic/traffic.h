#pragma once

// A load of publishes with a fixed number in flight or at a fixed rate, for `weir bench` and the
// benchmarks.

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "real/loop.h"
#include "weir/client.h"

namespace weir::traffic {

/// Counts durations to within 1%, in bounded memory.
class Latencies {
 public:
  void add(Duration latency);
  /// The least duration that `percent` of the durations do not exceed. Zero if there are none.
  [[nodiscard]] Duration percentile(double percent) const;

 private:
  std::vector<std::uint64_t> buckets_;
  std::uint64_t count_ = 0;
};

struct Sample {
  double per_second = 0;
  Duration p50{};
  Duration p99{};
  /// The longest time between two acknowledgements.
  Duration longest_gap{};
  Duration p999{};
  /// The server's processor time for one message, where that is measured.
  std::chrono::duration<double, std::nano> cost{};
};

struct Shape {
  /// The total, shared among the clients as evenly as possible.
  std::uint64_t messages = 100'000;
  std::size_t size = 128;
  std::size_t clients = 1;
  /// For each client.
  std::size_t in_flight = 1;
  /// The number of each client's first message.
  std::uint64_t first = 0;
  /// Unless it is zero, so many are due in each second, however many are in flight. A latency then
  /// counts from when its message was due.
  double rate = 0;
};

/// The start of each payload, as far as it fits, so that a reader sees any loss or reordering.
struct Label {
  std::uint64_t client = 0;
  std::uint64_t number = 0;
};
inline constexpr char kFiller = 'x';

/// One connection to a broker.
class Publisher : public Interface {
 public:
  virtual void publish(std::string payload) = 0;
};

/// Makes a publisher that calls `settled` for each of its publishes, in their order.
using Dial = std::function<std::unique_ptr<Publisher>(Completion<void> settled)>;

/// A publish that some destination does not store is a failure. Each publisher calls `stored` at
/// its first copy that is stored.
Dial weir_publishers(Environment environment, const ClientOptions& options, std::string topic,
                     Callback stored = {});

/// Runs the loop until all is acknowledged, or something fails. The clients share that one thread,
/// and each sends a new message for each that is settled.
Result<Sample> drive(real::Loop& loop, const Shape& shape, const Dial& dial);

}  // namespace weir::traffic
