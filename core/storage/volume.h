#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <string>
#include <vector>

#include "core/base/callbacks.h"
#include "core/base/caps.h"
#include "core/base/trace.h"
#include "weir/io.h"

namespace weir::storage {

/// Bulk work reaches the disk in pieces of this size, so that the log's syncs get in between.
inline constexpr std::uint64_t kBulkPieceBytes = std::uint64_t{2} << 20U;

/// A node's disk, on which any failure to change a file is final: it is reported once, and then no
/// operation begins and no callback runs. After a failed sync the kernel may have dropped the dirty
/// pages, so a retry that succeeds would prove nothing.
class Volume {
 public:
  Volume(Disk& disk, trace::Tracer tracer, std::function<void(const Error&)> failed,
         const Caps& caps = {});

  void write(const std::string& name, std::uint64_t offset, Bytes bytes, Callback done = {});
  /// A write that is gathered with those that continue it, until they are large or anything else is
  /// done with the file. Many partitions that each get little would otherwise keep the disk busy.
  void append(const std::string& name, std::uint64_t offset, std::string bytes);
  void write_gathered(const std::string& name);
  void sync(const std::string& name, Callback done);
  void truncate(const std::string& name, std::uint64_t size);
  void rename(const std::string& from, const std::string& to, Callback done);
  void remove(const std::string& name, Callback done = [] {});
  void sync_directory(Callback done);
  void list(std::function<void(std::vector<FileInfo>)> done);
  /// A failed read does not stop the volume: the caller handles it.
  void read(const std::string& name, std::uint64_t offset, std::size_t size,
            Completion<Bytes> done);
  /// A disk that cannot tell counts as having room.
  void free_space(std::function<void(std::uint64_t)> done);
  /// Reads whole files, and gives their contents in the same order. A block that the medium cannot
  /// read is logged and given as zeros, which fail their checksum like any other damage.
  void read_files(const std::vector<FileInfo>& files, std::function<void(std::vector<Bytes>)> done);

  /// Replaces the file's contents atomically and durably: after a crash the file is all new or all
  /// old. Only one replacement of a file may be in progress. The work stops once `wanted` has
  /// expired.
  void replace(const std::string& name, Bytes contents, std::weak_ptr<void> wanted, Callback done);
  /// Removes a file that `replace` may still be working on.
  void remove_replaced(const std::string& name);

  /// Removes a file of about this size a piece at a time, after the files discarded earlier.
  /// Freeing much at once holds up the file system's journal, and with it every sync of the log.
  void discard(std::string name, std::uint64_t size);

  /// Whatever is done with the file from now on waits until `release`, in order.
  void hold(const std::string& name);
  void release(const std::string& name);
  /// Syncs what was written before any hold, without waiting for the release.
  void sync_past_hold(const std::string& name, Callback done);

  /// Stops the volume as a failed write would, for a fault found in the stored data.
  void fail(const Error& why);
  /// Runs `done` when the disk has finished every pending operation. Only for a stopped volume.
  void when_drained(Callback done);

  [[nodiscard]] bool stopped() const { return stopped_; }
  [[nodiscard]] std::size_t bytes_being_written() const { return writing_; }

  /// Who a read is for. A backup gets half the room, and so leaves some to clients.
  enum class ReadFor : std::uint8_t { client, backup };
  /// Fails as `overloaded` while so much is being read that such a reader must add nothing.
  [[nodiscard]] Result<void> admit_read(ReadFor reader = ReadFor::client) const;
  /// The caps of the node that has this disk.
  [[nodiscard]] const Caps& caps() const { return caps_; }
  [[nodiscard]] const trace::Tracer& tracer() const { return tracer_; }

 private:
  struct Gathered {
    std::uint64_t offset = 0;
    std::uint64_t size = 0;
    std::vector<std::string> parts{};
  };

  template <class Function>
  auto tracked(Function done);
  template <class Function>
  Completion<void> checked(Function done);
  /// If the file is held, queues a call of `operation` with the name and these arguments.
  template <class Operation, class... Arguments>
  bool postpones(const std::string& name, Operation operation, const Arguments&... arguments);
  void discard_next();
  void read_around_faults(const std::string& name, std::uint64_t offset, std::uint64_t size,
                          const std::function<void(Bytes)>& done, bool whole_file);

  Disk& disk_;
  trace::Tracer tracer_;
  std::function<void(const Error&)> failed_;
  Caps caps_;
  bool stopped_ = false;
  std::size_t in_flight_ = 0;
  Callback drained_;
  std::size_t writing_ = 0;
  std::size_t reading_ = 0;
  std::map<std::string, Gathered> gathered_;
  std::size_t gathered_bytes_ = 0;
  std::deque<FileInfo> discarded_;
  std::map<std::string, std::vector<Callback>> held_;
  Lifetime lifetime_;
};

}  // namespace weir::storage
