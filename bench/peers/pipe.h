#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "core/base/callbacks.h"

namespace weir::bench {

/// A connection to another broker. As on Weir's own, all that is sent in one turn of the loop goes
/// out in one write. It throws, through the loop, if the connection breaks or falls silent.
class Pipe final : Socket::Handler {
 public:
  /// Takes one item from the front of the input and gives its size, or zero if it is not all there.
  using Parser = std::function<std::size_t(std::string_view input)>;

  Pipe(Environment environment, const std::string& address, Parser parse);

  template <class... Parts>
  void send(const Parts&... parts) {
    (output_.append(parts), ...);
    flush_.request();
  }
  /// From now on the connection's end is no failure, and calls `closed`.
  void expect_close(Callback closed) { closed_ = std::move(closed); }

 private:
  void on_bytes(std::string_view bytes) override;
  void on_drained() override {}
  void on_closed(Error why) override;
  void watch();

  Parser parse_;
  Callback closed_;
  std::unique_ptr<Socket> socket_;
  std::string input_;
  std::string output_;
  bool heard_ = false;
  Deferred flush_;
  Timer silence_;
  Lifetime lifetime_;
};

/// Reads the text protocols, whose lines end in CR LF. Once something is missing, all comes back
/// empty and `used` is zero.
class Lines {
 public:
  explicit Lines(std::string_view input) : input_(input) {}

  std::string_view line();
  /// A run of bytes and the line end after it, whose size is the number that ends `heading`.
  std::string_view body(std::string_view heading);
  [[nodiscard]] std::size_t used() const { return whole_ ? at_ : 0; }

  static std::size_t last_number(std::string_view line);

 private:
  std::string_view take(std::size_t size);

  std::string_view input_;
  std::size_t at_ = 0;
  bool whole_ = true;
};

}  // namespace weir::bench
