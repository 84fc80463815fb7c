#include "core/storage/log_file.h"

#include <algorithm>
#include <limits>
#include <string>
#include <utility>

#include "core/base/assert.h"

namespace weir::storage {
namespace {

/// The least that a disk writes at once. It holds data, a tag, and the checksum of both.
constexpr std::size_t kSectorBytes = 512;
constexpr std::size_t kTagAt = 504;
constexpr std::size_t kSectorCrcAt = 508;
/// Set in the tag of a batch's first sector, where no payload can set it.
constexpr std::uint32_t kFirstSector = 1U << 31U;

// Offsets in a batch's first sector. The file's birth is at zero.
constexpr std::size_t kExtentAt = 8;
constexpr std::size_t kBodySizeAt = 16;
constexpr std::size_t kBodyCrcAt = 20;
constexpr std::size_t kBodyAt = 24;

/// Never zero, which is the tag of a blank sector.
std::uint32_t tag_of(LogFileNumber file) {
  return static_cast<std::uint32_t>(file.value % (kFirstSector - 1)) + 1;
}

/// The sectors of one file.
class Sectors {
 public:
  enum class Age : std::uint8_t { invalid, old, fresh, first };

  explicit Sectors(const BatchPlace& place)
      : key_(mix(place.salt.value, place.birth.value)), tag_(tag_of(place.file)) {}

  void seal(char* sector, std::uint64_t offset, std::uint32_t tag) const {
    store(sector + kTagAt, tag);
    store(sector + kSectorCrcAt, checksum(sector, offset));
  }

  [[nodiscard]] Age age(std::string_view contents, std::uint64_t offset) const {
    if (contents.size() < offset + kSectorBytes) return Age::invalid;
    const char* sector = contents.data() + offset;
    if (load<std::uint32_t>(sector + kSectorCrcAt) != checksum(sector, offset)) return Age::invalid;
    const auto tag = load<std::uint32_t>(sector + kTagAt);
    if ((tag & ~kFirstSector) != tag_) return Age::old;
    return tag == tag_ ? Age::fresh : Age::first;
  }

  [[nodiscard]] std::size_t count(Age wanted, std::string_view contents, std::uint64_t from,
                                  std::uint64_t size) const {
    std::size_t found = 0;
    const std::uint64_t end = std::min<std::uint64_t>(from + size, contents.size());
    for (; from < end; from += kSectorBytes) found += age(contents, from) == wanted ? 1 : 0;
    return found;
  }

 private:
  [[nodiscard]] std::uint32_t checksum(const char* sector, std::uint64_t offset) const {
    return crc32c({sector, kSectorCrcAt}, static_cast<std::uint32_t>(key_ + offset / kSectorBytes));
  }

  std::uint64_t key_;
  std::uint32_t tag_;
};

/// The place of the batch whose first sector is at this offset, if there is such a sector.
std::optional<BatchPlace> begun_at(std::string_view contents, BatchPlace place) {
  if (contents.size() < place.offset + kSectorBytes) return std::nullopt;
  place.birth = LogFileNumber(load<std::uint64_t>(contents.data() + place.offset));
  if (Sectors(place).age(contents, place.offset) != Sectors::Age::first) return std::nullopt;
  return place;
}

std::size_t body_size_at(std::string_view contents, std::uint64_t offset) {
  return load<std::uint32_t>(contents.data() + offset + kBodySizeAt);
}

std::optional<ScannedLogFile::Batch> intact_batch(const Bytes& contents, const BatchPlace& place) {
  const std::size_t body_size = body_size_at(contents.view(), place.offset);
  const std::uint64_t size = sealed_size(body_size);
  if (Sectors(place).count(Sectors::Age::fresh, contents.view(), place.offset, size) + 1 !=
      size / kSectorBytes) {
    return std::nullopt;
  }
  const Bytes whole = contents.slice(place.offset, size);
  // Every sector has passed its checksum, so the whole batch lies within the file.
  WEIR_ASSERT(whole.size() == size);
  std::string body;
  body.reserve(body_size);
  for (std::size_t at = 0; body.size() < body_size; at += kSectorBytes) {
    const std::size_t skip = at == 0 ? kBodyAt : 0;
    body.append(whole.data() + at + skip, std::min(kTagAt - skip, body_size - body.size()));
  }
  WEIR_ASSERT(body.size() == body_size);
  if (crc32c(body) != load<std::uint32_t>(whole.data() + kBodyCrcAt)) return std::nullopt;
  return ScannedLogFile::Batch{place.offset, whole, Bytes(std::move(body))};
}

ScannedLogFile::Tail judge_tail(std::string_view contents, const BatchPlace& end) {
  const Sectors sectors(end);
  const bool begun = sectors.age(contents, end.offset) == Sectors::Age::first;
  const std::uint64_t size = begun ? sealed_size(body_size_at(contents, end.offset)) : kBlockBytes;
  const std::size_t old = sectors.count(Sectors::Age::old, contents, end.offset, size);
  if (old == 0) return ScannedLogFile::Tail::damaged;
  return old == size / kSectorBytes ? ScannedLogFile::Tail::clean : ScannedLogFile::Tail::torn;
}

ScannedLogFile scan_version_2(const Bytes& contents, Salt salt, LogFileNumber number) {
  ScannedLogFile file;
  bool continues = false;
  for (std::uint64_t at = 0; at < contents.size();) {
    const std::optional<BatchPlace> place = begun_at(contents.view(), {salt, {}, number, at});
    std::optional<ScannedLogFile::Batch> batch;
    if (place) batch = intact_batch(contents, *place);
    // Batches are written one at a time, so a later batch proves that the bad one had been synced.
    continues = continues || (place && at > file.end);
    at += batch ? batch->whole.size() : kBlockBytes;
    if (!batch) continue;
    if (!continues) {
      file.end = at;
      file.birth = place->birth;
      file.extent = load<std::uint64_t>(batch->whole.data() + kExtentAt);
    }
    (continues ? file.beyond : file.batches).push_back(std::move(*batch));
  }
  WEIR_ASSERT(file.end % kBlockBytes == 0 && file.end <= contents.size());
  WEIR_ASSERT(continues || file.beyond.empty());
  if (continues) {
    file.tail = ScannedLogFile::Tail::damaged;
  } else if (!file.batches.empty()) {
    file.tail = judge_tail(contents.view(), {salt, file.birth, number, file.end});
  }
  return file;
}

}  // namespace

std::uint64_t sealed_size(std::size_t body_bytes) {
  constexpr std::size_t kDataInABlock = kBlockBytes / kSectorBytes * kTagAt;
  return (kBodyAt + body_bytes + kDataInABlock - 1) / kDataInABlock * kBlockBytes;
}

Bytes seal_batch(std::string_view body, BatchPlace place, std::uint64_t extent) {
  WEIR_ASSERT(body.size() <= std::numeric_limits<std::uint32_t>::max());
  WEIR_ASSERT(place.offset % kBlockBytes == 0);
  std::string batch(sealed_size(body.size()), '\0');
  store(batch.data(), place.birth.value);
  store(&batch[kExtentAt], extent);
  store(&batch[kBodySizeAt], static_cast<std::uint32_t>(body.size()));
  store(&batch[kBodyCrcAt], crc32c(body));
  const Sectors sectors(place);
  const std::uint32_t tag = tag_of(place.file);
  for (std::size_t at = 0; at < batch.size(); at += kSectorBytes) {
    const std::size_t skip = at == 0 ? kBodyAt : 0;
    body.remove_prefix(body.copy(&batch[at + skip], kTagAt - skip));
    sectors.seal(&batch[at], place.offset + at, at == 0 ? tag | kFirstSector : tag);
  }
  // The sectors have taken the whole body.
  WEIR_ASSERT(body.empty());
  return Bytes(std::move(batch));
}

Bytes blank_blocks(BatchPlace place, std::uint64_t size) {
  WEIR_ASSERT(place.offset % kBlockBytes == 0 && size % kBlockBytes == 0);
  std::string blocks(size, '\0');
  const Sectors sectors(place);
  for (std::size_t at = 0; at < size; at += kSectorBytes) {
    sectors.seal(&blocks[at], place.offset + at, 0);
  }
  return Bytes(std::move(blocks));
}

Result<ScannedLogFile> scan_log_file(const Bytes& contents, Salt salt, LogFileNumber number) {
  ScannedLogFile file = scan_version_2(contents, salt, number);
  if (file.batches.empty() && file.tail != ScannedLogFile::Tail::damaged) {
    file = scan_version_1(contents, salt, number);
  }
  if (!file.batches.empty()) {
    auto header = unseal<LogFileHeader>(log_name(number), kLogFormat, file.batches.front().body);
    if (!header) return fail(header.error());
    file.header = std::move(*header);
  }
  return file;
}

}  // namespace weir::storage
