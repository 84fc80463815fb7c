#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "sim/world/drive.h"
#include "sim/world/scheduler.h"

namespace weir::sim {

/// One process's access to its host's drive. An operation takes effect when it completes.
class SimDisk final : public Disk {
 public:
  SimDisk(Scheduler& scheduler, Scheduler::Lane& lane, Drive& drive, Rng rng)
      : scheduler_(scheduler), lane_(lane), drive_(drive), rng_(rng) {}

  void write(const std::string& name, std::uint64_t offset, Bytes bytes,
             Completion<void> done) override;
  void read(const std::string& name, std::uint64_t offset, std::size_t size,
            Completion<Bytes> done) override;
  void sync(const std::string& name, Completion<void> done) override;
  void truncate(const std::string& name, std::uint64_t size, Completion<void> done) override;
  void rename(const std::string& from, const std::string& to, Completion<void> done) override;
  void remove(const std::string& name, Completion<void> done) override;
  void sync_directory(Completion<void> done) override;
  void list(Completion<std::vector<FileInfo>> done) override;
  void free_space(Completion<std::uint64_t> done) override;

  /// Whether the latest write touches more than one sector.
  [[nodiscard]] bool last_write_was_wide() const { return last_write_was_wide_; }
  /// The process has died: of each file's operations in flight, the first few take effect unseen.
  void kill();

  /// Each is called, if it is set, as such an operation begins.
  Callback on_sync;
  Callback on_rename;

 private:
  struct Operation {
    Operation() = default;
    Operation(const Operation&) = delete;
    Operation& operator=(const Operation&) = delete;
    virtual ~Operation() = default;
    virtual void run(bool report) = 0;

    std::string file;      ///< Empty for an operation on the directory.
    std::string replaced;  ///< The target of a rename.
    Duration due{};
    bool is_sync = false;
  };

  /// `effect` is given the file's name.
  template <class Effect, class Done>
  Operation* submit(const std::string& file, Duration longest, Effect effect, Done done);
  void complete(const Operation* operation);

  Scheduler& scheduler_;
  Scheduler::Lane& lane_;
  Drive& drive_;
  Rng rng_;
  /// Oldest first.
  std::vector<std::unique_ptr<Operation>> in_flight_;
  bool last_write_was_wide_ = false;
  bool killed_ = false;
};

}  // namespace weir::sim
