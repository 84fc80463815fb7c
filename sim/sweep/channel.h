#pragma once

#include "sim/sweep/workers.h"

namespace weir::sim {

/// One end of the socket between this program and a fork of it. Both are the same binary, so values
/// travel as raw memory.
class Channel {
 public:
  explicit Channel(int socket) : socket_(socket) {}

  [[nodiscard]] int socket() const { return socket_; }

  void send(const Assignment& job) const;
  void send(const TimedResult& result) const;
  /// Each is false once the other end has gone.
  bool receive(Assignment& job) const;
  bool receive(TimedResult& result) const;

 private:
  int socket_;
};

}  // namespace weir::sim
