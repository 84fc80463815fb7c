#include "bench/workloads/backlog.h"

#include <fmt/core.h>

#include <atomic>
#include <cstdio>
#include <future>

#include "bench/node.h"
#include "bench/numbered.h"
#include "bench/results.h"
#include "weir/connect.h"

namespace weir::bench {
namespace {

constexpr std::uint64_t kMebibyte = std::uint64_t{1} << 20U;
constexpr std::uint64_t kMostMemoryBytes = 200 * kMebibyte;
/// An empty queue still has the tail of its log and the segment that it is writing.
constexpr std::uint64_t kMostDrainedBytes = 128 * kMebibyte;
constexpr std::size_t kWorkers = 4;
constexpr std::uint32_t kPrefetch = 1000;

class Backlog {
 public:
  explicit Backlog(const Load& load) : load_(load), node_(load.data), seen_(load.messages) {
    must(connect(node_.options()).create_queue({.name = "jobs", .bindings = {"jobs"}}));
  }

  void fill() {
    const Stopwatch timer;
    NumberedPublisher publisher(node_.options(), "jobs", load_.size, 1);
    for (std::uint64_t i = 0; i < load_.messages; ++i) publisher.publish_next();
    publisher.flush();
    report("fill", timer.seconds(), load_.messages);
  }

  void restart() {
    const Stopwatch timer;
    node_.restart();
    expect({.ready = load_.messages});
    report("restart", timer.seconds(), 0);
  }

  void drain() {
    const Stopwatch timer;
    std::vector<std::future<void>> workers(kWorkers);
    for (auto& worker : workers) worker = std::async(std::launch::async, [this] { work(); });
    for (auto& worker : workers) worker.get();
    const double seconds = timer.seconds();
    if (std::find(seen_.begin(), seen_.end(), false) != seen_.end()) {
      throw std::runtime_error("a message was never delivered");
    }
    expect({.acknowledged = load_.messages});
    const bool given_back =
        test::eventually([&] { return node_.disk_bytes() <= kMostDrainedBytes; });
    report("drain", seconds, load_.messages);
    if (!given_back) throw std::runtime_error("the drained queue did not give its disk back");
  }

 private:
  /// Takes half of its prefetch while the other half is being acknowledged, until none is left.
  void work() {
    Client client = connect(node_.options());
    Worker worker = must(client.worker({.queue = "jobs", .prefetch = kPrefetch}));
    std::vector<Future<Result<void>>> acks;
    for (bool more = true; more;) {
      const std::vector<Delivery> deliveries = must(worker.take(kPrefetch / 2).get());
      more = !deliveries.empty();
      std::vector<Future<Result<void>>> earlier = std::exchange(acks, {});
      for (const Delivery& delivery : deliveries) {
        const std::uint64_t number = number_of(delivery.message, load_.size);
        if (number >= seen_.size() || seen_[number].exchange(true)) {
          throw std::runtime_error(fmt::format("message {} was delivered once too often", number));
        }
        acks.push_back(worker.ack(delivery));
      }
      for (auto& ack : earlier) must(ack.get());
    }
  }

  void expect(const QueueCounts& counts) const {
    if (must(connect(node_.options()).queue_counts("jobs")) != counts) {
      throw std::runtime_error("the queue's counts are wrong");
    }
  }

  void report(std::string_view phase, double seconds, std::uint64_t messages) const {
    const std::uint64_t memory = node_.peak_memory_bytes();
    const std::string rate =
        messages == 0 ? "-" : fmt::format("{:.0f}", static_cast<double>(messages) / seconds);
    fmt::print("{:<8} {:>8.1f} {:>11} {:>16} {:>9}\n", phase, seconds, rate, memory / kMebibyte,
               node_.disk_bytes() / kMebibyte);
    std::fflush(stdout);
    if (memory >= kMostMemoryBytes) {
      throw std::runtime_error(
          fmt::format("the node did not stay under {} MiB", kMostMemoryBytes / kMebibyte));
    }
  }

  Load load_;
  Nodes node_;
  std::vector<std::atomic<bool>> seen_;
};

}  // namespace

void measure_backlog(const Load& load) {
  Backlog backlog(load);
  fmt::print("{} messages of {} bytes through one queue, drained by {} workers\n", load.messages,
             load.size, kWorkers);
  fmt::print("{:<8} {:>8} {:>11} {:>16} {:>9}\n", "PHASE", "SECONDS", "MESSAGES/S",
             "PEAK MEMORY MiB", "DISK MiB");
  backlog.fill();
  backlog.restart();
  backlog.drain();
  fmt::print("Every message was delivered once, after a SIGKILL and a restart.\n");
}

}  // namespace weir::bench
