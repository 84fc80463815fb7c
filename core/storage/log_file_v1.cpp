// In version 1 a batch has one header and one checksum, and is padded to 512 bytes. Only a later
// batch shows that a bad one had been synced.

#include <string>
#include <utility>

#include "core/storage/log_file.h"

namespace weir::storage {
namespace version_1 {
namespace {

constexpr std::size_t kAlignment = 512;
// Offsets in a batch's header. Its checksum comes first, and covers the rest of the header.
constexpr std::size_t kSaltAt = 4;
constexpr std::size_t kFileAt = 12;
constexpr std::size_t kOffsetAt = 20;
constexpr std::size_t kSizeAt = 28;
constexpr std::size_t kCrcAt = 32;
constexpr std::size_t kHeaderBytes = 36;

std::uint32_t header_crc(std::string_view batch) {
  return crc32c(batch.substr(kSaltAt, kHeaderBytes - kSaltAt));
}

bool header_at(std::string_view contents, BatchPlace place) {
  if (contents.size() < place.offset + kHeaderBytes) return false;
  const char* header = contents.data() + place.offset;
  return load<std::uint64_t>(header + kSaltAt) == place.salt.value &&
         load<std::uint64_t>(header + kFileAt) == place.file.value &&
         load<std::uint64_t>(header + kOffsetAt) == place.offset &&
         load<std::uint32_t>(header) == header_crc(contents.substr(place.offset));
}

/// Wraps each record in a `LogItem`, which version 1 did not have.
Bytes as_items(const Bytes& body) {
  std::string items;
  for (Decoder decoder(body); !decoder.at_end();) {
    LogRecord record;
    decoder(record);
    // No `LogItem` starts with this byte, so recovery reports the batch as undecodable.
    if (decoder.failed()) return Bytes("?");
    Encoder{items}(LogItem(std::move(record)));
  }
  return Bytes(std::move(items));
}

std::optional<ScannedLogFile::Batch> batch_at(const Bytes& contents, BatchPlace place) {
  const char* header = contents.data() + place.offset;
  const std::size_t size = load<std::uint32_t>(header + kSizeAt);
  const std::size_t padded = (kHeaderBytes + size + kAlignment - 1) / kAlignment * kAlignment;
  const Bytes whole = contents.slice(place.offset, padded);
  if (whole.size() != padded) return std::nullopt;
  const Bytes body = whole.slice(kHeaderBytes, size);
  if (crc32c(body.view()) != load<std::uint32_t>(header + kCrcAt)) return std::nullopt;
  return ScannedLogFile::Batch{place.offset, whole, place.offset == 0 ? body : as_items(body)};
}

}  // namespace
}  // namespace version_1

ScannedLogFile scan_version_1(const Bytes& contents, Salt salt, LogFileNumber number) {
  ScannedLogFile file;
  for (std::uint64_t at = 0; at < contents.size(); at += version_1::kAlignment) {
    const BatchPlace place{salt, {}, number, at};
    if (!version_1::header_at(contents.view(), place)) continue;
    std::optional<ScannedLogFile::Batch> batch = version_1::batch_at(contents, place);
    if (at > file.end) {
      file.tail = ScannedLogFile::Tail::damaged;
      if (batch) file.beyond.push_back(std::move(*batch));
    } else if (batch) {
      file.end += batch->whole.size();
      file.batches.push_back(std::move(*batch));
    } else {
      file.tail = ScannedLogFile::Tail::torn;
    }
  }
  return file;
}

Bytes closing_batch_of_version_1(BatchPlace place) {
  std::string batch(version_1::kAlignment, '\0');
  store(&batch[version_1::kSaltAt], place.salt.value);
  store(&batch[version_1::kFileAt], place.file.value);
  store(&batch[version_1::kOffsetAt], place.offset);
  store(&batch[version_1::kCrcAt], crc32c({}));
  store(batch.data(), version_1::header_crc(batch));
  return Bytes(std::move(batch));
}

}  // namespace weir::storage
