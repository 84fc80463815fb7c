#include "sim/kafka/caller.h"

#include <utility>

namespace weir::sim {

KafkaCaller::KafkaCaller(Environment environment, const std::string& address)
    : environment_(environment), waker_(environment.tasks.waker()) {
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

std::optional<Bytes> KafkaCaller::receive_frame(Duration patience) {
  bool late = false;
  Timer timer(environment_.clock);
  timer.set(patience, [this, &late] {
    late = true;
    waker_->wake();
  });
  for (;; environment_.tasks.block()) {
    const std::size_t size = input_.size() < 4 ? 0 : kafka::load_big<std::uint32_t>(input_.data());
    if (input_.size() >= 4 + size) {
      Bytes frame(input_.substr(4, size));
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
