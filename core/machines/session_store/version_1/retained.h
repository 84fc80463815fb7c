#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "core/wire/session_store.h"

namespace weir::session_store::version_1 {

struct Record {
  MessageView message;
  std::optional<PartitionTime> expires{};
  void serialize(auto& archive) { archive(message, expires); }
};

/// The retained message of each topic, in memory.
class Retained {
 public:
  struct Kept {
    /// An encoded `Record`.
    Bytes record;
    wire::Qos qos = wire::Qos::at_most_once;
    std::optional<PartitionTime> expires;
    void serialize(auto& archive) { archive(record, qos, expires); }
  };
  using Table = std::map<std::string, Kept, std::less<>>;

  explicit Retained(Table table);

  /// An empty payload removes the topic's message. False, and no change, if there is no room.
  bool keep(const Record& record, wire::Qos qos);
  void expire(PartitionTime now);

  /// In the order of their topics.
  [[nodiscard]] std::vector<const Kept*> matching(std::string_view filter) const;
  [[nodiscard]] const Table& table() const { return table_; }
  [[nodiscard]] std::uint64_t bytes() const { return bytes_; }

 private:
  void index(const Table::value_type& entry);
  void erase(Table::iterator entry);

  Table table_;
  std::set<std::pair<PartitionTime, std::string_view>> expiries_;
  std::uint64_t bytes_ = 0;
};

}  // namespace weir::session_store::version_1
