#pragma once

/// \file
/// Partitioned state as its clients see it: settings, encoded requests and receipts. weir/reducer.h
/// has the typed client.

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "weir/cluster.h"
#include "weir/message.h"

namespace weir {

/// How much of a partition's data one command sees.
enum class Scope : std::uint8_t {
  partition = 0,  ///< One state for each partition.
  key = 1,        ///< One state for each key.
};

/// The identity that a program declares. Clients and nodes must agree on it. Recompiling the
/// program does not change it.
struct Fingerprint {
  std::string name;
  std::uint32_t version = 1;
  Scope scope = Scope::partition;
  std::string schema{};

  friend bool operator==(const Fingerprint&, const Fingerprint&) = default;
};

/// Describes a fingerprint, for messages.
std::string to_string(const Fingerprint& fingerprint);

/// The settings of a state, for `Client::create_state`. The last four fields are as in
/// `StreamOptions`.
struct StateOptions {
  /// No stream or queue may have the same name.
  std::string name;
  /// The name of a program that is compiled into the server.
  std::string program;
  /// The program's version. Zero means the newest that enough nodes have.
  std::uint32_t version = 0;
  std::uint32_t partitions = 1;
  std::uint32_t replicas = 0;
  Duration receipt_window{};
  std::uint32_t receipt_capacity = 0;
};

/// Changes for `Client::update_state`, as in `StreamUpdate`.
struct StateUpdate {
  std::optional<std::uint32_t> replicas{};
  std::optional<Duration> receipt_window{};
  std::optional<std::uint32_t> receipt_capacity{};
};

/// A state's settings, program and partitions.
struct StateInfo {
  StateOptions options;
  Fingerprint fingerprint;
  /// The version before the last upgrade, whose clients work until it is retired.
  std::optional<Fingerprint> previous;
  std::vector<PartitionInfo> partitions;
};

/// An encoded command or query, for `Client::execute` or `Client::query`.
struct StateRequest {
  std::string state;
  /// The command or query, in the program's encoding.
  std::string body;
  /// What the program's key function gives for the body. If the key is absent and there are several
  /// partitions, the client first asks a node for it, and the task's later requests may overtake
  /// this one.
  std::optional<std::string> key{};
  /// A command that is repeated with the same id is applied once, and by default for ever.
  std::optional<std::string> id{};
  /// The program that the body was written for. Absent means whichever the state runs now.
  std::optional<Fingerprint> fingerprint{};
};

/// Which of a state's keys `Client::state_keys` lists.
struct KeyRange {
  /// Only the keys that start with this.
  std::string prefix{};
  /// Only this key and those after it. To go on after a page, give its `next`.
  std::string from{};
  /// The most keys in the page, from 1 to 10,000.
  std::uint32_t limit = 1000;
};

/// Some of a state's keys.
struct KeyPage {
  /// In the order of their bytes. There may be few, or none, though more follow.
  std::vector<std::string> keys;
  /// Where the next page begins. Absent after the last page.
  std::optional<std::string> next;
};

/// The record of a committed command. It never changes.
struct Receipt {
  /// False if the program rejected the command, which left the state as it was.
  bool applied = false;
  /// The program's result, or its reason for the rejection.
  std::string result;
  std::uint32_t partition = 0;
  /// The command's place in the partition's order, from 1.
  std::uint64_t sequence = 0;
  /// The partition's epoch when the command was first committed.
  Epoch epoch;
  /// An earlier try, or an earlier command with this id, had been committed already.
  bool replayed = false;
  /// For a handler's command, the version of the program whose encoding `result` has. After a
  /// redelivery that may be another than the handler's own. Zero if it is not known.
  std::uint32_t version = 0;
};

/// The outcome of a command. One that is `Refused` has no receipt, and never will.
using Execution = std::variant<Receipt, Refused, Unknown>;

}  // namespace weir
