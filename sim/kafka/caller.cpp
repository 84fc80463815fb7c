#include "sim/kafka/caller.h"

#include <utility>

#include "sim/kafka/octets.h"

namespace weir::sim {

KafkaCaller::KafkaCaller(Environment environment, const std::string& address, Rng* tags)
    : environment_(environment), tags_(tags), waker_(environment.tasks.waker()) {
  environment.network.connect(address,
                              lifetime_.guard([this](Result<std::unique_ptr<Socket>> socket) {
                                if (!socket) return on_closed(socket.error());
                                socket_ = std::move(*socket);
                                socket_->start(*this);
                                send_bytes(std::exchange(early_, {}));
                              }));
}

void KafkaCaller::send_bytes(const std::string& bytes) {
  if (!socket_) {
    early_ += bytes;
  } else if (!bytes.empty() && !closed_) {
    socket_->write(Bytes(bytes));
  }
}

void KafkaCaller::send(const kafka::Request& request, std::optional<kafka::Version> version) {
  send_bytes(kafka::encode(request, version.value_or(kafka::schema_of(request.api).newest), ++sent_,
                           tags_));
}

std::optional<kafka::Value> KafkaCaller::receive(kafka::Api api, Duration patience,
                                                 std::optional<kafka::Version> version) {
  const std::optional<std::string> frame = receive_frame(patience);
  if (!frame) return std::nullopt;
  kafka::Response response =
      kafka::decode(api, version.value_or(kafka::schema_of(api).newest), *frame);
  kafka::require(response.correlation > answered_ && response.correlation <= sent_,
                 "a response out of order");
  answered_ = response.correlation;
  return std::move(response.body);
}

std::optional<std::string> KafkaCaller::receive_frame(Duration patience) {
  bool late = false;
  Timer timer(environment_.clock);
  timer.set(patience, [this, &late] {
    late = true;
    waker_->wake();
  });
  for (;; environment_.tasks.block()) {
    const std::size_t size =
        input_.size() < 4 ? 0 : static_cast<std::uint32_t>(kafka::Scanner(input_).fixed(4));
    if (input_.size() >= 4 + size) {
      std::string frame = input_.substr(4, size);
      input_.erase(0, 4 + size);
      return frame;
    }
    if (late || closed_) return std::nullopt;
  }
}

void KafkaCaller::on_bytes(std::string_view bytes) {
  input_.append(bytes);
  waker_->wake();
}

void KafkaCaller::on_closed(Error /*why*/) {
  closed_ = true;
  waker_->wake();
}

}  // namespace weir::sim
