// What a command of `balances` costs a partition with a million keys, and one with a thousand.
//
// It counts what a leader does that could depend on the number of keys: admitting the command,
// decoding and applying its entry in the shell, the digest, and the snapshots that checkpoints
// save. The network and the disk are left out.

#include <fmt/core.h>

#include <algorithm>
#include <ctime>
#include <stdexcept>
#include <vector>

#include "core/machines/state/load.h"
#include "core/node/config.h"
#include "core/partition/shell.h"
#include "server/programs/stock.h"

namespace weir {
namespace {

constexpr Route kRoute{PartitionId(2), GroupId(2), Epoch(1)};
constexpr int kRounds = 5;
constexpr std::size_t kCommandsPerSlice = 10'000;

double cpu_seconds() { return static_cast<double>(std::clock()) / CLOCKS_PER_SEC; }

class Subject {
 public:
  explicit Subject(std::uint64_t keys)
      : keys_(keys),
        shell_({{kRoute},
                {},
                {},
                {std::chrono::minutes(2), 100'000},
                partition::MachineKind::state,
                {}},
               state::load(state::first_state({1, fingerprint_, std::nullopt}, 0, 1), programs_, {})
                   .value(),
               kRoute.group, {}) {
    for (std::uint64_t key = 0; key < keys; ++key) apply(entry_for(key));
  }

  /// Applies commands to keys drawn evenly. Returns the bytes that they would take in the log.
  std::uint64_t run_slice() {
    std::vector<Bytes> entries;
    std::uint64_t bytes = 0;
    while (entries.size() < kCommandsPerSlice) {
      bytes += entries.emplace_back(entry_for(mix(keys_, next_.value) % keys_)).size();
    }
    const double began = cpu_seconds();
    for (const Bytes& entry : entries) apply(entry);
    seconds_ += cpu_seconds() - began;
    commands_ += entries.size();
    return bytes;
  }

  /// Saves a snapshot, and returns the nanoseconds for each command since the one before.
  double checkpoint() {
    const double began = cpu_seconds();
    checksum_ ^= crc32c(shell_.save().view());
    const double seconds = std::exchange(seconds_, 0) + cpu_seconds() - began;
    return seconds * 1e9 / static_cast<double>(std::exchange(commands_, 0));
  }

 private:
  Bytes entry_for(std::uint64_t key) {
    const Bytes body(fmt::format(R"({{"account":"account-{:07}","delta":1}})", key));
    const Bytes call = encode(wire::StateCall{1, wire::hash_of(fingerprint_), body});
    const wire::ProducerStamp stamp{ProducerId(1), next_, next_};
    ++next_;
    return encode(partition::Stamped{
        Duration(1), WallTime(),
        wire::Write{kRoute, stamp, std::nullopt, shell_.time(), std::nullopt, call}});
  }

  void apply(const Bytes& bytes) {
    const partition::Stamped entry = decode<partition::Stamped>(bytes).value();
    if (!shell_.machine().admit(std::get<wire::Write>(entry.command).command, 0)) {
      throw std::logic_error("a command was refused");
    }
    const wire::ResponseBody answer = shell_.apply({++index_, Term(1)}, entry).value();
    if (std::holds_alternative<Error>(std::get<wire::Written>(answer).receipt.result)) {
      throw std::logic_error("a command was rejected");
    }
    checksum_ ^= shell_.digest().value;
  }

  Programs programs_{balances_program()};
  Fingerprint fingerprint_ = programs_.front()->fingerprint();
  std::uint64_t keys_;
  partition::Shell shell_;
  ProducerSequence next_;
  LogIndex index_;
  double seconds_ = 0;
  std::uint64_t commands_ = 0;
  std::uint64_t checksum_ = 0;
};

void compare() {
  const node::Tuning tuning;
  const std::uint64_t bytes_per_checkpoint = tuning.log_file_bytes * (tuning.log_files - 1);
  Subject few(1'000);
  Subject many(1'000'000);
  std::vector<double> ratios;
  for (int round = 1; round <= kRounds; ++round) {
    // In turns, so that a busy spell of the machine slows both.
    for (std::uint64_t logged = 0; logged < bytes_per_checkpoint; logged += many.run_slice()) {
      few.run_slice();
    }
    const double few_ns = few.checkpoint();
    const double many_ns = many.checkpoint();
    ratios.push_back(many_ns / few_ns);
    fmt::print("round {}: {:.0f} ns with 1,000 keys, {:.0f} ns with 1,000,000\n", round, few_ns,
               many_ns);
  }
  std::ranges::sort(ratios);
  fmt::print(
      "a million keys against a thousand: {:.2f} times the CPU per command ({:.2f} to {:.2f})\n",
      ratios[kRounds / 2], ratios.front(), ratios.back());
}

}  // namespace
}  // namespace weir

int main() { weir::compare(); }
