#include "sim/mqtt/line.h"

#include <utility>

namespace weir::sim::mqtt {

Line::Line(Network& network, const std::string& address, Speech speech, Events events)
    : speech_(speech), events_(std::move(events)) {
  network.connect(address, lifetime_.guard([this](Result<std::unique_ptr<Socket>> socket) {
    if (!socket) return on_closed(socket.error());
    socket_ = std::move(*socket);
    socket_->start(*this);
    send(std::exchange(early_, {}));
  }));
}

void Line::send(std::string bytes) {
  if (!socket_) {
    early_ += bytes;
  } else if (!bytes.empty()) {
    socket_->write(Bytes(std::move(bytes)));
  }
}

void Line::on_bytes(std::string_view bytes) {
  const std::weak_ptr<void> alive = lifetime_.watch();
  std::string_view rest = input_.append(bytes);
  while (const std::optional<Heard> heard = speech_.take(rest)) {
    const auto report = events_.heard;
    report(*heard);
    if (alive.expired()) return;
  }
  input_.erase(0, input_.size() - rest.size());
}

void Line::on_closed(Error /*why*/) {
  const Callback report = events_.closed;
  report();
}

}  // namespace weir::sim::mqtt
