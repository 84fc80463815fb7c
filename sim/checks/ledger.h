#pragma once

// The history, arranged in the ways that several checks need.

#include <map>
#include <string_view>
#include <vector>

#include "sim/checks/evidence.h"

namespace weir::sim {

/// A client was told that a publish is stored.
struct Acknowledged {
  const Operation* operation = nullptr;
  const Message* message = nullptr;
  Stored stored;
};

/// What clients learned of one partition.
struct PartitionLedger {
  const StreamOptions* options = nullptr;
  const Log* log = nullptr;
  /// In the order of invocation.
  std::vector<Acknowledged> acknowledged;

  /// Of the publishes acknowledged before `moment`, the one with the highest offset, if any.
  [[nodiscard]] const Acknowledged* furthest_before(Moment moment) const;

  /// The acknowledgements that set a new highest offset, in the order of completion.
  std::vector<Acknowledged> records;
};

struct Ledger {
  explicit Ledger(const Evidence& evidence);

  /// The publishes of this data that may have stored it in this stream.
  [[nodiscard]] std::vector<const Operation*> possible_sources(const StreamName& stream,
                                                               std::string_view token) const;

  /// Every partition that was read at the end.
  std::map<PartitionName, PartitionLedger> partitions;
  /// By token. Only deliberate repeats share one.
  std::map<std::string_view, std::vector<const Operation*>> publishes;
};

const Message& message_of(const Operation& publish);
/// The acknowledgement's entry for this stream, if it has one.
const Copy* copy_for(const call::Publish& publish, const StreamName& stream);

}  // namespace weir::sim
