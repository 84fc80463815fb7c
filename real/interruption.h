#pragma once

#include <stop_token>
#include <thread>

namespace weir::real {

/// Turns SIGINT and SIGTERM into a request to stop. Only one may exist at a time.
///
/// Stopping can itself be stuck, on a full pipe for one, so another signal that comes more than a
/// second after the first ends the process at once.
class Interruption {
 public:
  Interruption();
  Interruption(const Interruption&) = delete;
  Interruption& operator=(const Interruption&) = delete;
  ~Interruption();

  [[nodiscard]] bool requested() const { return source_.stop_requested(); }
  /// The token's callbacks run on an ordinary thread, so they may block.
  [[nodiscard]] std::stop_token token() const { return source_.get_token(); }

 private:
  std::stop_source source_;
  std::jthread relay_;
};

}  // namespace weir::real
