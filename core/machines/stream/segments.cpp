#include "core/machines/stream/segments.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <utility>

#include "core/base/assert.h"

namespace weir::stream {
namespace {

/// Three numbers and their checksum.
constexpr std::size_t kIndexEntryBytes = 28;
constexpr std::size_t kBookmarks = 32;

std::uint32_t mask(SegmentSalt salt, std::uint64_t position) {
  return static_cast<std::uint32_t>(mix(salt.value, position));
}

std::optional<wire::Batch> parse_batch(const Bytes& frame, SegmentSalt salt,
                                       std::uint64_t position) {
  return passes_checksum(frame, salt, position) ? decode_batch(frame) : std::nullopt;
}

Bytes lost_messages(std::uint32_t count) {
  const Bytes one = lost_message();
  std::string run;
  for (std::uint32_t i = 0; i < count; ++i) run.append(one.view());
  return Bytes(std::move(run));
}

std::optional<IndexEntry> parse_index_entry(std::string_view bytes, SegmentSalt salt) {
  const char* entry = bytes.data();
  if (load<std::uint32_t>(entry + 24) != crc32c(bytes.substr(0, 24), mask(salt, 0)))
    return std::nullopt;
  return IndexEntry{Offset(load<std::uint64_t>(entry)),
                    WallTime(Duration(load<std::int64_t>(entry + 8))),
                    load<std::uint64_t>(entry + 16)};
}

class Reader : public std::enable_shared_from_this<Reader> {
 public:
  Reader(storage::Volume& volume, SegmentRead read, Completion<std::vector<wire::Batch>> done)
      : volume_(volume), read_(std::move(read)), done_(std::move(done)) {}

  void begin() {
    if (const auto* offset = std::get_if<Offset>(&read_.from)) {
      if (*offset == read_.segment) return scan(storage::kPreambleBytes, read_.max_bytes);
      if (const auto position = read_.bookmarks->find(*offset, read_.segment)) {
        return scan(*position, read_.max_bytes);
      }
    }
    read_bytes(read_.index_name, 0, read_.index_size, [this](const Bytes& index) {
      scan(position_in(index.view()), read_.max_bytes + kIndexIntervalBytes);
    });
  }

 private:
  template <class Next>
  void read_bytes(const std::string& name, std::uint64_t offset, std::size_t size, Next next) {
    // Checked before every read, since many readers may each be about to go on to a larger one.
    if (const Result<void> room = volume_.admit_read(); !room) return done_(fail(room.error()));
    volume_.read(name, offset, size,
                 [self = shared_from_this(), name, size, next](const Result<Bytes>& bytes) {
                   if (bytes && bytes->size() == size) return next(*bytes);

                   if (!bytes && bytes.error().code == ErrorCode::corrupt &&
                       name == self->read_.index_name) {
                     return self->done_(fail(ErrorCode::unavailable,
                                             bytes.error().message + "; it is being made again"));
                   }
                   if (!bytes && bytes.error().code != ErrorCode::not_found) {
                     return self->done_(fail(bytes.error()));
                   }
                   // This happens when the partition has just moved off this node.
                   self->done_(fail(ErrorCode::unavailable,
                                    fmt::format("the file '{}' is missing or cut short", name)));
                 });
  }

  /// A damaged entry only makes the scan start earlier.
  [[nodiscard]] std::uint64_t position_in(std::string_view index) const {
    std::uint64_t position = storage::kPreambleBytes;
    std::size_t low = 0;
    std::size_t high = (index.size() - storage::kPreambleBytes) / kIndexEntryBytes;
    while (low < high) {
      const std::size_t middle = low + (high - low) / 2;
      const auto entry = parse_index_entry(
          index.substr(storage::kPreambleBytes + middle * kIndexEntryBytes), read_.salt);
      if (entry && before_start(entry->first, entry->timestamp)) {
        position = entry->position;
        low = middle + 1;
      } else {
        high = middle;
      }
    }
    return position;
  }

  /// Whether everything below this offset, and no newer than this time, is unwanted.
  [[nodiscard]] bool before_start(Offset end, WallTime timestamp) const {
    const auto* offset = std::get_if<Offset>(&read_.from);
    return offset != nullptr ? end <= *offset : timestamp < std::get<WallTime>(read_.from);
  }

  void scan(std::uint64_t position, std::uint64_t wanted) {
    if (position + kFrameHeaderBytes > read_.segment_size) return report_damage(position);
    const std::uint64_t size =
        std::min(std::max<std::uint64_t>(wanted, kFrameHeaderBytes), read_.segment_size - position);
    read_bytes(read_.segment_name, position, size,
               [this, position](const Bytes& bytes) { parse(position, bytes); });
  }

  void parse(std::uint64_t position, Bytes rest) {
    std::vector<wire::Batch> batches;
    std::uint64_t taken = 0;
    while (rest.size() >= kFrameHeaderBytes && frame_size(rest.view()) <= rest.size()) {
      const Bytes frame = rest.slice(0, frame_size(rest.view()));
      if (!batches.empty() && taken + frame.size() > read_.max_bytes) break;
      std::optional<wire::Batch> batch = parse_batch(frame, read_.salt, position);
      if (!batch && batches.empty()) return report_damage(position);
      if (!batch) break;
      position += frame.size();
      rest = rest.slice(frame.size());
      if (before_start(batch->first + batch->count, batch->timestamp)) continue;
      taken += frame.size();
      if (is_gap(*batch)) batch->messages = lost_messages(batch->count);
      batches.push_back(std::move(*batch));
    }
    if (!batches.empty()) {
      read_.bookmarks->add({batches.back().first + batches.back().count, read_.segment, position});
      return done_(std::move(batches));
    }
    const std::uint64_t next = rest.size() >= kFrameHeaderBytes ? frame_size(rest.view()) : 0;
    if (position + next > read_.segment_size) return report_damage(position);
    scan(position, std::max({next, read_.max_bytes, kIndexIntervalBytes}));
  }

  void report_damage(std::uint64_t position) {
    done_(fail(storage::damaged(read_.segment_name,
                                fmt::format("the batch at byte {} fails its checksum", position))));
  }

  storage::Volume& volume_;
  SegmentRead read_;
  Completion<std::vector<wire::Batch>> done_;
};

class Indexer : public std::enable_shared_from_this<Indexer> {
 public:
  Indexer(storage::Volume& volume, IndexSource source, Completion<Bytes> done)
      : volume_(volume), source_(std::move(source)), done_(std::move(done)) {}

  void read_on(std::uint64_t at_least) {
    constexpr std::uint64_t kPieceBytes = std::uint64_t{1} << 20U;
    if (index_.size() >= source_.size) return done_(Bytes(std::move(index_)));
    const std::uint64_t size = std::max(at_least, kPieceBytes);
    volume_.read(source_.segment_name, position_, size,
                 [self = shared_from_this(), size](const Result<Bytes>& bytes) {
                   bytes ? self->take(*bytes, bytes->size() < size) : self->give_up();
                 });
  }

 private:
  void take(Bytes rest, bool last) {
    while (index_.size() < source_.size && rest.size() >= kFrameHeaderBytes &&
           frame_size(rest.view()) <= rest.size()) {
      const Bytes frame = rest.slice(0, frame_size(rest.view()));
      const std::optional<wire::Batch> batch = parse_batch(frame, source_.salt, position_);
      if (!batch) return give_up();
      if (position_ - indexed_ >= source_.interval) {
        append_index_entry(index_, {batch->first, batch->timestamp, position_}, source_.salt);
        indexed_ = position_;
      }
      position_ += frame.size();
      rest = rest.slice(frame.size());
    }
    if (last && index_.size() < source_.size) return give_up();
    read_on(rest.size() >= kFrameHeaderBytes ? frame_size(rest.view()) : 0);
  }

  void give_up() { done_(fail(storage::damaged(source_.segment_name, "it cannot be indexed"))); }

  storage::Volume& volume_;
  IndexSource source_;
  Completion<Bytes> done_;
  std::string index_ = storage::preamble(storage::kIndexFormat);
  std::uint64_t position_ = storage::kPreambleBytes;
  std::uint64_t indexed_ = storage::kPreambleBytes;
};

}  // namespace

void make_index(storage::Volume& volume, IndexSource source, Completion<Bytes> done) {
  std::make_shared<Indexer>(volume, std::move(source), std::move(done))->read_on(0);
}

void append_batch(std::string& tail, const wire::Batch& batch, SegmentSalt salt,
                  std::uint64_t position, std::size_t size) {
  const std::size_t start = begin_frame(tail);
  Encoder{tail}(batch);
  if (size != 0) {
    WEIR_ASSERT(is_gap(batch) && tail.size() <= start + size);
    tail.resize(start + size);
  }
  end_frame(tail, start);
  store(&tail[start + 4], load<std::uint32_t>(&tail[start + 4]) ^ mask(salt, position));
}

bool passes_checksum(const Bytes& frame, SegmentSalt salt, std::uint64_t position) {
  return load<std::uint32_t>(frame.data() + 4) ==
         (crc32c(frame.view().substr(kFrameHeaderBytes)) ^ mask(salt, position));
}

std::optional<wire::Batch> decode_batch(const Bytes& frame) {
  const Bytes body = frame.slice(kFrameHeaderBytes);
  wire::Batch batch;
  Decoder decoder(body);
  decoder(batch);
  if (decoder.failed()) return std::nullopt;
  if (!is_gap(batch)) return decoder.at_end() ? std::optional(std::move(batch)) : std::nullopt;
  const bool padded =
      body.view().find_first_not_of('\0', encode_string(batch).size()) == std::string_view::npos;
  return padded && batch.count > 0 && batch.count <= frame.size() ? std::optional(batch)
                                                                  : std::nullopt;
}

void append_index_entry(std::string& index, const IndexEntry& entry, SegmentSalt salt) {
  std::array<char, kIndexEntryBytes> bytes{};
  store(bytes.data(), entry.first.value);
  store(&bytes[8], entry.timestamp.time_since_epoch().count());
  store(&bytes[16], entry.position);
  store(&bytes[24], crc32c({bytes.data(), 24}, mask(salt, 0)));
  index.append(bytes.data(), bytes.size());
}

void Bookmarks::add(Mark mark) {
  if (marks_.size() == kBookmarks) marks_.pop_front();
  marks_.push_back(mark);
}

std::optional<std::uint64_t> Bookmarks::find(Offset first, Offset segment) const {
  for (const Mark& mark : marks_) {
    if (mark.first == first && mark.segment == segment) return mark.position;
  }
  return std::nullopt;
}

void read_segment(storage::Volume& volume, SegmentRead read,
                  Completion<std::vector<wire::Batch>> done) {
  std::make_shared<Reader>(volume, std::move(read), std::move(done))->begin();
}

}  // namespace weir::stream
