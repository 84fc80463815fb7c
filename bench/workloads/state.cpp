#include "bench/workloads/state.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <deque>
#include <map>
#include <thread>
#include <utility>

#include "bench/node.h"
#include "bench/results.h"
#include "bench/sequence.h"
#include "bench/workloads/blobs.h"
#include "core/base/frame.h"
#include "core/base/units.h"
#include "weir/connect.h"

namespace weir::bench {
namespace {

class StateRun {
 public:
  StateRun(std::uint64_t bytes, std::uint32_t replicas, const std::filesystem::path& data)
      : keys_(bytes / kValueBytes),
        replicas_(replicas),
        nodes_(data, kNodes.size(), {"--metrics", "127.0.0.1:0"}, "/proc/self/exe"),
        client_(connect(nodes_.options())) {}

  void run() {
    fmt::print("A state of {}: {} values of {} bytes in one partition, on {} of {} nodes\n",
               format_size(keys_ * kValueBytes), keys_, kValueBytes, replicas_, kNodes.size());
    create();
    fmt::print("{:<16} {:>8} {:>18} {:>12} {:>10} {:>9}   {}\n", "PHASE", "SECONDS",
               "NODES' PEAK MiB", "WRITTEN MiB", "ELECTIONS", "DISK MiB", "LONGEST TURN YET");
    std::uint64_t alone = 0;
    std::uint64_t beside = 0;
    phase("neighbour alone", [&] { alone = neighbour_traffic(0); });
    phase("write", [this] { write_all(); });
    phase("finish merges", [this] { nodes_.await_quiet(kQuiet); });
    phase("query", [this] { check_sample(); });
    phase("neighbour beside", [&] { beside = neighbour_traffic(kFewPuts); });
    phase("restart", [this] { restart(); }, Elections::excused);
    phase("handoff", [this] { hand_off(); }, Elections::one_due);
    phase("upgrade", [this] { upgrade(); });
    phase("finish migration", [this] { nodes_.await_quiet(kQuiet); });
    phase("query", [this] { check_sample(); });
    neighbour_.expect_stored(client_);

    fmt::print("The peak memory of a node: {} MiB\n", peak_bytes_ >> 20U);
    fmt::print("The longest turn of a loop, in processor time: {}\n", longest_turn());
    fmt::print("Elections without a fault: {}\n", needless_elections_);
    fmt::print(
        "Node 1's writes for the neighbour: {:.1f} MiB beside the state, {:.1f} alone: {:.2f}\n",
        static_cast<double>(beside) / 0x1p20, static_cast<double>(alone) / 0x1p20,
        static_cast<double>(beside) / static_cast<double>(alone));
    fmt::print("Each value that was queried was right.\n");
  }

 private:
  static constexpr std::array kNodes{NodeId(1), NodeId(2), NodeId(3)};
  static constexpr std::size_t kValueBytes = 4096;
  static constexpr std::size_t kInFlight = 1024;
  static constexpr std::uint64_t kFewPuts = 4;
  static constexpr std::uint64_t kSampleKeys = 20'000;
  static constexpr std::chrono::seconds kQuiet{3};

  /// A handoff's new group must elect its first leader, and after a restart all groups must.
  enum class Elections : std::uint8_t { none_due, one_due, excused };

  /// The replicas' nodes, counted round from the one at index `first`.
  [[nodiscard]] std::vector<NodeId> placement(std::size_t first) const {
    std::vector<NodeId> nodes(replicas_);
    for (NodeId& node : nodes) node = kNodes.at(first++ % kNodes.size());
    return nodes;
  }

  void create() {
    nodes_.await_settled();
    // Each node leads one of the neighbour's partitions, so a stall of any node causes an election.
    must(client_.create_stream({.name = neighbour_.topic,
                                .bindings = {neighbour_.topic},
                                .partitions = neighbour_.partitions}));
    must(client_.create_state({.name = "large",
                               .program = blobs::fingerprint_at(version_).name,
                               .version = version_,
                               .replicas = replicas_}));
    nodes_.hand_off("large", placement(0));
    // A node's first traffic also makes its log files, which would flatter the ratio.
    neighbour_traffic(0);
    await_preferred_leaders();
    nodes_.reset_peak_memory();
  }

  /// A group that has elected another member passes its lead to the preferred one after ten
  /// election timeouts. That election belongs to the group's start, not to a later phase.
  static void await_preferred_leaders() { std::this_thread::sleep_for(std::chrono::seconds(10)); }

  /// Incompressible, and different after each `put` of the key.
  [[nodiscard]] std::string value_of(std::uint64_t key) const {
    const auto found = rewrites_.find(key);
    const std::uint64_t seed = mix(key, found == rewrites_.end() ? 0 : found->second);
    std::string value(kValueBytes, '\0');
    for (std::size_t at = 0; at < kValueBytes; at += sizeof seed) store(&value[at], mix(seed, at));
    return value;
  }

  [[nodiscard]] StateRequest request_for(std::uint64_t key, std::string_view value) const {
    const std::string name = scattered_name(key);
    return {.state = "large",
            .body = name + std::string(value),
            .key = name,
            .fingerprint = blobs::fingerprint_at(version_)};
  }

  Future<Execution> put(std::uint64_t key) {
    return client_.execute(request_for(key, value_of(key)));
  }

  static void expect_applied(const Execution& execution) {
    const auto wrong = [](const std::string& why) {
      return std::runtime_error("a put was not applied: " + why);
    };
    if (const auto* refused = std::get_if<Refused>(&execution)) throw wrong(refused->error.message);
    if (const auto* unknown = std::get_if<Unknown>(&execution)) throw wrong(unknown->cause.message);
    const auto& receipt = std::get<Receipt>(execution);
    if (!receipt.applied) throw wrong(receipt.result);
  }

  void write_all() {
    std::deque<Future<Execution>> window;
    for (std::uint64_t key = 0; key < keys_ || !window.empty();) {
      if (key < keys_ && window.size() < kInFlight) {
        window.push_back(put(key++));
      } else {
        expect_applied(window.front().get());
        window.pop_front();
      }
    }
  }

  /// Queries keys from all over the order of writing, the last key, and those that were rewritten.
  void check_sample() {
    constexpr std::size_t kQueriesInFlight = 64;
    const std::uint64_t count = std::min(keys_, kSampleKeys);
    std::vector<std::uint64_t> sample{keys_ - 1};
    for (const auto& [key, times] : rewrites_) sample.push_back(key);
    for (std::uint64_t i = 0; i < count; ++i) sample.push_back(keys_ * i / count);
    std::deque<Future<Result<std::string>>> window;
    std::size_t asked = 0;
    for (const std::uint64_t key : sample) {
      while (asked < sample.size() && window.size() < kQueriesInFlight) {
        window.push_back(client_.query(request_for(sample[asked++], "")));
      }
      if (must(window.front().get()) != blobs::state_at(version_, value_of(key))) {
        throw std::runtime_error(fmt::format("the key {} has a wrong value at version {}",
                                             scattered_name(key), version_));
      }
      window.pop_front();
    }
  }

  /// Gives the neighbour a sixteenth of the state's size, in parts, and the state a put before each
  /// of the first `puts` parts. Returns the bytes that node 1 has written by the time it is quiet.
  std::uint64_t neighbour_traffic(std::uint64_t puts) {
    const std::uint64_t before = nodes_.written_bytes(NodeId(1));
    const std::uint64_t messages = keys_ * kValueBytes / 16 / neighbour_.size;
    for (std::uint64_t part = 0; part < kFewPuts; ++part) {
      if (part < puts) {
        const std::uint64_t key = keys_ * part / kFewPuts;
        ++rewrites_[key];
        expect_applied(put(key).get());
      }
      neighbour_.extend(nodes_.options(), messages / kFewPuts, kInFlight);
    }
    nodes_.await_quiet(kQuiet);
    return nodes_.written_bytes(NodeId(1)) - before;
  }

  void restart() {
    nodes_.restart();
    check_sample();
  }

  void hand_off() {
    nodes_.hand_off("large", placement(1));
    check_sample();
  }

  /// The sample meets states that the background migration has not reached yet.
  void upgrade() {
    must(client_.upgrade_state("large", ++version_));
    check_sample();
  }

  [[nodiscard]] std::uint64_t elections_won() const {
    double sum = 0;
    for (const NodeId node : kNodes) sum += nodes_.metric(node, "weir_elections_won_total").value();
    return static_cast<std::uint64_t>(sum);
  }

  [[nodiscard]] std::string longest_turn() const {
    return longest_turn_ ? fmt::format("{:.1f} ms", *longest_turn_ * 1000) : "not reported";
  }

  void phase(std::string_view name, const Callback& work, Elections due = Elections::none_due) {
    // A restart starts the nodes' counters again.
    const bool restarts = due == Elections::excused;
    const std::uint64_t written_before = restarts ? 0 : nodes_.written_bytes();
    const std::uint64_t elections_before = restarts ? 0 : elections_won();
    const Stopwatch timer;
    work();
    const double seconds = timer.seconds();
    if (due != Elections::none_due) await_preferred_leaders();

    const std::uint64_t elections = elections_won() - elections_before;
    const std::uint64_t needed = due == Elections::one_due ? 1 : 0;
    if (!restarts) needless_elections_ += elections - std::min(elections, needed);
    std::vector<std::uint64_t> peaks;
    for (const NodeId node : kNodes) {
      const std::uint64_t peak = nodes_.peak_memory_bytes(node);
      peak_bytes_ = std::max(peak_bytes_, peak);
      peaks.push_back(peak >> 20U);
      longest_turn_ = std::max(longest_turn_, nodes_.metric(node, "weir_longest_turn_seconds"));
    }
    nodes_.reset_peak_memory();
    fmt::print("{:<16} {:>8.1f} {:>18} {:>12} {:>10} {:>9}   {}\n", name, seconds,
               fmt::to_string(fmt::join(peaks, " / ")),
               (nodes_.written_bytes() - written_before) >> 20U, elections,
               nodes_.disk_bytes() >> 20U, longest_turn());
    std::fflush(stdout);
  }

  std::uint64_t keys_;
  std::uint32_t replicas_;
  Nodes nodes_;
  Client client_;
  MessageSequence neighbour_{.topic = "neighbour", .size = 1024, .partitions = 3};
  std::uint32_t version_ = 1;
  /// How often a key has been put again, for the few keys that have been.
  std::map<std::uint64_t, std::uint64_t> rewrites_;

  std::uint64_t peak_bytes_ = 0;
  std::uint64_t needless_elections_ = 0;
  /// In seconds.
  std::optional<double> longest_turn_;
};

}  // namespace

void measure_state(std::uint64_t bytes, std::uint32_t replicas, const std::filesystem::path& data) {
  StateRun(bytes, replicas, data).run();
}

}  // namespace weir::bench
