#pragma once

// Partitioned state, as its clients see it.

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "weir/cluster.h"
#include "weir/message.h"

namespace weir {

enum class Scope : std::uint8_t {
  partition = 0,  ///< One state for each partition.
  key = 1,        ///< One state for each key.
};

/// What a program declares itself to be. A rebuild does not change it.
struct Fingerprint {
  std::string name;
  std::uint32_t version = 1;
  Scope scope = Scope::partition;
  std::string schema{};

  friend bool operator==(const Fingerprint&, const Fingerprint&) = default;
};

std::string to_string(const Fingerprint& fingerprint);

/// States, streams and queues share their names. The last four fields are as in `StreamOptions`.
struct StateOptions {
  std::string name;
  std::string program;
  /// Zero means the newest that enough nodes have.
  std::uint32_t version = 0;
  std::uint32_t partitions = 1;
  std::uint32_t replicas = 0;
  Duration receipt_window = std::chrono::minutes(2);
  std::uint32_t receipt_capacity = 100'000;
};

/// As `StreamUpdate`.
struct StateUpdate {
  std::optional<std::uint32_t> replicas{};
};

struct StateInfo {
  StateOptions options;
  Fingerprint fingerprint;
  /// The version before the last upgrade, whose clients work until it is retired.
  std::optional<Fingerprint> previous;
  std::vector<PartitionInfo> partitions;
};

/// A command or a query.
struct StateRequest {
  std::string state;
  /// As the program encodes it.
  std::string body;
  /// What the program's key function gives for the body. If it is absent, and there are several
  /// partitions, a node is asked first, and the request loses its place in the task's order.
  std::optional<std::string> key{};
  /// Within the receipt window, a command repeated with the same id is applied once.
  std::optional<std::string> id{};
  /// The program that the body was written for. Absent means whichever the state runs now.
  std::optional<Fingerprint> fingerprint{};
};

/// What became of a command. It never changes.
struct Receipt {
  /// A rejected command left the state as it was.
  bool applied = false;
  /// The program's result, or its reason for the rejection.
  std::string result;
  std::uint32_t partition = 0;
  /// Its place in the partition's order, from 1.
  std::uint64_t sequence = 0;
  /// The epoch under which it was first committed.
  Epoch epoch;
  /// An earlier try, or an earlier command with this id, had been committed already.
  bool replayed = false;
};

/// A command that is `Refused` has no receipt, and never will.
using Execution = std::variant<Receipt, Refused, Unknown>;

}  // namespace weir
