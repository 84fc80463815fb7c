#pragma once

/// \file
/// `Bytes`, the shared buffer that the I/O interfaces pass around.

#include <cstddef>
#include <memory>
#include <string>
#include <string_view>
#include <utility>

namespace weir {

/// An immutable run of bytes. Copies and slices share one buffer, and may cross threads.
class Bytes {
 public:
  Bytes() = default;
  /// Takes over a string.
  explicit Bytes(std::string bytes) {
    auto kept = std::make_shared<const std::string>(std::move(bytes));
    view_ = *kept;
    buffer_ = std::move(kept);
  }

  /// Copies `bytes` with one allocation, where a copy by way of a string takes two.
  [[nodiscard]] static Bytes copy_of(std::string_view bytes) {
    Bytes copy;
    if (bytes.empty()) return copy;
    auto kept = std::make_shared_for_overwrite<char[]>(bytes.size());
    copy.view_ = {kept.get(), bytes.copy(kept.get(), bytes.size())};
    copy.buffer_ = std::move(kept);
    return copy;
  }

  /// The bytes, valid while any copy or slice of this object lives.
  [[nodiscard]] std::string_view view() const { return view_; }
  /// The first byte.
  [[nodiscard]] const char* data() const { return view_.data(); }
  /// The number of bytes.
  [[nodiscard]] std::size_t size() const { return view_.size(); }
  /// Whether there are no bytes.
  [[nodiscard]] bool empty() const { return view_.empty(); }

  /// A part, chosen as by `substr`. The slice keeps the whole buffer alive.
  [[nodiscard]] Bytes slice(std::size_t offset, std::size_t size = std::string_view::npos) const {
    Bytes part = *this;
    part.view_ = view_.substr(offset, size);
    return part;
  }

  friend bool operator==(const Bytes& a, const Bytes& b) { return a.view_ == b.view_; }

 private:
  std::shared_ptr<const void> buffer_;
  std::string_view view_;
};

}  // namespace weir
