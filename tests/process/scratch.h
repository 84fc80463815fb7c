#pragma once

// Directories and ports that belong to one test or benchmark, and go with it.

#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>

#include "real/posix.h"

namespace weir::test {

/// A new, empty directory.
class Scratch {
 public:
  explicit Scratch(const std::filesystem::path& parent = std::filesystem::temp_directory_path());
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;
  ~Scratch();

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }
  std::string operator/(std::string_view name) const { return path_ / name; }

 private:
  std::filesystem::path path_;
};

/// A loopback port on which a server may listen, and which the kernel gives to no one else, even
/// while that server is down.
class ReservedPort {
 public:
  ReservedPort();

  [[nodiscard]] std::uint16_t number() const { return number_; }
  [[nodiscard]] std::string address() const { return "127.0.0.1:" + std::to_string(number_); }
  /// A blocking connection to it.
  [[nodiscard]] real::Descriptor dial() const;

 private:
  real::Descriptor lease_owner_;
  std::uint16_t number_ = 0;
};

/// A blocking connection to this port of loopback.
real::Descriptor dial(std::uint16_t port);

std::string read_file(const std::filesystem::path& path);
void write_file(const std::filesystem::path& path, std::string_view bytes);

/// Passes on a system call's result, and throws if it failed.
template <class T>
T checked(T result, const char* call) {
  if (result < 0) throw std::system_error(errno, std::generic_category(), call);
  return result;
}

}  // namespace weir::test
