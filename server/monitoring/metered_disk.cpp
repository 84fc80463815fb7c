#include "server/monitoring/metered_disk.h"

#include <algorithm>
#include <utility>

#include "core/storage/formats.h"

namespace weir::server {
namespace {

class MeteredDisk final : public Disk {
 public:
  MeteredDisk(std::unique_ptr<Disk> disk, Clock& clock, DiskReadings& readings)
      : disk_(std::move(disk)), clock_(clock), readings_(readings) {}

  void write(const std::string& name, std::uint64_t offset, Bytes bytes,
             Completion<void> done) override {
    readings_.written_bytes += bytes.size();
    disk_->write(name, offset, std::move(bytes), std::move(done));
  }

  void sync(const std::string& name, Completion<void> done) override {
    if (!storage::parse_log_name(name)) return disk_->sync(name, std::move(done));
    disk_->sync(name, [this, began = clock_.now(), done = std::move(done)](Result<void> result) {
      const Duration took = clock_.now() - began;
      const auto& bounds = DiskReadings::kSyncBounds;
      ++readings_.syncs.at(std::ranges::lower_bound(bounds, took.count()) - bounds.begin());
      readings_.sync_time += took;
      done(std::move(result));
    });
  }

  void free_space(Completion<std::uint64_t> done) override {
    disk_->free_space([this, done = std::move(done)](Result<std::uint64_t> bytes) {
      readings_.free_bytes = bytes ? std::optional(*bytes) : std::nullopt;
      done(std::move(bytes));
    });
  }

  void read(const std::string& name, std::uint64_t offset, std::size_t size,
            Completion<Bytes> done) override {
    disk_->read(name, offset, size, std::move(done));
  }
  void truncate(const std::string& name, std::uint64_t size, Completion<void> done) override {
    disk_->truncate(name, size, std::move(done));
  }
  void rename(const std::string& from, const std::string& to, Completion<void> done) override {
    disk_->rename(from, to, std::move(done));
  }
  void remove(const std::string& name, Completion<void> done) override {
    disk_->remove(name, std::move(done));
  }
  void sync_directory(Completion<void> done) override { disk_->sync_directory(std::move(done)); }
  void list(Completion<std::vector<FileInfo>> done) override { disk_->list(std::move(done)); }

 private:
  std::unique_ptr<Disk> disk_;
  Clock& clock_;
  DiskReadings& readings_;
};

}  // namespace

std::unique_ptr<Disk> meter(std::unique_ptr<Disk> disk, Clock& clock, DiskReadings& readings) {
  return std::make_unique<MeteredDisk>(std::move(disk), clock, readings);
}

}  // namespace weir::server
