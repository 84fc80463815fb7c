#include "bench/workloads/ids.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cstdio>

#include "bench/node.h"
#include "bench/results.h"
#include "bench/sequence.h"
#include "weir/connect.h"

namespace weir::bench {
namespace {

class IdsRun {
 public:
  explicit IdsRun(const Load& load)
      : load_(load),
        nodes_(load.data, 2),
        ids_{.topic = "ids", .size = load.size, .with_ids = true} {}

  void run() {
    fmt::print("{} messages of {} bytes with ids, to one partition with one replica\n",
               load_.messages, load_.size);
    fmt::print("{:<12} {:>8} {:>11} {:>18} {:>18} {:>9}\n", "PHASE", "SECONDS", "MESSAGES/S",
               "NODE 1 PEAK MiB", "NODE 2 PEAK MiB", "DISK MiB");
    const double plain = publish_without_ids();

    create(ids_.topic);
    std::array<double, kParts> rates{};
    double seconds = 0;
    for (std::size_t part = 0; part < kParts; ++part) {
      const std::uint64_t count = start_of(part + 1) - start_of(part);
      const double took = ids_.extend(nodes_.options(), count, kInFlight);
      rates.at(part) = static_cast<double>(count) / took;
      seconds += took;
      report(fmt::format("ids to {}%", (part + 1) * 100 / kParts), took, rates.at(part));
    }

    const Stopwatch restart;
    nodes_.restart();
    expect_replays();
    report("restart", restart.seconds(), 0);

    const Stopwatch handoff;
    nodes_.hand_off(ids_.topic, {NodeId(2)});
    expect_replays();
    report("handoff", handoff.seconds(), 0);

    fmt::print("The peak memory of a node: {} MiB\n", peak_bytes_ >> 20U);
    fmt::print("The rate with ids against that without: {:.2f}\n",
               static_cast<double>(load_.messages) / seconds / plain);
    fmt::print("The rate in the last tenth against that in the first: {:.2f}\n",
               rates.back() / rates.front());
    fmt::print("The first id and others were replayed, after a SIGKILL and after a handoff.\n");
  }

 private:
  static constexpr std::size_t kParts = 10;
  static constexpr std::size_t kInFlight = 4096;

  [[nodiscard]] std::uint64_t start_of(std::size_t part) const {
    return load_.messages * part / kParts;
  }

  void create(const std::string& stream) const {
    nodes_.await_settled();
    must(connect(nodes_.options())
             .create_stream({.name = stream, .bindings = {stream}, .replicas = 1}));
    nodes_.hand_off(stream, {NodeId(1)});
  }

  double publish_without_ids() {
    MessageSequence plain{.topic = "plain", .size = load_.size};
    create(plain.topic);
    const double seconds = plain.extend(nodes_.options(), start_of(1), kInFlight);
    const double rate = static_cast<double>(plain.length) / seconds;
    report("without ids", seconds, rate);
    must(connect(nodes_.options()).delete_stream(plain.topic));
    nodes_.await_quiet(std::chrono::seconds(1));
    return rate;
  }

  /// Sends the first ids of each tenth again, and the very last.
  void expect_replays() const {
    const std::uint64_t count = std::min<std::uint64_t>(start_of(1), 1000);
    for (std::size_t part = 0; part < kParts; ++part) {
      ids_.expect_replayed(nodes_.options(), start_of(part), count);
    }
    ids_.expect_replayed(nodes_.options(), ids_.length - count, count);
    Client client = connect(nodes_.options());
    ids_.expect_stored(client);
  }

  void report(std::string_view phase, double seconds, double rate) {
    const std::uint64_t first = nodes_.peak_memory_bytes(NodeId(1));
    const std::uint64_t second = nodes_.peak_memory_bytes(NodeId(2));
    nodes_.reset_peak_memory();
    peak_bytes_ = std::max({peak_bytes_, first, second});
    fmt::print("{:<12} {:>8.1f} {:>11} {:>18} {:>18} {:>9}\n", phase, seconds,
               rate > 0 ? fmt::format("{:.0f}", rate) : "-", first >> 20U, second >> 20U,
               nodes_.disk_bytes() >> 20U);
    std::fflush(stdout);
  }

  Load load_;
  Nodes nodes_;
  MessageSequence ids_;
  std::uint64_t peak_bytes_ = 0;
};

}  // namespace

void measure_ids(const Load& load) { IdsRun(load).run(); }

}  // namespace weir::bench
