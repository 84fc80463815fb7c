#pragma once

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
  explicit Bytes(std::string bytes)
      : buffer_(std::make_shared<const std::string>(std::move(bytes))), view_(*buffer_) {}

  [[nodiscard]] std::string_view view() const { return view_; }
  [[nodiscard]] const char* data() const { return view_.data(); }
  [[nodiscard]] std::size_t size() const { return view_.size(); }
  [[nodiscard]] bool empty() const { return view_.empty(); }

  /// Like `substr`. The slice keeps the whole buffer alive.
  [[nodiscard]] Bytes slice(std::size_t offset, std::size_t size = std::string_view::npos) const {
    Bytes part = *this;
    part.view_ = view_.substr(offset, size);
    return part;
  }

  friend bool operator==(const Bytes& a, const Bytes& b) { return a.view_ == b.view_; }

 private:
  std::shared_ptr<const std::string> buffer_;
  std::string_view view_;
};

}  // namespace weir
