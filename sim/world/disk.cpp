#include "sim/world/disk.h"

#include <algorithm>
#include <set>
#include <utility>

#include "core/base/assert.h"

namespace weir::sim {
namespace {

Result<void> check_name(const std::string& name) {
  if (Disk::is_file_name(name)) return {};
  return fail(ErrorCode::invalid_argument, "'" + name + "' is not a file's name");
}

}  // namespace

template <class Effect, class Done>
SimDisk::Operation* SimDisk::submit(const std::string& file, Duration longest, Effect effect,
                                    Done done) {
  if (killed_) return nullptr;
  if (rng_.percent(drive_.speed.stall_percent)) longest *= 20;
  const Duration begun = std::max(scheduler_.now(), lane_.processor().busy_until());
  lane_.expect_on_loop("A method of Disk");
  Duration due = begun + rng_.between(longest / 8, longest);
  if (drive_.slowdown > Duration{}) {
    due += rng_.between(drive_.slowdown / 8, drive_.slowdown);
    ++drive_.slowed_operations;
  }
  if (!file.empty()) {
    for (const auto& earlier : in_flight_) {
      const bool rename_target_is_left_alone = earlier->replaced != file;
      WEIR_ASSERT(rename_target_is_left_alone);
      if (earlier->due > due && earlier->file == file) due = earlier->due;
    }
  }
  struct Submitted final : Operation {
    Submitted(Effect what, Done then) : effect(std::move(what)), done(std::move(then)) {}
    void run(bool report) override {
      auto result = effect(file);
      if (report) done(std::move(result));
    }
    Effect effect;
    Done done;
  };
  Operation* operation =
      in_flight_.emplace_back(std::make_unique<Submitted>(std::move(effect), std::move(done)))
          .get();
  operation->file = file;
  operation->due = due;
  scheduler_.after(due - scheduler_.now(), [this, operation] { complete(operation); }, &lane_);
  return operation;
}

void SimDisk::complete(const Operation* operation) {
  const auto found = std::ranges::find(in_flight_, operation, &std::unique_ptr<Operation>::get);
  const std::unique_ptr<Operation> finished = std::move(*found);
  in_flight_.erase(found);
  finished->run(true);
}

void SimDisk::write(const std::string& name, std::uint64_t offset, Bytes bytes,
                    Completion<void> done) {
  const std::uint64_t sector = drive_.speed.sector_bytes;
  scheduler_.note_write();
  lane_.processor().handle(bytes.size());
  last_write_was_wide_ = offset % sector + bytes.size() > sector;
  auto effect = [this, offset, bytes = std::move(bytes)](const std::string& file) {
    return check_name(file).and_then([&] { return drive_.write(file, offset, bytes.view()); });
  };
  submit(name, drive_.speed.access, std::move(effect), std::move(done));
}

void SimDisk::read(const std::string& name, std::uint64_t offset, std::size_t size,
                   Completion<Bytes> done) {
  auto effect = [this, offset, size](const std::string& file) {
    Result<Bytes> bytes = drive_.read(file, offset, size);
    if (bytes) lane_.processor().handle(bytes->size());
    return bytes;
  };
  submit(name, drive_.speed.access, std::move(effect), std::move(done));
}

void SimDisk::sync(const std::string& name, Completion<void> done) {
  if (on_sync) on_sync();
  auto effect = [this](const std::string& file) { return drive_.sync(file); };
  if (Operation* operation = submit(name, drive_.speed.sync, std::move(effect), std::move(done))) {
    operation->is_sync = true;
  }
}

void SimDisk::truncate(const std::string& name, std::uint64_t size, Completion<void> done) {
  auto effect = [this, size](const std::string& file) { return drive_.truncate(file, size); };
  submit(name, drive_.speed.access, std::move(effect), std::move(done));
}

void SimDisk::rename(const std::string& from, const std::string& to, Completion<void> done) {
  const bool rename_target_is_idle =
      std::ranges::none_of(in_flight_, [&](const auto& entry) { return entry->file == to; });
  WEIR_ASSERT(rename_target_is_idle);
  if (on_rename) on_rename();
  auto effect = [this, to](const std::string& file) {
    return check_name(to).and_then([&] { return drive_.rename(file, to); });
  };
  if (Operation* operation =
          submit(from, drive_.speed.access, std::move(effect), std::move(done))) {
    operation->replaced = to;
  }
}

void SimDisk::remove(const std::string& name, Completion<void> done) {
  auto effect = [this](const std::string& file) {
    drive_.remove(file);
    return Result<void>();
  };
  submit(name, drive_.speed.access, std::move(effect), std::move(done));
}

void SimDisk::sync_directory(Completion<void> done) {
  auto effect = [this, version = drive_.directory_version()](const std::string&) {
    drive_.sync_directory(version);
    return Result<void>();
  };
  if (Operation* operation = submit({}, drive_.speed.sync, effect, std::move(done))) {
    operation->is_sync = true;
  }
}

void SimDisk::list(Completion<std::vector<FileInfo>> done) {
  submit(
      {}, drive_.speed.access, [this](const std::string&) { return drive_.list(); },
      std::move(done));
}

void SimDisk::free_space(Completion<std::uint64_t> done) {
  submit(
      {}, drive_.speed.access, [this](const std::string&) { return drive_.free_space(); },
      std::move(done));
}

void SimDisk::kill() {
  killed_ = true;
  std::set<std::string> stopped;
  for (const auto& operation : std::exchange(in_flight_, {})) {
    // Writes mostly land and syncs mostly do not, which leaves the most in doubt.
    if (!stopped.contains(operation->file) && rng_.percent(operation->is_sync ? 20 : 80)) {
      operation->run(false);
    } else {
      stopped.insert(operation->file);
    }
  }
}

}  // namespace weir::sim
