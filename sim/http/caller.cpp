#include "sim/http/caller.h"

#include <fmt/core.h>

#include <utility>

namespace weir::sim {

std::string HttpRequest::bytes(std::string_view host) const {
  std::string all = fmt::format("{} {} HTTP/1.1\r\nHost: {}\r\n{}", method, target, host, fields);
  if (!chunked) return all + fmt::format("Content-Length: {}\r\n\r\n{}", body.size(), body);
  all += "Transfer-Encoding: chunked\r\n\r\n";
  for (std::size_t at = 0, size = 1; at < body.size(); at += size, size *= 3) {
    const std::string chunk = body.substr(at, size);
    all += fmt::format("{:x}\r\n{}\r\n", chunk.size(), chunk);
  }
  return all + "0\r\n\r\n";
}

HttpCaller::HttpCaller(Environment environment, std::string address)
    : environment_(environment), address_(std::move(address)), waker_(environment.tasks.waker()) {
  environment.network.connect(address_,
                              lifetime_.guard([this](Result<std::unique_ptr<Socket>> socket) {
                                if (!socket) return on_closed(socket.error());
                                socket_ = std::move(*socket);
                                socket_->start(*this);
                                socket_->pause_reading(!reading_);
                                send_bytes(std::exchange(early_, {}));
                              }));
}

void HttpCaller::send_bytes(const std::string& bytes) {
  if (!socket_) {
    early_ += bytes;
  } else if (!bytes.empty() && !closed_) {
    socket_->write(Bytes(bytes));
  }
}

void HttpCaller::stop_reading() {
  reading_ = false;
  if (socket_) socket_->pause_reading(true);
}

bool HttpCaller::await(const std::function<bool()>& done, Duration patience) {
  bool late = false;
  Timer timer(environment_.clock);
  timer.set(patience, [this, &late] {
    late = true;
    waker_->wake();
  });
  for (; !done(); environment_.tasks.block()) {
    if (late || closed_) return false;
  }
  return true;
}

std::optional<HttpResponse> HttpCaller::receive(Duration patience) {
  constexpr std::string_view kLength = "\r\nContent-Length: ";
  std::size_t head = 0;
  std::size_t length = 0;
  const auto whole = [&] {
    const std::size_t end = input_.find("\r\n\r\n");
    if (end == std::string::npos) return false;
    head = end + 4;
    const std::size_t field = input_.find(kLength);
    length = field < end ? std::stoul(input_.substr(field + kLength.size(), 20)) : 0;
    return input_.size() >= head + length;
  };
  if (!await(whole, patience)) return std::nullopt;
  HttpResponse response{std::stoi(input_.substr(input_.find(' '), 4)), input_.substr(0, head),
                        input_.substr(head, length)};
  input_.erase(0, head + length);
  return response;
}

std::optional<std::string> HttpCaller::receive_event(Duration patience) {
  if (!await([this] { return input_.find("\n\n") != std::string::npos; }, patience))
    return std::nullopt;
  std::string event = input_.substr(0, input_.find("\n\n"));
  input_.erase(0, event.size() + 2);
  return event;
}

bool HttpCaller::await_close(Duration patience) {
  return await([this] { return closed_; }, patience);
}

void HttpCaller::on_bytes(std::string_view bytes) {
  input_.append(bytes);
  waker_->wake();
}

void HttpCaller::on_closed(Error /*why*/) {
  closed_ = true;
  waker_->wake();
}

}  // namespace weir::sim
