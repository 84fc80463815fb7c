#pragma once

// Checksums, hashes, and the frame that carries a checksummed body on the wire and on disk.

#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <string>
#include <string_view>

namespace weir {

static_assert(std::endian::native == std::endian::little, "fixed-width fields are little-endian");

template <class Integer>
Integer load(const char* from) {
  Integer value{};
  std::memcpy(&value, from, sizeof value);
  return value;
}

template <class Integer>
void store(char* to, Integer value) {
  std::memcpy(to, &value, sizeof value);
}

/// `before` is the CRC32C of what came before `bytes`.
std::uint32_t crc32c(std::string_view bytes, std::uint32_t before = 0);
/// XXH3. Stored data and the choice of partitions depend on it, so it never changes.
std::uint64_t hash(std::string_view bytes, std::uint64_t seed = 0);
/// Folds `value` into a running hash.
std::uint64_t mix(std::uint64_t running, std::uint64_t value);

/// The body's length and its CRC32C.
inline constexpr std::size_t kFrameHeaderBytes = 8;

/// Reserves a header. Append the body to `out`, then pass the result to `end_frame`.
std::size_t begin_frame(std::string& out);
void end_frame(std::string& out, std::size_t start);

/// The size, header included, of the frame that starts `bytes`, which hold at least a header.
inline std::size_t frame_size(std::string_view bytes) {
  return kFrameHeaderBytes + load<std::uint32_t>(bytes.data());
}
/// Whether `frame` is exactly one frame, and its checksum holds.
bool frame_intact(std::string_view frame);

}  // namespace weir
