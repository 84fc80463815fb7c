#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <string>
#include <vector>

#include "weir/types.h"

namespace weir::sim {

/// Numbers the ends of a world's connections.
using EndpointId = Number<struct EndpointIdTag>;

/// What one end of a connection has read, and when. It shows which links a fault has touched.
struct Passage {
  struct Span {
    Duration from;
    Duration to;
  };
  static constexpr Duration kNot = Duration::max();
  static constexpr Duration kShortestLag = std::chrono::milliseconds(40);
  static constexpr Duration kShortestSilence = std::chrono::milliseconds(150);
  static constexpr std::size_t kOpeningBytes = 1024;

  void note_read(Duration written, Duration now) {
    if (now - written >= kShortestLag) {
      if (lags.empty() || lags.back().to < written) lags.push_back({written, now});
      lags.back().to = now;
    }
    if (now - std::min(last_read, now) >= kShortestSilence) silences.push_back({last_read, now});
    first_read = std::min(first_read, now);
    last_read = now;
    last_written = written;
  }

  EndpointId reader;
  /// The hosts of the writer and of the reader.
  std::string from{};
  std::string to{};
  Duration first_read = kNot;
  Duration last_read = kNot;
  /// All that was written before this time has been read.
  Duration last_written{};
  /// The first bytes that were read, which tell what the connection is for.
  std::string opening{};
  /// From a write to its read, where that took long.
  std::vector<Span> lags{};
  /// From one read to the next, likewise.
  std::vector<Span> silences{};
  /// When each end's owner closed it, or died.
  Duration writer_closed = kNot;
  Duration reader_closed = kNot;
};

}  // namespace weir::sim
