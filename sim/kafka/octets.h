#pragma once

// Numbers as Kafka writes them.

#include <cstddef>
#include <cstdint>
#include <stdexcept>
#include <string>
#include <string_view>

namespace weir::sim::kafka {

/// Throws, with a phrase that says what is wrong with the bytes.
inline void require(bool holds, const char* otherwise) {
  if (!holds) throw std::runtime_error(std::string("A Kafka server sent ") + otherwise + '.');
}

/// Big-endian.
inline void put_fixed(std::string& out, std::int64_t number, std::size_t width) {
  while (width-- > 0) out.push_back(static_cast<char>(number >> (8 * width)));
}

inline void put_varying(std::string& out, std::uint64_t number) {
  for (; number >= 0x80; number >>= 7U) out.push_back(static_cast<char>(number | 0x80U));
  out.push_back(static_cast<char>(number));
}

inline void put_zigzag(std::string& out, std::int64_t number) {
  put_varying(out, (static_cast<std::uint64_t>(number) << 1U) ^ (number < 0 ? ~0ULL : 0ULL));
}

/// The bytes after their size, which takes four.
inline std::string sized(std::string_view bytes) {
  std::string out;
  put_fixed(out, std::ssize(bytes), 4);
  return out.append(bytes);
}

/// Reads from the front of some bytes, and throws at their end.
class Scanner {
 public:
  explicit Scanner(std::string_view bytes) : rest_(bytes) {}

  [[nodiscard]] std::string_view rest() const { return rest_; }

  std::string_view take(std::int64_t size) {
    require(size >= 0 && size <= std::ssize(rest_), "a size that does not fit");
    const std::string_view taken = rest_.substr(0, static_cast<std::size_t>(size));
    rest_.remove_prefix(taken.size());
    return taken;
  }

  /// Signed.
  std::int64_t fixed(std::size_t width) {
    const std::string_view bytes = take(static_cast<std::int64_t>(width));
    std::uint64_t bits = static_cast<signed char>(bytes.front()) < 0 ? ~0ULL : 0ULL;
    for (const char byte : bytes) bits = (bits << 8U) | static_cast<unsigned char>(byte);
    return static_cast<std::int64_t>(bits);
  }

  std::uint64_t varying() {
    std::uint64_t number = 0;
    for (unsigned shift = 0;; shift += 7) {
      require(shift < 64, "a number without an end");
      const auto byte = static_cast<unsigned char>(take(1).front());
      number |= static_cast<std::uint64_t>(byte & 0x7fU) << shift;
      if (byte < 0x80) return number;
    }
  }

  std::int64_t zigzag() {
    const std::uint64_t bits = varying();
    return static_cast<std::int64_t>((bits >> 1U) ^ (0 - (bits & 1U)));
  }

 private:
  std::string_view rest_;
};

}  // namespace weir::sim::kafka
