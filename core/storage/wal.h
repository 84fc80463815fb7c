#pragma once

#include <boost/container/flat_map.hpp>

#include <array>
#include <cstdint>
#include <deque>
#include <map>
#include <optional>
#include <set>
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

/// Where recovery left the log. The log goes on in a new file, never in a recovered one.
struct LogState {
  /// Zero if the directory has no log file.
  LogFileNumber last_file;
  std::uint64_t last_end = 0;
  LogFileNumber first_live{1};
  /// The last file's birth number: zero for format version 1, and empty if there is no file to
  /// close.
  std::optional<LogFileNumber> birth{};
  /// Oldest first.
  std::deque<LogFileNumber> dead_files{};
  Pins pins{};
  // As in a `LogFileHeader`, but the last run has ended.
  Runs runs{};
  std::map<GroupId, Generation> checkpoints{};
  Witnessed witnessed{};
  std::optional<RepeatedBatch> repeated{};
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
  Wal(Volume& volume, Environment environment, trace::Tracer tracer, Settings settings,
      LogState state, Callback rolled);

  Ticket append(const LogRecord& record);
  /// The next record needs this many bytes that have been written to that file, whose name may be
  /// new.
  void sync_first(const std::string& file, std::uint64_t bytes, bool new_name);
  /// Runs `done` when the record that was just appended is durable.
  void when_synced(Callback done) { waiting_.push_back(std::move(done)); }
  /// Runs `done` when all appended records and all witnessed marks are durable.
  void when_durable(Callback done);

  /// The group has a durable checkpoint of this generation, and no longer needs earlier records.
  void on_checkpoint(GroupId group, Generation generation);
  /// The group needs none of its records.
  void release(GroupId group);
  /// Whether the group's records keep the log from staying at its size, or at `times` that size.
  [[nodiscard]] bool holds_back(GroupId group, std::uint64_t times = 1) const;
  /// The first file that may hold a record which the group still needs.
  [[nodiscard]] std::optional<LogFileNumber> oldest_file_of(GroupId group) const;
  /// The generation of the group's latest durable checkpoint.
  [[nodiscard]] Generation checkpoint_of(GroupId group) const;
  [[nodiscard]] LogFileNumber last_file() const { return state_.last_file; }
  [[nodiscard]] Salt salt() const { return settings_.salt; }
  /// The number of files from the oldest that holds a needed record to the newest.
  [[nodiscard]] std::uint64_t files_needed() const;
  [[nodiscard]] std::uint64_t files_live() const {
    return state_.last_file - state_.first_live + 1;
  }
  /// Bytes appended and not yet given to the disk.
  [[nodiscard]] std::size_t backlog() const { return batch_.size(); }
  /// Since the node's start: the bytes that records have left in other files, and those of them
  /// that had to be logged after all.
  [[nodiscard]] std::uint64_t bytes_sideloaded() const { return bytes_sideloaded_; }
  [[nodiscard]] std::uint64_t bytes_withdrawn() const { return bytes_withdrawn_; }
  /// The shortest of the latest syncs, so that a single slow one does not count.
  [[nodiscard]] Duration sync_time() const { return std::ranges::min(sync_times_); }

  [[nodiscard]] const Runs& runs() const { return state_.runs; }
  /// The end of the last durable record.
  [[nodiscard]] const LogMark& mark() const { return mark_; }
  /// Notes how far a peer's log has come. The mark is stored with the next batch.
  void witness(Member member, const LogMark& mark);
  /// Stores the noted marks, even if no record is waiting.
  void store_witnessed();
  void forget_witnessed(const std::function<bool(Member)>& unwanted);
  [[nodiscard]] const Witnessed& witnessed() const { return state_.witnessed; }
  [[nodiscard]] const Witnessed& durably_witnessed() const { return durably_witnessed_; }

 private:
  /// A file formatted in this run. Only such files are recycled: an older one may have unseen
  /// damage.
  struct Formatted {
    LogFileNumber birth;
    std::uint64_t extent = 0;
  };

  struct Sealed {
    Bytes bytes;
    Ticket ticket;
    LogMark reached;
    Witnessed marks;
    std::vector<Callback> waiting;
  };

  /// The oldest file that holds a needed record, or else `newest`.
  [[nodiscard]] LogFileNumber oldest_needed(LogFileNumber newest) const;
  [[nodiscard]] BatchPlace place_at(std::uint64_t offset) const;
  void flush();
  void write_batch();
  void write(Sealed batch);
  /// Syncs the files that the gathered records need, and then runs `next`.
  void sync_needed_files(Callback next);
  /// Formats what a batch of this size needs, and then runs `next`.
  void make_room(std::size_t body_bytes, Callback next);
  /// Writes blank blocks up to `needed` and some way beyond. They count once they are synced.
  [[nodiscard]] std::uint64_t format_ahead(std::uint64_t needed);
  void roll();
  void begin_file(LogFileNumber number, Formatted formatted);
  void close_file(std::optional<BatchPlace> end, LogFileNumber first_live);
  void finish_roll(LogFileNumber first_live);

  Volume& volume_;
  Clock& clock_;
  trace::Tracer tracer_;
  Settings settings_;
  LogState state_;
  Callback rolled_;
  std::string name_;
  /// How much of the file is durably formatted.
  std::uint64_t extent_ = 0;
  /// Whether the file has more than its header.
  bool used_ = false;
  std::map<LogFileNumber, Formatted> recyclable_;
  std::string batch_;
  bool has_records_ = false;
  std::set<std::string> needed_files_;
  bool names_changed_ = false;
  std::uint64_t bytes_sideloaded_ = 0;
  std::uint64_t bytes_withdrawn_ = 0;
  /// `bytes_sideloaded_` when the last batch was sealed, and when the file before had its last.
  std::uint64_t sideloaded_at_seal_ = 0;
  std::uint64_t sideloaded_at_roll_ = 0;
  LogMark mark_;
  Witnessed unstored_;
  Witnessed durably_witnessed_;
  std::array<Duration, 3> sync_times_{};
  Ticket ticket_{1};
  std::vector<Callback> waiting_;
  bool busy_ = false;
  Deferred flush_;
};

}  // namespace weir::storage
