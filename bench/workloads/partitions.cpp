#include "bench/workloads/partitions.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstdio>
#include <vector>

#include "bench/node.h"
#include "bench/results.h"
#include "bench/sequence.h"
#include "weir/connect.h"

namespace weir::bench {
namespace {

class PartitionsRun {
 public:
  PartitionsRun(std::uint32_t partitions, const Load& load, std::size_t rounds)
      : partitions_(partitions),
        load_(load),
        rounds_(rounds),
        node_(load.data),
        narrow_{.topic = "narrow", .size = load.size, .partitions = kFew},
        wide_{.topic = "wide",
              .size = load.size,
              .partitions = std::min(partitions - kFew - 1, kMany)} {}

  void run() {
    fmt::print("{} partitions on one node\n", partitions_);
    create(bound_.topic, bound_.partitions);
    create(narrow_.topic, narrow_.partitions);
    const std::uint32_t at_first = created_;
    const BindCost few = bind_cost();

    const Stopwatch timer;
    create(wide_.topic, wide_.partitions);
    while (created_ < partitions_) {
      create(fmt::format("idle-{}", created_), std::min(partitions_ - created_, kMany));
    }
    fmt::print("They were made in {:.1f} s.\n", timer.seconds());
    restart("empty");

    const BindCost many = bind_cost();
    fmt::print(
        "One bind: {:.1f} ms and {:.0f} bytes written; with {} partitions, {:.1f} ms and {:.0f}: "
        "{:.2f} and {:.2f}\n",
        many.seconds * 1000, many.bytes, at_first, few.seconds * 1000, few.bytes,
        many.seconds / few.seconds, many.bytes / few.bytes);

    compare_rates(4096);
    compare_rates(65'536);
    restart("after the publishes");
    fmt::print("Every message was stored at its offset, and kept through a SIGKILL.\n");
  }

 private:
  static constexpr std::uint32_t kFew = 10;
  static constexpr std::uint32_t kMany = 1000;
  static constexpr std::chrono::seconds kQuiet{1};

  struct BindCost {
    double seconds = 0;
    double bytes = 0;
  };

  void create(const std::string& stream, std::uint32_t partitions) {
    must(connect(node_.options())
             .create_stream({.name = stream, .bindings = {stream}, .partitions = partitions}));
    created_ += partitions;
    node_.await_settled();
  }

  /// The median over the rounds. The bytes include what the node writes after it has answered.
  BindCost bind_cost() {
    Client client = connect(node_.options());
    must(client.stream(bound_.topic));  // Connects, and fetches the cluster's map.
    std::vector<double> seconds;
    std::vector<double> bytes;
    for (std::size_t round = 0; round < rounds_; ++round) {
      const std::string topic = fmt::format("bound/{}", bound_.length);
      node_.await_quiet(kQuiet);
      const std::uint64_t before = node_.written_bytes();
      const Stopwatch timer;
      must(client.bind(bound_.topic, topic));
      seconds.push_back(timer.seconds());
      node_.await_quiet(kQuiet);
      bytes.push_back(static_cast<double>(node_.written_bytes() - before));
      must(client.publish({.topic = topic, .payload = "x"}).get());
      ++bound_.length;
      bound_.expect_stored(client);
    }
    return {median(seconds), median(bytes)};
  }

  void compare_rates(std::size_t in_flight) {
    fmt::print("Publishes a second, of {} bytes with {} in flight, over so many partitions:\n",
               load_.size, in_flight);
    const auto rate = [&](MessageSequence& sequence) {
      const double seconds = sequence.extend(node_.options(), load_.messages, in_flight);
      // One side's checkpoints must not fall on the other.
      node_.await_quiet(kQuiet);
      return static_cast<double>(load_.messages) / seconds;
    };
    Comparison rates(std::to_string(wide_.partitions), std::to_string(narrow_.partitions));
    for (std::size_t round = 0; round < rounds_; ++round) {
      const double narrow = rate(narrow_);
      rates.add_round(rate(wide_), narrow);
    }
    rates.print_medians();
  }

  void restart(std::string_view when) {
    node_.await_quiet(kQuiet);
    const std::uint64_t running = node_.memory_bytes(NodeId(1));
    const Stopwatch timer;
    node_.restart();
    node_.await_settled();
    const double seconds = timer.seconds();
    node_.await_quiet(kQuiet);
    const std::uint64_t peak = node_.peak_memory_bytes();
    fmt::print("A restart, {}: {:.1f} s, and a peak of {} MiB against {} running: {:.2f}\n", when,
               seconds, peak >> 20U, running >> 20U,
               static_cast<double>(peak) / static_cast<double>(running));
    std::fflush(stdout);

    Client client = connect(node_.options());
    if (must(client.status()).partitions.size() != partitions_) {
      throw std::runtime_error("the node has the wrong number of partitions");
    }
    for (const MessageSequence* each : {&bound_, &narrow_, &wide_}) each->expect_stored(client);
  }

  std::uint32_t partitions_;
  Load load_;
  std::size_t rounds_;
  Nodes node_;
  MessageSequence bound_{.topic = "bound"};
  MessageSequence narrow_;
  MessageSequence wide_;
  std::uint32_t created_ = 0;
};

}  // namespace

void measure_partitions(std::uint32_t partitions, const Load& load, std::size_t rounds) {
  PartitionsRun(partitions, load, rounds).run();
}

}  // namespace weir::bench
