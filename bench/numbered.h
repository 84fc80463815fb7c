#pragma once

// Messages that carry their number, so that whoever reads them sees any loss, repeat or damage.

#include <cstddef>
#include <cstdint>
#include <deque>
#include <string>

#include "weir/client.h"

namespace weir::bench {

std::string numbered_payload(std::uint64_t number, std::size_t size);

/// Publishes the numbers from 0 in order, with many in flight.
class NumberedPublisher {
 public:
  static constexpr std::size_t kMostInFlight = 4096;

  /// Each message must be stored in `copies` destinations.
  NumberedPublisher(const ClientOptions& options, std::string topic, std::size_t size,
                    std::size_t copies);

  void publish_next();
  /// Waits for every acknowledgement.
  void flush();

 private:
  void settle(std::size_t keep);

  Client client_;
  std::string topic_;
  std::size_t size_;
  std::size_t copies_;
  std::uint64_t next_ = 0;
  std::deque<Future<Result<Acknowledgement>>> in_flight_;
};

/// Throws unless the payload is one of that size from a `NumberedPublisher`.
std::uint64_t number_of(const Message& message, std::size_t size);

}  // namespace weir::bench
