#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>

#include "core/base/callbacks.h"
#include "core/frontends/kafka/messages.h"

namespace weir::sim {

/// A request with its size and its header.
template <class Request>
std::string kafka_frame(const Request& request, kafka::Version version,
                        std::int32_t correlation = 0) {
  std::string frame;
  kafka::Writer writer(frame, version);
  const std::size_t start = writer.begin_sized();
  writer(kafka::RequestHeader{Request::kApi.key, version, correlation, "sim"}, request);
  writer.end_sized(start);
  return frame;
}

/// A simulated task's connection to a Kafka server. It shares its codec with the server, so only
/// real clients show that the encoding is Kafka's.
class KafkaCaller final : private Socket::Handler {
 public:
  KafkaCaller(Environment environment, const std::string& address);

  /// The bytes are queued until the connection is made.
  void send_bytes(const std::string& bytes);
  template <class Request>
  void send(const Request& request, kafka::Version version = Request::kApi.newest) {
    send_bytes(kafka_frame(request, version, ++sent_));
  }

  /// Each blocks, and gives nothing if the connection ends or the time runs out first.
  std::optional<Bytes> receive_frame(Duration patience);
  template <class Request>
  std::optional<typename Request::Response> receive(Duration patience,
                                                    kafka::Version version = Request::kApi.newest) {
    const std::optional<Bytes> frame = receive_frame(patience);
    if (!frame) return std::nullopt;
    kafka::Reader reader(*frame, version);
    const auto correlation = reader.read<std::int32_t>();
    auto response = reader.read<typename Request::Response>();
    if (reader.failed() || !reader.rest().empty() ||
        correlation <= std::exchange(answered_, correlation)) {
      throw std::runtime_error(
          "A Kafka server sent a response that is malformed, or out of order.");
    }
    return response;
  }

  [[nodiscard]] bool closed() const { return closed_; }

 private:
  void on_bytes(std::string_view bytes) override;
  void on_drained() override {}
  void on_closed(Error why) override;

  Environment environment_;
  std::shared_ptr<Waker> waker_;
  std::unique_ptr<Socket> socket_;
  std::string early_;
  std::string input_;
  std::int32_t sent_ = 0;
  std::int32_t answered_ = 0;
  bool closed_ = false;
  Lifetime lifetime_;
};

}  // namespace weir::sim
