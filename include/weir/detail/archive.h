#pragma once

// The one encoding of the wire and the disk, as a pair of archives (docs/formats.md).
// Applications use the encoding through weir/reducer.h. The classes here are not part of the API.
//
// A struct is written with its size, so fields may be appended to it: a reader skips those that it
// does not know and keeps the defaults of those that are missing. Alternatives may be appended to a
// variant, but a reader fails on one that it does not know. Nothing may be reordered or removed.

#include <algorithm>
#include <array>
#include <bit>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <deque>
#include <limits>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <tuple>
#include <type_traits>
#include <utility>
#include <variant>
#include <vector>

#include "weir/bytes.h"
#include "weir/result.h"
#include "weir/types.h"

namespace weir::detail {

template <class T, template <class...> class Template>
inline constexpr bool kIs = false;
template <template <class...> class Template, class... Arguments>
inline constexpr bool kIs<Template<Arguments...>, Template> = true;

template <class T>
inline constexpr bool kIsArray = false;
template <class T, std::size_t Size>
inline constexpr bool kIsArray<std::array<T, Size>> = true;

/// How deep structs may nest. A recursive type would otherwise let input overflow the stack.
inline constexpr unsigned kMaxStructDepth = 64;
inline constexpr std::size_t kLongestVarint = 10;

/// Gives a struct's fields to the archive, through its member or a free `serialize`.
template <class Archive, class T>
void serialize_struct(Archive& archive, T& value) {
  static_assert(
      !requires { typename T::hasher; },
      "weir: an unordered container is ordered differently on each replica; use "
      "std::map or std::set");
  static_assert(std::is_class_v<T>, "weir: pointers, C arrays and long double cannot be encoded");
  if constexpr (requires { value.serialize(archive); }) {
    value.serialize(archive);
  } else if constexpr (requires { serialize(archive, value); }) {
    serialize(archive, value);
  } else {
    static_assert(std::is_empty_v<T>,
                  "weir: a struct needs a member `void serialize(auto& archive)`");
  }
}

// Neither is built on a library's archives. Cereal's make tables of pointers and versions, which
// takes longer than most frames take to encode.
class Encoder {
 public:
  /// Appends to `out`.
  explicit Encoder(std::string& out) : out_(out) {}
  Encoder(const Encoder&) = delete;
  Encoder& operator=(const Encoder&) = delete;
  ~Encoder() = default;

  template <class T>
  [[nodiscard]] static Bytes bytes_of(const T& value) {
    std::string out;
    Encoder encoder(out);
    encoder.put(value);
    if (out.empty()) return Bytes::copy_of({encoder.pending_.data(), encoder.filled_});
    encoder.flush();
    return Bytes(std::move(out));
  }

  template <class... T>
  void operator()(const T&... values) {
    (put(values), ...);
    if (depth_ == 0) flush();
  }

  /// Whether a decoder would refuse what was written.
  [[nodiscard]] bool too_deep() const { return deepest_ > kMaxStructDepth; }

 private:
  [[gnu::noinline]] void flush() { out_.append(pending_.data(), std::exchange(filled_, 0)); }

  [[gnu::noinline]] void append_long(const char* bytes, std::size_t size) {
    // With room for the fields behind them, which would otherwise have it all copied again.
    const std::size_t needed = out_.size() + filled_ + size;
    if (needed > out_.capacity()) out_.reserve(std::max(needed + 64, 2 * out_.capacity()));
    flush();
    out_.append(bytes, size);
  }

  void put_bytes(const char* bytes, std::size_t size) {
    if (size > pending_.size() - filled_) {
      append_long(bytes, size);
    } else {
      std::copy_n(bytes, size, pending_.data() + filled_);
      filled_ += size;
    }
  }

  void put_varint(std::uint64_t value) {
    if (filled_ > pending_.size() - kLongestVarint) flush();
    std::size_t at = filled_;
    for (; value >= 0x80; value >>= 7U) pending_[at++] = static_cast<char>(value | 0x80U);
    pending_[at++] = static_cast<char>(value);
    filled_ = at;
  }

  template <class T>
  void put(const T& value) {
    if constexpr (std::is_same_v<T, char> || std::is_same_v<T, std::byte>) {
      // Whether `char` is signed depends on the processor.
      put_varint(static_cast<unsigned char>(value));
    } else if constexpr (std::is_same_v<T, float> || std::is_same_v<T, double>) {
      // So do the bits of a NaN.
      const T canonical = __builtin_isnan(value) ? std::numeric_limits<T>::quiet_NaN() : value;
      put_bytes(std::bit_cast<std::array<char, sizeof(T)>>(canonical).data(), sizeof(T));
    } else if constexpr (std::is_same_v<T, std::monostate>) {
      put_varint(0);
    } else if constexpr (std::is_enum_v<T> || std::is_unsigned_v<T>) {
      put_varint(static_cast<std::uint64_t>(value));
    } else if constexpr (std::is_integral_v<T>) {
      const auto bits = static_cast<std::uint64_t>(value);
      put_varint(value < 0 ? ~(bits << 1U) : bits << 1U);
    } else if constexpr (kIs<T, Number>) {
      put_varint(value.value);
    } else if constexpr (kIs<T, std::chrono::duration>) {
      put(value.count());
    } else if constexpr (kIs<T, std::chrono::time_point>) {
      put(value.time_since_epoch());
    } else if constexpr (std::is_same_v<T, Bytes> || std::is_same_v<T, std::string> ||
                         std::is_same_v<T, std::string_view>) {
      put_varint(value.size());
      put_bytes(value.data(), value.size());
    } else if constexpr (kIs<T, std::optional>) {
      put(value.has_value());
      if (value) put(*value);
    } else if constexpr (kIs<T, std::variant>) {
      put_varint(value.index());
      std::visit([this](const auto& alternative) { this->put(alternative); }, value);
    } else if constexpr (kIs<T, std::pair> || kIs<T, std::tuple>) {
      std::apply([this](const auto&... parts) { (this->put(parts), ...); }, value);
    } else if constexpr (kIs<T, std::vector> || kIs<T, std::deque> || kIs<T, std::map> ||
                         kIs<T, std::set> || kIsArray<T>) {
      put_varint(value.size());
      for (const typename T::value_type& element : value) put(element);
    } else {
      const std::size_t start = out_.size() + filled_;
      put_bytes("size", 4);
      deepest_ = std::max(deepest_, ++depth_);
      serialize_struct(*this, const_cast<T&>(value));
      --depth_;
      const auto size = static_cast<std::uint32_t>(out_.size() + filled_ - start - 4);
      std::memcpy(start < out_.size() ? &out_[start] : &pending_[start - out_.size()], &size, 4);
    }
  }

  std::string& out_;
  /// Appending to a string a byte at a time is slow. This is empty between calls.
  std::array<char, 256> pending_;
  std::size_t filled_ = 0;
  unsigned depth_ = 0;
  unsigned deepest_ = 0;
};

/// Trusts nothing: each size is checked against the bytes left, and the memory taken is at most a
/// fixed multiple of the input. `Bytes` and `string_view` fields point into the input.
class Decoder {
 public:
  /// `input` must outlive the decoder.
  explicit Decoder(const Bytes& input)
      : input_(input),
        data_(input.data()),
        end_(input.size()),
        budget_(32 * input.size() + (std::size_t{64} << 10U)) {}
  explicit Decoder(Bytes&&) = delete;
  Decoder(const Decoder&) = delete;
  Decoder& operator=(const Decoder&) = delete;
  ~Decoder() = default;

  /// For an application's types, which outlive the input and may be far larger than it.
  void expect_application_types() {
    views_allowed_ = false;
    budget_ = 256 * input_.size() + (std::size_t{16} << 20U);
  }

  /// Reads the fields that are there.
  template <class... T>
  void operator()(T&... values) {
    ((at_end() ? void() : get(values)), ...);
  }

  [[nodiscard]] bool at_end() const { return position_ >= end_; }
  [[nodiscard]] bool failed() const { return failed_; }

 private:
  /// After a failure, nothing is left to read.
  bool require(bool condition) {
    if (!condition) [[unlikely]] {
      failed_ = true;
      end_ = position_;
    }
    return condition;
  }

  std::uint64_t get_varint(std::uint64_t most = std::numeric_limits<std::uint64_t>::max()) {
    if (!at_end()) {
      const std::uint64_t only = static_cast<unsigned char>(data_[position_]);
      if (only < 0x80 && only <= most) {
        ++position_;
        return only;
      }
    }
    return get_long_varint(most);
  }

  [[gnu::noinline]] std::uint64_t get_long_varint(std::uint64_t most) {
    std::uint64_t value = 0;
    const std::size_t longest = std::min(end_ - position_, kLongestVarint);
    for (std::size_t at = 0; at < longest; ++at) {
      const std::uint64_t byte = static_cast<unsigned char>(data_[position_ + at]);
      value |= (byte & 0x7fU) << (7 * at);
      if (byte >= 0x80) continue;
      position_ += at + 1;
      const bool fits = at + 1 < kLongestVarint || byte <= 1;
      return require(fits && value <= most) ? value : 0;
    }
    require(false);
    return 0;
  }

  /// A count of things that take at least a byte each.
  std::size_t get_count(std::size_t memory_each) {
    const std::uint64_t count = get_varint();
    if (!require(count <= end_ - position_ && count * memory_each <= budget_)) return 0;
    budget_ -= count * memory_each;
    return count;
  }

  template <class Variant, std::size_t... Index>
  void get_variant(Variant& value, std::index_sequence<Index...> /*all*/) {
    const std::uint64_t index = get_varint(sizeof...(Index) - 1);
    ((index == Index ? get(value.template emplace<Index>()) : void()), ...);
  }

  template <class T>
  void get(T& value) {
    if constexpr (std::is_same_v<T, char>) {
      value = static_cast<char>(get_varint(0xff));
    } else if constexpr (std::is_same_v<T, float> || std::is_same_v<T, double>) {
      if (!require(end_ - position_ >= sizeof(T))) return;
      std::memcpy(&value, data_ + position_, sizeof(T));
      position_ += sizeof(T);
    } else if constexpr (std::is_same_v<T, std::monostate>) {
      get_varint(0);
    } else if constexpr (std::is_enum_v<T>) {
      const std::uint64_t bits = get_varint();
      const auto number = static_cast<std::underlying_type_t<T>>(bits);
      value = require(static_cast<std::uint64_t>(number) == bits) ? static_cast<T>(number) : T{};
    } else if constexpr (std::is_unsigned_v<T>) {
      value = static_cast<T>(get_varint(std::numeric_limits<T>::max()));
    } else if constexpr (std::is_integral_v<T>) {
      const std::uint64_t bits = get_varint(std::numeric_limits<std::make_unsigned_t<T>>::max());
      value = static_cast<T>((bits & 1U) != 0 ? ~(bits >> 1U) : bits >> 1U);
    } else if constexpr (kIs<T, Number>) {
      value.value = get_varint();
    } else if constexpr (kIs<T, std::chrono::duration>) {
      typename T::rep count{};
      get(count);
      value = T(count);
    } else if constexpr (kIs<T, std::chrono::time_point>) {
      typename T::duration since{};
      get(since);
      value = T(since);
    } else if constexpr (std::is_same_v<T, Bytes>) {
      const std::size_t size = get_count(0);
      value = input_.slice(std::exchange(position_, position_ + size), size);
    } else if constexpr (std::is_same_v<T, std::string> || std::is_same_v<T, std::string_view>) {
      if constexpr (std::is_same_v<T, std::string_view>) require(views_allowed_);
      const std::size_t size = get_count(0);
      value = std::string_view(data_ + std::exchange(position_, position_ + size), size);
    } else if constexpr (kIs<T, std::optional>) {
      value.reset();
      if (get_varint(1) != 0) get(value.emplace());
    } else if constexpr (kIs<T, std::variant>) {
      get_variant(value, std::make_index_sequence<std::variant_size_v<T>>());
    } else if constexpr (kIs<T, std::pair> || kIs<T, std::tuple>) {
      std::apply([this](auto&... parts) { (this->get(parts), ...); }, value);
    } else if constexpr (kIsArray<T>) {
      if (!require(get_varint() == value.size())) return;
      for (auto& element : value) get(element);
    } else if constexpr (kIs<T, std::set> || std::is_same_v<T, std::vector<bool>>) {
      value.clear();
      for (std::size_t left = get_count(sizeof(typename T::value_type)); left > 0; --left) {
        typename T::value_type element{};
        get(element);
        value.insert(value.end(), std::move(element));
      }
    } else if constexpr (kIs<T, std::vector> || kIs<T, std::deque>) {
      value.clear();
      value.resize(get_count(sizeof(typename T::value_type)));
      for (auto& element : value) get(element);
    } else if constexpr (kIs<T, std::map>) {
      value.clear();
      for (std::size_t left = get_count(sizeof(typename T::value_type)); left > 0; --left) {
        typename T::key_type key{};
        get(key);
        get(value[std::move(key)]);
      }
    } else {
      if (!require(end_ - position_ >= 4 && depth_ < kMaxStructDepth)) return;
      std::uint32_t size = 0;
      std::memcpy(&size, data_ + position_, 4);
      position_ += 4;
      if (!require(size <= end_ - position_)) return;
      const std::size_t outer_end = std::exchange(end_, position_ + size);
      ++depth_;
      serialize_struct(*this, value);
      --depth_;
      if (!failed_) position_ = std::exchange(end_, outer_end);
    }
  }

  const Bytes& input_;
  const char* data_;
  std::size_t position_ = 0;
  std::size_t end_;
  std::size_t budget_;
  unsigned depth_ = 0;
  bool views_allowed_ = true;
  bool failed_ = false;
};

template <class T>
std::string encode_string(const T& value) {
  std::string out;
  Encoder{out}(value);
  return out;
}

template <class T>
Bytes encode(const T& value) {
  return Encoder::bytes_of(value);
}

/// Nothing if `bytes` is not an encoding of a `T`.
template <class T>
std::optional<T> decode(const Bytes& bytes) {
  std::optional<T> value(std::in_place);
  Decoder decoder(bytes);
  decoder(*value);
  if (bytes.empty() || decoder.failed()) value.reset();
  return value;
}

}  // namespace weir::detail
