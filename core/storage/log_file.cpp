#include "core/storage/log_file.h"

#include <limits>
#include <utility>

#include "core/base/assert.h"

namespace weir::storage {
namespace {

// Offsets in a batch's header. Its checksum covers the rest of the header.
constexpr std::size_t kSaltAt = 4;
constexpr std::size_t kFileAt = 12;
constexpr std::size_t kOffsetAt = 20;
constexpr std::size_t kSizeAt = 28;
constexpr std::size_t kBodyCrcAt = 32;

std::size_t padded(std::size_t size) {
  return (size + kSectorBytes - 1) / kSectorBytes * kSectorBytes;
}

std::uint32_t header_crc(std::string_view batch) {
  return crc32c(batch.substr(kSaltAt, kBatchHeaderBytes - kSaltAt));
}

bool header_at(std::string_view contents, BatchPlace place) {
  if (contents.size() < place.offset + kBatchHeaderBytes) return false;
  const char* header = contents.data() + place.offset;
  return load<std::uint64_t>(header + kSaltAt) == place.salt.value &&
         load<std::uint64_t>(header + kFileAt) == place.file.value &&
         load<std::uint64_t>(header + kOffsetAt) == place.offset &&
         load<std::uint32_t>(header) == header_crc(contents.substr(place.offset));
}

std::optional<ScannedLogFile::Batch> batch_at(const Bytes& contents, BatchPlace place) {
  if (!header_at(contents.view(), place)) return std::nullopt;
  const char* header = contents.data() + place.offset;
  const std::size_t size = load<std::uint32_t>(header + kSizeAt);
  const Bytes whole = contents.slice(place.offset, padded(kBatchHeaderBytes + size));
  if (whole.size() != padded(kBatchHeaderBytes + size)) return std::nullopt;
  const Bytes body = whole.slice(kBatchHeaderBytes, size);
  if (crc32c(body.view()) != load<std::uint32_t>(header + kBodyCrcAt)) return std::nullopt;
  return ScannedLogFile::Batch{place.offset, whole, body};
}

}  // namespace

Bytes seal_batch(std::string batch, BatchPlace place) {
  const std::string_view body = std::string_view(batch).substr(kBatchHeaderBytes);
  WEIR_ASSERT(body.size() <= std::numeric_limits<std::uint32_t>::max());
  store(&batch[kSaltAt], place.salt.value);
  store(&batch[kFileAt], place.file.value);
  store(&batch[kOffsetAt], place.offset);
  store(&batch[kSizeAt], static_cast<std::uint32_t>(body.size()));
  store(&batch[kBodyCrcAt], crc32c(body));
  store(batch.data(), header_crc(batch));
  batch.resize(padded(batch.size()));
  return Bytes(std::move(batch));
}

Bytes header_batch(const LogFileHeader& header, BatchPlace place) {
  return seal_batch(empty_batch().append(seal(kLogFormat, header).view()), place);
}

Result<ScannedLogFile> scan_log_file(const Bytes& contents, Salt salt, LogFileNumber number) {
  ScannedLogFile file;
  while (auto batch = batch_at(contents, {salt, number, file.end})) {
    file.end += batch->whole.size();
    file.batches.push_back(std::move(*batch));
  }
  file.torn = header_at(contents.view(), {salt, number, file.end});
  for (std::uint64_t at = file.end + kSectorBytes; at < contents.size(); at += kSectorBytes) {
    file.continues = file.continues || header_at(contents.view(), {salt, number, at});
  }
  if (!file.batches.empty()) {
    auto header = unseal<LogFileHeader>(log_name(number), kLogFormat, file.batches.front().body);
    if (!header) return fail(header.error());
    file.header = *header;
  }
  return file;
}

}  // namespace weir::storage
