#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "sim/checks/judge.h"

namespace weir::sim {

/// Compares what the deliveries of one message send. The broker tells repeats by their number, so
/// it drops a send that differs from the first delivery's, or stores one too many.
class Redeliveries {
 public:
  struct Send {
    /// Its type or topic, and its key.
    std::string what;
    std::uint64_t payload_hash = 0;
    Duration time{};
    std::string instance;
  };

 private:
  struct Record {
    std::vector<Send> sends;
    /// When a delivery returned after just these, if one has.
    std::optional<Send> ending;
  };

 public:
  /// One call of a handler.
  struct Call {
    Record* record = nullptr;
    std::string handler;
    /// The message, in words.
    std::string subject;
    std::size_t sent = 0;
  };

  /// `identity` is the same for just the calls of one handler with one message.
  Call begin(const std::string& identity, std::string handler, std::string subject) {
    return {&records_[identity], std::move(handler), std::move(subject)};
  }
  /// Each of these two gives the failure if another delivery did otherwise.
  std::optional<Failure> note_send(Call& call, Send send);
  static std::optional<Failure> note_return(const Call& call, Duration time, std::string instance);

  /// Of the handlers whose deliveries sent the same with other bytes, of which the first stand.
  [[nodiscard]] const std::set<std::string>& warnings() const { return warnings_; }

 private:
  std::map<std::string, Record> records_;
  std::set<std::string> warnings_;
};

}  // namespace weir::sim
