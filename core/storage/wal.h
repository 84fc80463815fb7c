#pragma once

#include <boost/container/flat_map.hpp>

#include <cstdint>
#include <deque>
#include <string>
#include <utility>
#include <vector>

#include "core/storage/log_file.h"
#include "core/storage/volume.h"

namespace weir::storage {

/// Numbers the log's batches. A record is durable once its batch is.
using Ticket = Number<struct TicketTag>;

/// For each group and generation, the first file that may hold its records.
using Pins = boost::container::flat_map<std::pair<GroupId, Generation>, LogFileNumber>;

/// Where recovery left the log. It never appends to a recovered file.
struct LogState {
  /// Zero if there is none.
  LogFileNumber last_file;
  std::uint64_t last_end = 0;
  LogFileNumber first_live{1};
  /// Oldest first.
  std::deque<LogFileNumber> dead_files{};
  Pins pins{};
};

/// A node's write-ahead log, shared by all its groups. While one batch is being synced the next one
/// gathers, so that one sync commits whatever all of them appended meanwhile.
class Wal {
 public:
  struct Settings {
    Salt salt;
    std::uint64_t file_bytes = 0;
    std::uint32_t files = 1;
  };

  /// `rolled` is called each time a new file is ready for records, the first time too.
  Wal(Volume& volume, Tasks& tasks, trace::Tracer tracer, Settings settings, LogState state,
      Callback rolled);

  Ticket append(const LogRecord& record);
  /// Runs `done` when the record that was just appended is durable.
  void when_synced(Callback done) { waiting_.push_back(std::move(done)); }

  /// The group no longer needs its records of generations below this one.
  void release(GroupId group, Generation below);
  void release(GroupId group);
  /// Whether the group's records keep the log from staying at its size.
  [[nodiscard]] bool holds_back(GroupId group) const;
  /// From the oldest that holds a needed record to the newest.
  [[nodiscard]] std::uint64_t files_needed() const;
  /// Bytes appended and not yet given to the disk.
  [[nodiscard]] std::size_t backlog() const { return batch_.size(); }

 private:
  /// The oldest file that holds a needed record, or else `newest`.
  [[nodiscard]] LogFileNumber oldest_needed(LogFileNumber newest) const;
  void flush();
  void write_zeros_ahead(std::size_t batch_bytes);
  void roll();
  void begin_file(LogFileNumber number);
  void close_file(BatchPlace end, LogFileNumber first_live);
  void finish_roll(LogFileNumber first_live);

  Volume& volume_;
  trace::Tracer tracer_;
  Settings settings_;
  LogState state_;
  Callback rolled_;
  std::string name_;
  /// How much of the file has been written before, as far as is known.
  std::uint64_t prepared_ = 0;
  std::string batch_ = empty_batch();
  Ticket ticket_{1};
  std::vector<Callback> waiting_;
  bool busy_ = false;
  Deferred flush_;
};

}  // namespace weir::storage
