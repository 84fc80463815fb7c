#pragma once

// Kafka's encoding of requests and responses. A struct names its fields in `fields(io)`.
//
// In a *flexible* version, sizes are varints, and each struct ends with tagged fields. None of
// those matters to a node, so it skips them and writes none. A struct with `kUntagged` is no struct
// to Kafka, only some of its owner's fields.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include "core/base/archive.h"
#include "core/frontends/kafka/status.h"
#include "weir/bytes.h"

namespace weir::kafka {

using Version = std::int16_t;

inline constexpr std::int16_t kMaxStringBytes = std::numeric_limits<std::int16_t>::max();
/// The limit for all the arrays of one request together.
inline constexpr std::size_t kMaxElements = 65'536;

template <class Integer>
Integer load_big(const char* from) {
  std::uint64_t bits = 0;
  for (std::size_t i = 0; i < sizeof(Integer); ++i)
    bits = bits << 8U | static_cast<unsigned char>(from[i]);
  return static_cast<Integer>(bits);
}

template <class Integer>
void store_big(char* to, Integer value) {
  auto bits = static_cast<std::uint64_t>(value);
  for (std::size_t i = sizeof(Integer); i-- > 0; bits >>= 8U) to[i] = static_cast<char>(bits);
}

inline void put_unsigned_varint(std::string& out, std::uint64_t bits) {
  for (; bits >= 0x80; bits >>= 7U) out.push_back(static_cast<char>(bits | 0x80U));
  out.push_back(static_cast<char>(bits));
}

/// Decodes untrusted bytes. A pair is a string and then bytes. A null is read as empty, unless the
/// field is optional. After a failure, every read gives zero.
class Reader {
 public:
  explicit Reader(Bytes input) : input_(std::move(input)), rest_(input_.view()) {}

  void operator()(auto&... values) { (get(values), ...); }
  void since(Version first, auto&... values) {
    if (version >= first) (*this)(values...);
  }
  template <class T>
  T read() {
    T value{};
    get(value);
    return value;
  }

  std::string_view take(std::int64_t size) {
    if (!require(size >= 0 && std::cmp_less_equal(size, rest_.size()))) return {};
    return std::exchange(rest_, rest_.substr(size)).substr(0, size);
  }
  /// Takes `size` bytes as a slice that keeps the input alive.
  Bytes slice(std::int64_t size) {
    const std::size_t at = input_.size() - rest_.size();
    return input_.slice(at, take(size).size());
  }
  std::uint64_t unsigned_varint() {
    std::uint64_t bits = 0;
    for (unsigned shift = 0; require(shift < 64 && !rest_.empty()); shift += 7) {
      const std::uint64_t byte = static_cast<unsigned char>(rest_.front());
      rest_.remove_prefix(1);
      bits |= (byte & 0x7fU) << shift;
      if (byte < 0x80) return bits;
    }
    return 0;
  }
  /// Zig-zag, as in records.
  std::int64_t varint() {
    const std::uint64_t bits = unsigned_varint();
    return static_cast<std::int64_t>((bits & 1U) != 0 ? ~(bits >> 1U) : bits >> 1U);
  }
  void skip_tags() {
    for (std::uint64_t left = flexible ? unsigned_varint() : 0; left > 0 && !failed_; --left) {
      unsigned_varint();
      take(static_cast<std::int64_t>(unsigned_varint()));
    }
  }

  bool require(bool condition) {
    failed_ = failed_ || !condition;
    if (failed_) rest_ = rest_.substr(rest_.size());
    return !failed_;
  }
  [[nodiscard]] bool failed() const { return failed_; }
  [[nodiscard]] std::string_view rest() const { return rest_; }

  Version version = 0;
  bool flexible = false;

 private:
  /// False for a null.
  template <class T>
  bool get_sized(T& value) {
    const std::int64_t size = flexible ? static_cast<std::int64_t>(unsigned_varint() - 1)
                              : std::is_same_v<T, std::string> ? read<std::int16_t>()
                                                               : read<std::int32_t>();
    if (size == -1) return false;
    if constexpr (std::is_same_v<T, std::string>) {
      if (require(size <= kMaxStringBytes)) value = take(size);
    } else if constexpr (std::is_same_v<T, Bytes>) {
      value = slice(size);
    } else if (require(size >= 0 && std::cmp_less_equal(size, std::min(elements_, rest_.size())))) {
      elements_ -= size;
      value.resize(size);
      for (auto& element : value) get(element);
    }
    return true;
  }

  template <class T>
  void get(T& value) {
    if constexpr (std::is_integral_v<T> || std::is_enum_v<T>) {
      const std::string_view bytes = take(sizeof(T));
      value = failed_ ? T{} : load_big<T>(bytes.data());
    } else if constexpr (detail::kIs<T, std::optional>) {
      if (!get_sized(value.emplace())) value.reset();
    } else if constexpr (detail::kIs<T, std::pair>) {
      get(value.first);
      value.second = read<Bytes>().view();
      skip_tags();
    } else if constexpr (requires { value.fields(*this); }) {
      value.fields(*this);
      if constexpr (!requires { T::kUntagged; }) skip_tags();
    } else {
      get_sized(value);
    }
  }

  Bytes input_;
  std::string_view rest_;
  std::size_t elements_ = kMaxElements;
  bool failed_ = false;
};

/// Appends to a string.
class Writer {
 public:
  explicit Writer(std::string& out) : out_(out) {}

  void operator()(const auto&... values) { (put(values), ...); }
  void since(Version first, const auto&... values) {
    if (version >= first) (*this)(values...);
  }
  /// Reserves room for a size, which `end_sized` fills in with the number of bytes written since.
  std::size_t begin_sized() {
    put(std::int32_t{0});
    return out_.size();
  }
  void end_sized(std::size_t start) {
    store_big(&out_[start - 4], static_cast<std::int32_t>(out_.size() - start));
  }

  void end_tags() {
    if (flexible) out_.push_back('\0');
  }

  Version version = 0;
  bool flexible = false;
  /// The first status that was written and is an error, if there was one.
  Status error = Status::none;

 private:
  /// -1 for a null.
  template <class Fixed>
  void put_size(std::int64_t size) {
    flexible ? put_unsigned_varint(out_, size + 1) : put(static_cast<Fixed>(size));
  }

  template <class T>
  void put(const T& value) {
    if constexpr (std::is_same_v<T, Status>) {
      if (error == Status::none) error = value;
      put(static_cast<std::int16_t>(value));
    } else if constexpr (std::is_integral_v<T> || std::is_enum_v<T>) {
      out_.resize(out_.size() + sizeof(T));
      store_big(&out_[out_.size() - sizeof(T)], value);
    } else if constexpr (std::is_same_v<T, std::string>) {
      const std::int64_t size = std::min<std::int64_t>(std::ssize(value), kMaxStringBytes);
      put_size<std::int16_t>(size);
      out_.append(value, 0, size);
    } else if constexpr (std::is_same_v<T, Bytes> || std::is_same_v<T, std::string_view>) {
      put_size<std::int32_t>(static_cast<std::int64_t>(value.size()));
      out_.append(value.data(), value.size());
    } else if constexpr (std::is_same_v<T, std::optional<std::string>>) {
      value ? put(*value) : put_size<std::int16_t>(-1);
    } else if constexpr (detail::kIs<T, std::optional>) {
      value ? put(*value) : put_size<std::int32_t>(-1);
    } else if constexpr (detail::kIs<T, std::vector>) {
      put_size<std::int32_t>(std::ssize(value));
      for (const auto& element : value) put(element);
    } else {
      // The cast is safe: `fields` only passes its members back to this writer.
      const_cast<T&>(value).fields(*this);
      if constexpr (!requires { T::kUntagged; }) end_tags();
    }
  }

  std::string& out_;
};

}  // namespace weir::kafka
