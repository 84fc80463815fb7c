#include "core/base/frame.h"

#include <isa-l/crc.h>
// Most of what is hashed is eight bytes long, and then the call would cost more than the hash.
#define XXH_INLINE_ALL
#include <xxhash.h>

#include <algorithm>
#include <limits>

#include "core/base/assert.h"

namespace weir {

std::uint32_t crc32c(std::string_view bytes, std::uint32_t before) {
  std::uint32_t state = ~before;
  while (!bytes.empty()) {
    // ISA-L takes an int, and a pointer that it does not write through.
    const std::size_t size = std::min<std::size_t>(bytes.size(), std::size_t{1} << 30U);
    state = crc32_iscsi(reinterpret_cast<unsigned char*>(const_cast<char*>(bytes.data())),
                        static_cast<int>(size), state);
    bytes.remove_prefix(size);
  }
  return ~state;
}

std::uint64_t hash(std::string_view bytes, std::uint64_t seed) {
  return XXH3_64bits_withSeed(bytes.data(), bytes.size(), seed);
}

std::uint64_t mix(std::uint64_t running, std::uint64_t value) {
  return XXH3_64bits_withSeed(&value, sizeof value, running);
}

std::size_t begin_frame(std::string& out) {
  out.append(kFrameHeaderBytes, '\0');
  return out.size() - kFrameHeaderBytes;
}

void end_frame(std::string& out, std::size_t start) {
  WEIR_ASSERT(start + kFrameHeaderBytes <= out.size());
  const std::string_view body = std::string_view(out).substr(start + kFrameHeaderBytes);
  WEIR_ASSERT(body.size() <= std::numeric_limits<std::uint32_t>::max());
  store(&out[start], static_cast<std::uint32_t>(body.size()));
  store(&out[start + 4], crc32c(body));
}

bool frame_intact(std::string_view frame) {
  return frame.size() >= kFrameHeaderBytes && frame_size(frame) == frame.size() &&
         load<std::uint32_t>(frame.data() + 4) == crc32c(frame.substr(kFrameHeaderBytes));
}

}  // namespace weir
