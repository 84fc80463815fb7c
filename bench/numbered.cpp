#include "bench/numbered.h"

#include "bench/results.h"
#include "core/base/frame.h"
#include "weir/connect.h"

namespace weir::bench {

std::string numbered_payload(std::uint64_t number, std::size_t size) {
  std::string payload(size, static_cast<char>('a' + number % 26));
  store(payload.data(), number);
  return payload;
}

NumberedPublisher::NumberedPublisher(const ClientOptions& options, std::string topic,
                                     std::size_t size, std::size_t copies)
    : client_(connect(options)), topic_(std::move(topic)), size_(size), copies_(copies) {}

void NumberedPublisher::publish_next() {
  settle(kMostInFlight - 1);
  in_flight_.push_back(
      client_.publish({.topic = topic_, .payload = numbered_payload(next_++, size_)}));
}

void NumberedPublisher::flush() { settle(0); }

void NumberedPublisher::settle(std::size_t keep) {
  for (; in_flight_.size() > keep; in_flight_.pop_front()) {
    const Acknowledgement acknowledgement = must(in_flight_.front().get());
    if (acknowledgement.copies.size() != copies_ || !acknowledgement.stored()) {
      throw std::runtime_error("Weir did not store a message");
    }
  }
}

std::uint64_t number_of(const Message& message, std::size_t size) {
  if (message.payload && message.payload->size() == size) {
    const auto number = load<std::uint64_t>(message.payload->data());
    if (*message.payload == numbered_payload(number, size)) return number;
  }
  throw std::runtime_error("Weir delivered a wrong payload");
}

}  // namespace weir::bench
