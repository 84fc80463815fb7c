#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "core/base/callbacks.h"
#include "sim/kafka/codec.h"
#include "weir/io.h"

namespace weir::sim {

/// A simulated task's connection to a Kafka server.
class KafkaCaller final : private Socket::Handler {
 public:
  /// `tags` is as for `kafka::encode`.
  KafkaCaller(Environment environment, const std::string& address, Rng* tags = nullptr);

  /// The bytes are queued until the connection is made.
  void send_bytes(const std::string& bytes);
  /// No version means the newest.
  void send(const kafka::Request& request, std::optional<kafka::Version> version = {});

  /// Each blocks, and gives nothing if the connection ends or the time runs out first.
  std::optional<std::string> receive_frame(Duration patience);
  /// Throws if the response is malformed, or out of order.
  std::optional<kafka::Value> receive(kafka::Api api, Duration patience,
                                      std::optional<kafka::Version> version = {});

  [[nodiscard]] bool closed() const { return closed_; }

 private:
  void on_bytes(std::string_view bytes) override;
  void on_drained() override {}
  void on_closed(Error why) override;

  Environment environment_;
  Rng* tags_;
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
