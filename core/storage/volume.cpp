#include "core/storage/volume.h"

#include <limits>
#include <memory>
#include <utility>

#include "core/base/assert.h"
#include "core/storage/formats.h"

namespace weir::storage {

Volume::Volume(Disk& disk, trace::Tracer tracer, std::function<void(const Error&)> failed,
               const Caps& caps)
    : disk_(disk), tracer_(tracer), failed_(std::move(failed)), caps_(caps) {}

Result<void> Volume::admit_read(ReadFor reader) const {
  if (reading_ <= caps_.bytes_being_read / (reader == ReadFor::backup ? 2 : 1)) return {};
  tracer_.probe(Probe::read_refused_for_disk);
  return weir::fail(ErrorCode::overloaded, "the node's disk is busy with other reads");
}

void Volume::fail(const Error& why) {
  if (std::exchange(stopped_, true)) return;
  failed_(why);
}

void Volume::when_drained(Callback done) {
  WEIR_ASSERT(stopped_);
  if (in_flight_ == 0) return done();
  drained_ = std::move(done);
}

template <class Function>
auto Volume::tracked(Function done) {
  ++in_flight_;
  return lifetime_.guard([this, done = std::move(done)](auto result) {
    WEIR_ASSERT(in_flight_ > 0);
    --in_flight_;
    if (!stopped_) return done(std::move(result));
    if (in_flight_ == 0 && drained_) std::exchange(drained_, nullptr)();
  });
}

template <class Function>
Completion<void> Volume::checked(Function done) {
  return tracked([this, done = std::move(done)](const Result<void>& result) {
    result ? done() : fail(result.error());
  });
}

template <class Operation, class... Arguments>
bool Volume::postpones(const std::string& name, Operation operation,
                       const Arguments&... arguments) {
  write_gathered(name);
  const auto held = held_.find(name);
  if (held == held_.end()) return false;
  held->second.emplace_back([=, this] { std::invoke(operation, this, name, arguments...); });
  return true;
}

void Volume::hold(const std::string& name) {
  write_gathered(name);
  const bool added = held_.try_emplace(name).second;
  WEIR_ASSERT(added);
}

void Volume::release(const std::string& name) {
  // What has been gathered since comes last.
  write_gathered(name);
  const auto held = held_.extract(name);
  WEIR_ASSERT(!held.empty());
  for (const Callback& operation : held.mapped()) operation();
}

void Volume::write(const std::string& name, std::uint64_t offset, Bytes bytes, Callback done) {
  if (stopped_ || postpones(name, &Volume::write, offset, bytes, done)) return;
  const std::size_t size = bytes.size();
  writing_ += size;
  disk_.write(name, offset, std::move(bytes), checked([this, size, done = std::move(done)] {
                WEIR_ASSERT(writing_ >= size);
                writing_ -= size;
                if (done) done();
              }));
}

void Volume::append(const std::string& name, std::uint64_t offset, std::string bytes) {
  // Larger parts are not worth copying, and the disk writes adjoining ones together.
  constexpr std::size_t kMostCopiedBytes = std::size_t{4} << 10U;
  constexpr std::size_t kMostForAFile = std::size_t{512} << 10U;
  Gathered& gathered = gathered_.try_emplace(name, Gathered{offset}).first->second;
  WEIR_ASSERT(gathered.offset + gathered.size == offset);
  gathered.size += bytes.size();
  gathered_bytes_ += bytes.size();
  if (!gathered.parts.empty() && bytes.size() < kMostCopiedBytes &&
      gathered.parts.back().size() < 4 * kMostCopiedBytes) {
    gathered.parts.back() += bytes;
  } else {
    gathered.parts.push_back(std::move(bytes));
  }
  if (gathered.size >= kMostForAFile) write_gathered(name);
  if (gathered_bytes_ < caps_.gathered_bytes) return;
  while (!gathered_.empty()) write_gathered(gathered_.begin()->first);
}

void Volume::write_gathered(const std::string& name) {
  auto file = gathered_.extract(name);
  if (!file) return;
  gathered_bytes_ -= file.mapped().size;
  std::uint64_t offset = file.mapped().offset;
  for (std::string& part : file.mapped().parts) {
    const std::uint64_t at = std::exchange(offset, offset + part.size());
    write(file.key(), at, Bytes(std::move(part)));
  }
}

void Volume::sync(const std::string& name, Callback done) {
  if (!postpones(name, &Volume::sync, done)) sync_past_hold(name, std::move(done));
}

void Volume::sync_past_hold(const std::string& name, Callback done) {
  if (!stopped_) disk_.sync(name, checked(std::move(done)));
}

void Volume::truncate(const std::string& name, std::uint64_t size) {
  if (stopped_ || postpones(name, &Volume::truncate, size)) return;
  disk_.truncate(name, size, checked([] {}));
}

void Volume::rename(const std::string& from, const std::string& to, Callback done) {
  if (stopped_ || postpones(from, &Volume::rename, to, done)) return;
  disk_.rename(from, to, checked(std::move(done)));
}

void Volume::remove(const std::string& name, Callback done) {
  if (stopped_ || postpones(name, &Volume::remove, done)) return;
  disk_.remove(name, checked(std::move(done)));
}

void Volume::sync_directory(Callback done) {
  if (!stopped_) disk_.sync_directory(checked(std::move(done)));
}

void Volume::list(std::function<void(std::vector<FileInfo>)> done) {
  if (stopped_) return;
  disk_.list(tracked([this, done = std::move(done)](Result<std::vector<FileInfo>> files) {
    files ? done(std::move(*files)) : fail(files.error());
  }));
}

void Volume::free_space(std::function<void(std::uint64_t)> done) {
  if (stopped_) return;
  disk_.free_space(tracked([done = std::move(done)](const Result<std::uint64_t>& bytes) {
    done(bytes.value_or(std::numeric_limits<std::uint64_t>::max()));
  }));
}

void Volume::read(const std::string& name, std::uint64_t offset, std::size_t size,
                  Completion<Bytes> done) {
  if (stopped_ || postpones(name, &Volume::read, offset, size, done)) return;
  reading_ += size;
  disk_.read(name, offset, size, tracked([this, size, done = std::move(done)](Result<Bytes> bytes) {
               WEIR_ASSERT(reading_ >= size);
               reading_ -= size;
               done(std::move(bytes));
             }));
}

void Volume::read_files(const std::vector<FileInfo>& files,
                        std::function<void(std::vector<Bytes>)> done) {
  if (files.empty()) return done({});
  const auto contents = std::make_shared<std::vector<Bytes>>(files.size());
  const Callback one_read =
      after_calls(files.size(), [contents, done = std::move(done)] { done(std::move(*contents)); });
  for (std::size_t i = 0; i < files.size(); ++i) {
    const auto keep = [contents, i, one_read](Bytes bytes) {
      (*contents)[i] = std::move(bytes);
      one_read();
    };
    read_around_faults(files[i].name, 0, files[i].size, keep, /*whole_file=*/true);
  }
}

void Volume::read_around_faults(const std::string& name, std::uint64_t offset, std::uint64_t size,
                                const std::function<void(Bytes)>& done, bool whole_file) {
  read(name, offset, size, [=, this](Result<Bytes> bytes) {
    if (bytes) return done(std::move(*bytes));
    if (bytes.error().code != ErrorCode::corrupt) return fail(bytes.error());
    if (whole_file) tracer_.notice(trace::Level::error, bytes.error().message);
    if (size <= kBlockBytes) return done(Bytes(std::string(size, '\0')));
    const std::uint64_t half = (size / 2 + kBlockBytes - 1) / kBlockBytes * kBlockBytes;
    // Both halves are smaller than the whole, so the bisection ends.
    WEIR_ASSERT(half > 0 && half < size);
    const auto read_rest = [=, this](const Bytes& front) {
      const auto join = [front, done](const Bytes& back) {
        done(Bytes(std::string(front.view()).append(back.view())));
      };
      read_around_faults(name, offset + half, size - half, join, /*whole_file=*/false);
    };
    read_around_faults(name, offset, half, read_rest, /*whole_file=*/false);
  });
}

void Volume::replace(const std::string& name, Bytes contents, std::weak_ptr<void> wanted,
                     Callback done) {
  const std::string draft = draft_name(name);
  write(draft, 0, std::move(contents));
  sync(draft, [this, name, draft, wanted = std::move(wanted), done = std::move(done)]() mutable {
    if (wanted.expired()) return;
    rename(draft, name, [this, wanted, done = std::move(done)]() mutable {
      sync_directory([wanted, done = std::move(done)] {
        if (!wanted.expired()) done();
      });
      tracer_.busy(trace::StorageStep::file_replace);
    });
  });
  tracer_.busy(trace::StorageStep::file_replace);
}

void Volume::discard(std::string name, std::uint64_t size) {
  write_gathered(name);
  discarded_.push_back({std::move(name), size});
  if (discarded_.size() == 1) discard_next();
}

void Volume::discard_next() {
  if (discarded_.empty() || stopped_) return;
  FileInfo& file = discarded_.front();
  if (postpones(file.name, [](Volume* self, const std::string& /*name*/) { self->discard_next(); }))
    return;
  if (file.size <= kBulkPieceBytes) {
    return remove(file.name, [this] {
      WEIR_ASSERT(!discarded_.empty());
      discarded_.pop_front();
      discard_next();
    });
  }
  file.size -= kBulkPieceBytes;
  disk_.truncate(file.name, file.size, tracked([this, &file](const Result<void>& cut) {
                   // Files are discarded one at a time, in order.
                   WEIR_ASSERT(!discarded_.empty() && &file == &discarded_.front());
                   if (cut) return sync(file.name, [this] { discard_next(); });
                   file.size = 0;  // The file may be missing.
                   discard_next();
                 }));
}

void Volume::remove_replaced(const std::string& name) {
  // The removal queues behind any rename of the draft, which would otherwise bring the file back.
  remove(draft_name(name), [this, name] { remove(name); });
}

}  // namespace weir::storage
