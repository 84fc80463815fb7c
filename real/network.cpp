#include "real/network.h"

#include <asio/connect.hpp>
#include <asio/io_context.hpp>
#include <asio/ip/tcp.hpp>
#include <asio/ip/v6_only.hpp>
#include <asio/post.hpp>
#include <asio/steady_timer.hpp>
#include <fcntl.h>
#include <fmt/core.h>
#include <linux/sockios.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/uio.h>

#include <array>
#include <deque>
#include <span>
#include <utility>
#include <vector>

#include "real/address.h"
#include "real/posix.h"
#include "real/resolver.h"

namespace weir::real {
namespace {

using asio::ip::tcp;
// Naming the executor spares every operation the cost of Asio's polymorphic one.
using Executor = asio::io_context::executor_type;
using Stream = asio::basic_stream_socket<tcp, Executor>;

constexpr std::size_t kReadBytes = std::size_t{256} << 10U;
constexpr std::size_t kGatheredWrites = 64;
constexpr std::size_t kMaxDiscardedBytes = std::size_t{16} << 20U;
constexpr std::chrono::milliseconds kAcceptRetry{50};
constexpr int kIdleSecondsBeforeProbes = 120;
constexpr int kSecondsBetweenProbes = 30;
constexpr int kUnansweredProbes = 6;

/// Otherwise a child process would keep the application's connections open, and so its leases.
void close_on_exec(int descriptor) { ::fcntl(descriptor, F_SETFD, FD_CLOEXEC); }

/// A caller that vanishes without a word is found after five minutes, also where its protocol has
/// no keep-alive. Failure means that the connection has broken, which the first read reports.
void keep_alive(int descriptor) {
  const auto set = [descriptor](int level, int option, int value) {
    ::setsockopt(descriptor, level, option, &value, sizeof value);
  };
  set(IPPROTO_TCP, TCP_KEEPIDLE, kIdleSecondsBeforeProbes);
  set(IPPROTO_TCP, TCP_KEEPINTVL, kSecondsBetweenProbes);
  set(IPPROTO_TCP, TCP_KEEPCNT, kUnansweredProbes);
  set(SOL_SOCKET, SO_KEEPALIVE, 1);
}

std::string name_of(const tcp::endpoint& endpoint) {
  return to_string(Address{endpoint.address().to_string(), endpoint.port()});
}

std::vector<tcp::endpoint> endpoints_of(const std::vector<std::string>& numeric_hosts,
                                        std::uint16_t port) {
  std::vector<tcp::endpoint> endpoints;
  endpoints.reserve(numeric_hosts.size());
  for (const std::string& host : numeric_hosts)
    endpoints.emplace_back(asio::ip::make_address(host), port);
  return endpoints;
}

/// The part of a socket that pending waits keep alive. It waits for readiness and then reads into
/// a buffer that the whole loop shares, so an idle connection holds no memory.
class SocketState final : public std::enable_shared_from_this<SocketState> {
 public:
  SocketState(Stream stream, std::string peer, std::span<char> buffer)
      : stream_(std::move(stream)), peer_(std::move(peer)), buffer_(buffer) {
    close_on_exec(stream_.native_handle());
    // This fails only if the connection has broken already, which the first read reports.
    std::error_code ignored;
    stream_.set_option(tcp::no_delay(true), ignored);
  }

  [[nodiscard]] const std::string& peer() const { return peer_; }

  void start(Socket::Handler& handler) {
    handler_ = &handler;
    await_readable();
  }

  void write(Bytes bytes) {
    if (bytes.empty()) return;
    unsent_ += bytes.size();
    if (write_error_ != 0 || !stream_.is_open()) return;
    queue_.push_back(std::move(bytes));
    if (queue_.size() == 1) flush();
  }

  [[nodiscard]] std::size_t unsent() const { return unsent_; }

  void finish_writing() {
    finished_ = stream_.is_open() && ::shutdown(stream_.native_handle(), SHUT_WR) == 0;
  }

  [[nodiscard]] bool peer_has_read_all() const { return read_all_; }

  void pause_reading(bool paused) {
    paused_ = paused;
    await_readable();
    report_write_error();
  }

  void close() {
    handler_ = nullptr;
    if (!stream_.is_open()) return;
    // Closing with unread input sends a reset, which throws away what the kernel has yet to send.
    ::recv(stream_.native_handle(), nullptr, kMaxDiscardedBytes, MSG_DONTWAIT | MSG_TRUNC);
    std::error_code ignored;
    stream_.close(ignored);
    queue_.clear();
  }

 private:
  void await_readable() {
    if (handler_ == nullptr || paused_ || awaiting_input_) return;
    awaiting_input_ = true;
    stream_.async_wait(Stream::wait_read, [self = shared_from_this()](std::error_code error) {
      self->awaiting_input_ = false;
      if (error) return self->end(error.value());
      self->read();
    });
  }

  /// One read a turn, so that a busy peer cannot starve the others.
  void read() {
    if (handler_ == nullptr || paused_) return;
    const ssize_t size =
        ::recv(stream_.native_handle(), buffer_.data(), buffer_.size(), MSG_DONTWAIT);
    if (size > 0) {
      handler_->on_bytes({buffer_.data(), static_cast<std::size_t>(size)});
    } else if (size == 0) {
      return end(write_error_);
    } else if (errno != EAGAIN && errno != EINTR) {
      return end(errno);
    }
    await_readable();
  }

  void flush() {
    while (!queue_.empty()) {
      const ssize_t sent = send_some();
      if (sent >= 0) {
        consume(static_cast<std::size_t>(sent));
      } else if (errno == EAGAIN) {
        return await_writable();
      } else {
        write_error_ = errno;
        queue_.clear();
        report_write_error();
      }
    }
  }

  ssize_t send_some() {
    std::array<iovec, kGatheredWrites> parts;
    msghdr message{};
    message.msg_iov = parts.data();
    for (const Bytes& bytes : queue_) {
      parts[message.msg_iovlen++] = {const_cast<char*>(bytes.data()), bytes.size()};
      if (message.msg_iovlen == parts.size()) break;
    }
    return uninterrupted(
        [&] { return ::sendmsg(stream_.native_handle(), &message, MSG_DONTWAIT | MSG_NOSIGNAL); });
  }

  void consume(std::size_t sent) {
    unsent_ -= sent;
    for (; !queue_.empty() && sent >= queue_.front().size(); queue_.pop_front()) {
      sent -= queue_.front().size();
    }
    if (sent > 0) queue_.front() = queue_.front().slice(sent);
  }

  void await_writable() {
    stream_.async_wait(Stream::wait_write, [self = shared_from_this()](std::error_code error) {
      if (error) return self->end(error.value());
      self->flush();
      if (self->unsent_ == 0 && self->handler_ != nullptr) self->handler_->on_drained();
    });
  }

  /// A socket that is reading finds the break itself, after the peer's last bytes. A paused socket
  /// must be told.
  void report_write_error() {
    if (write_error_ == 0 || !paused_) return;
    asio::post(stream_.get_executor(),
               [self = shared_from_this()] { self->end(self->write_error_); });
  }

  void end(int error) {
    Socket::Handler* handler = handler_;
    // A peer that closes with unread bytes sends a reset, and one that had closed before they came
    // never acknowledges them. The end of our writing counts as a byte.
    int unacknowledged = 0;
    read_all_ = finished_ && error == 0 && stream_.is_open() &&
                ::ioctl(stream_.native_handle(), SIOCOUTQ, &unacknowledged) == 0 &&
                unacknowledged <= 1;
    close();
    if (handler == nullptr) return;
    handler->on_closed(
        {ErrorCode::closed, error == 0 ? fmt::format("{} closed the connection", peer_)
                                       : fmt::format("the connection to {} broke: {}", peer_,
                                                     std::generic_category().message(error))});
  }

  Stream stream_;
  std::string peer_;
  std::span<char> buffer_;
  Socket::Handler* handler_ = nullptr;
  std::deque<Bytes> queue_;
  std::size_t unsent_ = 0;
  int write_error_ = 0;
  bool finished_ = false;
  bool read_all_ = false;
  bool paused_ = false;
  bool awaiting_input_ = false;
};

class TcpSocket final : public Socket {
 public:
  TcpSocket(Stream stream, std::string peer, std::span<char> buffer)
      : state_(std::make_shared<SocketState>(std::move(stream), std::move(peer), buffer)) {}
  ~TcpSocket() override { state_->close(); }

  void start(Handler& handler) override { state_->start(handler); }
  void write(Bytes bytes) override { state_->write(std::move(bytes)); }
  [[nodiscard]] std::size_t unsent() const override { return state_->unsent(); }
  void finish_writing() override { state_->finish_writing(); }
  [[nodiscard]] bool peer_has_read_all() const override { return state_->peer_has_read_all(); }
  void pause_reading(bool paused) override { state_->pause_reading(paused); }
  [[nodiscard]] std::optional<std::string> peer_identity() const override { return std::nullopt; }
  [[nodiscard]] std::string peer_address() const override { return state_->peer(); }

 private:
  std::shared_ptr<SocketState> state_;
};

/// The part of a listener that a pending accept keeps alive.
struct ListenerState : std::enable_shared_from_this<ListenerState> {
  ListenerState(asio::io_context& context, Network::Acceptor on_accept, std::span<char> read_buffer)
      : acceptor(context.get_executor()),
        retry(context),
        deliver(std::move(on_accept)),
        buffer(read_buffer) {}

  void accept() {
    if (!acceptor.is_open()) return;
    acceptor.async_accept(peer, [self = shared_from_this()](std::error_code error, Stream stream) {
      if (!self->acceptor.is_open()) return;
      if (error) return self->accept_later();
      keep_alive(stream.native_handle());
      self->deliver(
          std::make_unique<TcpSocket>(std::move(stream), name_of(self->peer), self->buffer));
      self->accept();
    });
  }

  /// Out of descriptors or memory. Callers wait in the backlog; trying again at once would spin.
  void accept_later() {
    retry.expires_after(kAcceptRetry);
    retry.async_wait([self = shared_from_this()](std::error_code) { self->accept(); });
  }

  asio::basic_socket_acceptor<tcp, Executor> acceptor;
  asio::steady_timer retry;
  tcp::endpoint peer;
  Network::Acceptor deliver;
  std::span<char> buffer;
};

class TcpListener final : public Listener {
 public:
  TcpListener(std::shared_ptr<ListenerState> port, std::string address)
      : state_(std::move(port)), address_(std::move(address)) {
    state_->accept();
  }
  ~TcpListener() override {
    std::error_code ignored;
    state_->acceptor.close(ignored);
  }

  [[nodiscard]] std::string address() const override { return address_; }

 private:
  std::shared_ptr<ListenerState> state_;
  std::string address_;
};

class TcpNetwork final : public Network {
 public:
  explicit TcpNetwork(asio::io_context& context) : context_(context) {}

  Result<std::unique_ptr<Listener>> listen(const std::string& address, Acceptor accept) override {
    Result<Address> parsed = parse_address(address);
    if (!parsed) return fail(parsed.error());
    const auto refusal = [&address](const std::string& why) {
      return fail(ErrorCode::io, fmt::format("cannot listen on {}: {}", address, why));
    };
    const Result<std::vector<std::string>> hosts = resolve_patiently(parsed->host);
    if (!hosts) return refusal(hosts.error().message);
    const tcp::endpoint endpoint = endpoints_of(*hosts, parsed->port).front();
    const bool everywhere = endpoint.address().is_unspecified();
    if (everywhere) parsed->host = hosts->front();
    std::error_code error;
    auto port = std::make_shared<ListenerState>(context_, std::move(accept), buffer_);
    auto& acceptor = port->acceptor;
    acceptor.open(endpoint.protocol(), error);
    // Otherwise the machine's settings would decide whether :: takes IPv4 as well.
    if (!error && everywhere && endpoint.address().is_v6())
      acceptor.set_option(asio::ip::v6_only(false), error);
    if (!error) close_on_exec(acceptor.native_handle());
    // A restarted node must get its port back while the old connections linger.
    if (!error) acceptor.set_option(tcp::acceptor::reuse_address(true), error);
    if (!error) acceptor.bind(endpoint, error);
    if (!error) acceptor.listen(tcp::acceptor::max_listen_connections, error);
    if (!error) parsed->port = acceptor.local_endpoint(error).port();
    if (error) return refusal(error.message());
    return std::make_unique<TcpListener>(std::move(port), to_string(*parsed));
  }

  void connect(const std::string& address, Completion<std::unique_ptr<Socket>> done) override {
    auto dial = std::make_shared<Dial>(context_, address, std::move(done));
    const Result<Address> parsed = parse_address(address);
    if (!parsed) {
      return asio::post(context_, [dial, error = parsed.error()] { dial->done(fail(error)); });
    }
    std::error_code not_numeric;
    const auto host = asio::ip::make_address(parsed->host, not_numeric);
    if (!not_numeric) return try_each(dial, {{host, parsed->port}});
    resolve_in_background(
        context_, parsed->host,
        [this, dial, port = parsed->port](const Result<std::vector<std::string>>& hosts) {
          hosts ? try_each(dial, endpoints_of(*hosts, port)) : dial->give_up(hosts.error().message);
        });
  }

 private:
  struct Dial {
    Dial(asio::io_context& context, std::string target,
         Completion<std::unique_ptr<Socket>> completion)
        : stream(context.get_executor()), address(std::move(target)), done(std::move(completion)) {}

    void give_up(const std::string& why) const {
      done(fail(ErrorCode::unavailable, fmt::format("cannot connect to {}: {}", address, why)));
    }

    Stream stream;
    std::string address;
    Completion<std::unique_ptr<Socket>> done;
  };

  void try_each(const std::shared_ptr<Dial>& dial, const std::vector<tcp::endpoint>& endpoints) {
    asio::async_connect(
        dial->stream, endpoints, [this, dial](std::error_code error, const tcp::endpoint& peer) {
          // TCP connects a socket to itself if the kernel happens to pick the port being dialled.
          // Kept open, it would stop the real owner from listening there.
          if (!error && dial->stream.local_endpoint(error) == peer) {
            dial->stream.set_option(Stream::linger(true, 0), error);
            error = asio::error::connection_refused;
          }
          if (error) return dial->give_up(error.message());
          dial->done(std::make_unique<TcpSocket>(std::move(dial->stream), dial->address, buffer_));
        });
  }

  asio::io_context& context_;
  std::vector<char> buffer_ = std::vector<char>(kReadBytes);
};

}  // namespace

std::unique_ptr<Network> make_network(asio::io_context& context) {
  return std::make_unique<TcpNetwork>(context);
}

}  // namespace weir::real
