#include "core/storage/table/file.h"

#include <algorithm>
#include <limits>
#include <utility>

#include "core/base/assert.h"
#include "core/storage/formats.h"

namespace weir::table {
namespace {

// A blocked Bloom filter. A key sets one bit in each of the eight words of one line, so a look-up
// reads one cache line. About one absent key in 500 passes.
constexpr std::uint32_t kLinesInAPage = 64;
constexpr std::uint32_t kBitsPerKey = 14;

constexpr std::size_t kWord = sizeof(std::uint32_t);

std::uint32_t line_of(std::uint64_t key_hash, std::uint32_t lines) {
  return static_cast<std::uint32_t>(((key_hash >> 32U) * lines) >> 32U);
}

/// The key's bit in one word of its line.
std::uint64_t bit_of(std::uint64_t key_hash, std::size_t word) {
  const std::uint64_t spread = key_hash * 0x9e37'79b9'7f4a'7c15U;
  return std::uint64_t{1} << ((spread >> (16 + 6 * word)) & 63U);
}

std::uint32_t checksum_of(std::string_view body, Salt salt, std::uint32_t at) {
  return crc32c(body, static_cast<std::uint32_t>(mix(salt.value, at)));
}

void append_word(std::string& out, std::size_t value) {
  out.append(kWord, '\0');
  store(&out[out.size() - kWord], static_cast<std::uint32_t>(value));
}

}  // namespace

bool Layout::sound() const {
  constexpr std::uint32_t kMostBytes = std::uint32_t{1} << 30U;
  return first <= last && storage::kPreambleBytes < index_at && index_at < filter_at &&
         filter_at < kMostBytes && filter_lines > 0 && filter_lines < kMostBytes / kFilterLineBytes;
}

std::uint32_t Layout::filter_pages() const { return (filter_lines - 1) / kLinesInAPage + 1; }

Extent Layout::filter_page(std::uint32_t page) const {
  constexpr auto kHeader = static_cast<std::uint32_t>(kFrameHeaderBytes);
  const std::uint32_t lines = std::min(kLinesInAPage, filter_lines - page * kLinesInAPage);
  return {page, filter_at + page * (kHeader + kLinesInAPage * kFilterLineBytes),
          kHeader + lines * kFilterLineBytes};
}

std::uint32_t Layout::filter_page_of(std::uint64_t key_hash) const {
  return line_of(key_hash, filter_lines) / kLinesInAPage;
}

const char* Layout::filter_line(std::string_view page, std::uint64_t key_hash) const {
  const std::size_t at =
      kFrameHeaderBytes +
      std::size_t{line_of(key_hash, filter_lines) % kLinesInAPage} * kFilterLineBytes;
  WEIR_ASSERT(at + kFilterLineBytes <= page.size());
  return &page[at];
}

bool may_hold(const char* line, std::uint64_t key_hash) {
  std::uint64_t lacking = 0;
  for (std::size_t word = 0; word < 8; ++word) {
    lacking |= bit_of(key_hash, word) & ~load<std::uint64_t>(line + 8 * word);
  }
  return lacking == 0;
}

std::optional<Extent> Layout::block_of(std::string_view index, std::string_view key) const {
  if (index.size() < kWord) return std::nullopt;
  const std::size_t count = load<std::uint32_t>(index.data());
  if (kWord + 2 * kWord * count > index.size()) return std::nullopt;
  const std::string_view keys = index.substr(kWord + 2 * kWord * count);
  const auto word = [&](std::size_t place) { return load<std::uint32_t>(&index[kWord * place]); };
  std::size_t low = 0;
  for (std::size_t high = count; low < high;) {
    const std::size_t middle = low + (high - low) / 2;
    const std::size_t begin = middle == 0 ? 0 : word(2 * middle);
    const std::size_t end = word(2 * middle + 2);
    if (begin > end || end > keys.size()) return std::nullopt;
    if (keys.substr(begin, end - begin) < key) {
      low = middle + 1;
    } else {
      high = middle;
    }
  }
  if (low == count) return std::nullopt;
  const auto at =
      low == 0 ? static_cast<std::uint32_t>(storage::kPreambleBytes) : word(2 * low - 1);
  const std::uint32_t end = word(2 * low + 1);
  if (at < storage::kPreambleBytes || at >= end || end > index_at) return std::nullopt;
  return Extent{filter_pages() + 1 + static_cast<std::uint32_t>(low), at, end - at};
}

std::vector<std::uint32_t> block_ends(std::string_view index) {
  if (index.size() < kWord) return {};
  const std::size_t count = load<std::uint32_t>(index.data());
  if (kWord + 2 * kWord * count > index.size()) return {};
  std::vector<std::uint32_t> ends(count);
  for (std::size_t block = 0; block < count; ++block) {
    ends[block] = load<std::uint32_t>(&index[kWord * (2 * block + 1)]);
  }
  return ends;
}

bool page_intact(std::string_view page, Salt salt, std::uint32_t at) {
  return page.size() >= kFrameHeaderBytes && frame_size(page) == page.size() &&
         load<std::uint32_t>(page.data() + kWord) ==
             checksum_of(page.substr(kFrameHeaderBytes), salt, at);
}

void append_row(std::string& rows, const Row& row) { Encoder{rows}(row.key, row.value); }

FileBuilder::FileBuilder(std::uint64_t number, Salt salt, std::uint32_t block_bytes)
    : layout_{number},
      salt_(salt),
      block_bytes_(block_bytes),
      out_(storage::preamble(storage::kTableFormat)) {}

void FileBuilder::add(const Row& row) {
  WEIR_ASSERT(empty() || layout_.last < row.key);
  // A large row gets a block of its own, so that reading its neighbours stays cheap.
  if (block_ && out_.size() - *block_ + row.bytes() > block_bytes_) end_block();
  if (!block_) block_ = begin_frame(out_);
  if (empty()) layout_.first = row.key;
  layout_.last = row.key;
  append_row(out_, row);
  hashes_.push_back(hash(row.key));
}

void FileBuilder::end_page(std::size_t start) {
  WEIR_ASSERT(out_.size() < std::numeric_limits<std::uint32_t>::max());
  const std::string_view body = std::string_view(out_).substr(start + kFrameHeaderBytes);
  store(&out_[start], static_cast<std::uint32_t>(body.size()));
  store(&out_[start + kWord], checksum_of(body, salt_, static_cast<std::uint32_t>(start)));
}

void FileBuilder::end_block() {
  if (!block_) return;
  end_page(*std::exchange(block_, std::nullopt));
  index_keys_ += layout_.last;
  index_ends_.push_back(static_cast<std::uint32_t>(out_.size()));
  index_ends_.push_back(static_cast<std::uint32_t>(index_keys_.size()));
}

BuiltFile FileBuilder::finish() && {
  WEIR_ASSERT(!empty());
  end_block();
  layout_.index_at = static_cast<std::uint32_t>(begin_frame(out_));
  append_word(out_, index_ends_.size() / 2);
  for (const std::uint32_t end : index_ends_) append_word(out_, end);
  out_ += index_keys_;
  end_page(layout_.index_at);

  layout_.filter_at = static_cast<std::uint32_t>(out_.size());
  layout_.filter_lines =
      static_cast<std::uint32_t>(hashes_.size() * kBitsPerKey / 8 / kFilterLineBytes + 1);
  std::vector<std::uint64_t> words(std::size_t{layout_.filter_lines} * 8);
  for (const std::uint64_t key_hash : hashes_) {
    const std::size_t line = line_of(key_hash, layout_.filter_lines);
    for (std::size_t word = 0; word < 8; ++word) words[8 * line + word] |= bit_of(key_hash, word);
  }
  const std::string_view lines(reinterpret_cast<const char*>(words.data()), 8 * words.size());
  constexpr std::size_t kPageBytes = std::size_t{kLinesInAPage} * kFilterLineBytes;
  for (std::size_t at = 0; at < lines.size(); at += kPageBytes) {
    const std::size_t start = begin_frame(out_);
    out_ += lines.substr(at, kPageBytes);
    end_page(start);
  }
  return {std::move(layout_), Bytes(std::move(out_))};
}

}  // namespace weir::table
