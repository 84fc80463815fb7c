#pragma once

#include <unistd.h>

#include <cerrno>
#include <string>
#include <string_view>
#include <system_error>
#include <utility>

#include "weir/result.h"

namespace weir::real {

/// Owns a file descriptor, or none.
class Descriptor {
 public:
  Descriptor() = default;
  explicit Descriptor(int number) : number_(number) {}
  Descriptor(Descriptor&& other) noexcept : number_(std::exchange(other.number_, -1)) {}
  Descriptor& operator=(Descriptor&& other) noexcept {
    std::swap(number_, other.number_);
    return *this;
  }
  ~Descriptor() {
    if (number_ >= 0) ::close(number_);
  }

  [[nodiscard]] int get() const { return number_; }
  explicit operator bool() const { return number_ >= 0; }

 private:
  int number_ = -1;
};

/// Repeats a system call for as long as a signal interrupts it.
auto uninterrupted(auto&& call) {
  while (true) {
    const auto result = call();
    if (result >= 0 || errno != EINTR) return result;
  }
}

/// "cannot ACTION PATH: CAUSE".
inline Error file_error(int number, const char* action, const std::string& path) {
  // Some file systems report their own failed checksums with the last two of these codes.
  const bool unreadable = std::string_view(action) == "read" &&
                          (number == EIO || number == EBADMSG || number == EUCLEAN);
  const ErrorCode code = unreadable ? ErrorCode::corrupt : ErrorCode::io;
  return {number == ENOENT ? ErrorCode::not_found : code,
          std::string("cannot ") + action + " " + path + ": " +
              std::generic_category().message(number)};
}

}  // namespace weir::real
