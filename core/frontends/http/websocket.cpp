// A WebSocket queues nothing of its own. Whatever one read brings is unmasked and delivered at
// once, also if it is only a part of a frame, and a write is framed and passed on. So a frame of
// any size costs no memory here, and the transport's back-pressure applies unchanged.

#include "core/frontends/http/websocket.h"

#include <wslay/wslay.h>

#include <new>
#include <utility>

#include "core/base/assert.h"
#include "core/base/callbacks.h"
#include "core/frontends/http/upgrade.h"

namespace weir::http {
namespace {

constexpr std::size_t kMaxFrameHeaderBytes = 10;

/// Whether a Close frame's payload is empty, or starts with a code that may be sent (section 7.4).
bool is_valid_close(std::string_view payload) {
  if (payload.size() < 2) return payload.empty();
  const int code =
      (static_cast<std::uint8_t>(payload[0]) * 256) + static_cast<std::uint8_t>(payload[1]);
  return (code >= 1000 && code <= 1003) || (code >= 1007 && code <= 1014) ||
         (code >= 3000 && code <= 4999);
}

std::string close_payload(wslay_status_code code) {
  return {static_cast<char>(code / 256), static_cast<char>(code % 256)};
}

class WebSocket final : public Socket, private Socket::Handler {
 public:
  WebSocket(Environment environment, std::unique_ptr<Socket> transport,
            const WebSocketPolicy& policy)
      : policy_(policy), transport_(std::move(transport)), timer_(environment.clock) {}

  ~WebSocket() override {
    if (phase_ == Phase::open)
      send(WSLAY_CONNECTION_CLOSE, close_payload(WSLAY_CODE_NORMAL_CLOSURE));
    wslay_frame_context_free(framer_);
  }

  void start(Socket::Handler& handler) override {
    handler_ = &handler;
    timer_.set(kUpgradeTime, [this] {
      // A caller that says nothing, as a health check does, is not reported.
      if (!parser_) return end("no upgrade to WebSocket came");
      refuse({408, "the request was not complete in time"});
    });
    transport_->start(*this);
  }

  void write(Bytes bytes) override {
    if (phase_ != Phase::open || bytes.empty()) return;
    // A client that is never quite drained must still get its pong.
    send_pong();
    send(WSLAY_BINARY_FRAME, bytes.view());
  }

  [[nodiscard]] std::size_t unsent() const override { return transport_->unsent(); }

  void pause_reading(bool paused) override {
    if (phase_ != Phase::ended) transport_->pause_reading(paused);
  }

  [[nodiscard]] std::optional<std::string> peer_identity() const override {
    return transport_->peer_identity();
  }

 private:
  enum class Phase : std::uint8_t { upgrading, open, ended };

  void on_bytes(std::string_view bytes) override {
    const std::string payload = phase_ == Phase::upgrading ? upgrade(bytes) : read_frames(bytes);
    if (!payload.empty()) handler_->on_bytes(payload);
  }

  void on_drained() override {
    send_pong();
    if (unsent() == 0) handler_->on_drained();
  }

  void on_closed(Error why) override {
    if (phase_ != Phase::ended) end(std::move(why.message));
  }

  /// Gives the payload of any frames that follow the request.
  std::string upgrade(std::string_view bytes) {
    if (!parser_) parser_.emplace();
    std::string buffer = std::exchange(unparsed_, {});
    std::string_view rest = buffer.append(bytes);
    const auto request = parser_->read(rest);
    if (!request) {
      unparsed_ = rest;
      return {};
    }
    parser_.reset();
    auto response = request->and_then([this](const Request& asked) { return answer(asked); });
    if (!response) {
      refuse(response.error());
      return {};
    }
    timer_.cancel();
    transport_->write(Bytes(std::move(*response)));
    const wslay_frame_callbacks callbacks{give_output, take_input, nullptr};
    if (wslay_frame_context_init(&framer_, &callbacks, this) != 0) throw std::bad_alloc();
    phase_ = Phase::open;
    return read_frames(rest);
  }

  [[nodiscard]] tl::expected<std::string, Refusal> answer(const Request& request) const {
    auto response = accept_upgrade(request, policy_.subprotocols);
    if (!response) return response;
    const std::optional<Refusal> refusal = policy_.judge(request, peer_identity().has_value());
    if (refusal) return tl::unexpected(*refusal);
    return response;
  }

  void refuse(const Refusal& refusal) {
    transport_->write(Bytes(refuse_upgrade(refusal)));
    policy_.refused(refusal.why);
    end(refusal.why);
  }

  std::string read_frames(std::string_view bytes) {
    std::string payload;
    input_ = bytes;
    while (phase_ == Phase::open) {
      wslay_frame_iocb frame{};
      const ssize_t status = wslay_frame_recv(framer_, &frame);
      if (status >= 0) {
        take(frame, payload);
      } else if (status != WSLAY_ERR_WANT_READ) {
        reject(WSLAY_CODE_PROTOCOL_ERROR, "a frame's length or flags are malformed");
      } else if (input_.empty()) {
        break;
      }
    }
    input_ = {};
    if (unsent() == 0) send_pong();
    return payload;
  }

  /// `frame` holds the next part of a frame's payload.
  void take(const wslay_frame_iocb& frame, std::string& payload) {
    if (frame.mask == 0) return reject(WSLAY_CODE_PROTOCOL_ERROR, "a frame is not masked");
    if (frame.rsv != 0) return reject(WSLAY_CODE_PROTOCOL_ERROR, "a frame has a reserved bit set");
    const std::string_view part(reinterpret_cast<const char*>(frame.data), frame.data_length);
    frame_bytes_ += part.size();
    WEIR_ASSERT(frame_bytes_ <= frame.payload_length);
    const bool complete = frame_bytes_ == frame.payload_length;
    if (complete) frame_bytes_ = 0;
    switch (frame.opcode) {
      case WSLAY_BINARY_FRAME:
      case WSLAY_CONTINUATION_FRAME:
        if (fragmented_ != (frame.opcode == WSLAY_CONTINUATION_FRAME)) {
          return reject(WSLAY_CODE_PROTOCOL_ERROR, "a message's fragments are out of order");
        }
        payload += part;
        if (complete) fragmented_ = frame.fin == 0;
        return;
      case WSLAY_PING:
        control_ += part;
        if (complete) pong_ = std::exchange(control_, {});
        return;
      case WSLAY_PONG:
        return;
      case WSLAY_CONNECTION_CLOSE:
        control_ += part;
        if (complete) answer_close();
        return;
      case WSLAY_TEXT_FRAME:
        return reject(WSLAY_CODE_UNSUPPORTED_DATA, "a frame is text, and only binary is taken");
      default:
        return reject(WSLAY_CODE_PROTOCOL_ERROR, "a frame has a reserved opcode");
    }
  }

  void answer_close() {
    if (!is_valid_close(control_)) {
      return reject(WSLAY_CODE_PROTOCOL_ERROR, "a Close frame has no valid code");
    }
    send_pong();
    send(WSLAY_CONNECTION_CLOSE, control_.substr(0, 2));
    end("the client closed the WebSocket");
  }

  void reject(wslay_status_code code, const std::string& why) {
    send(WSLAY_CONNECTION_CLOSE, close_payload(code) + why);
    policy_.refused(why);
    end(why);
  }

  /// The handler is told later, after any payload that came before the end.
  void end(std::string why) {
    phase_ = Phase::ended;
    transport_->pause_reading(true);
    timer_.set(Duration(), [this, error = Error{ErrorCode::closed, std::move(why)}] {
      handler_->on_closed(error);
    });
  }

  void send_pong() {
    if (phase_ == Phase::open && pong_) send(WSLAY_PONG, *std::exchange(pong_, std::nullopt));
  }

  void send(wslay_opcode opcode, std::string_view payload) {
    wslay_frame_iocb frame{.fin = 1,
                           .opcode = static_cast<std::uint8_t>(opcode),
                           .payload_length = payload.size(),
                           .data = reinterpret_cast<const std::uint8_t*>(payload.data()),
                           .data_length = payload.size()};
    output_.reserve(kMaxFrameHeaderBytes + payload.size());
    const ssize_t sent = wslay_frame_send(framer_, &frame);
    WEIR_ASSERT(std::cmp_equal(sent, payload.size()));
    transport_->write(Bytes(std::exchange(output_, {})));
  }

  static ssize_t take_input(std::uint8_t* into, std::size_t room, int /*flags*/, void* socket) {
    std::string_view& input = static_cast<WebSocket*>(socket)->input_;
    const std::size_t size = input.copy(reinterpret_cast<char*>(into), room);
    input.remove_prefix(size);
    return static_cast<ssize_t>(size);
  }

  static ssize_t give_output(const std::uint8_t* bytes, std::size_t size, int /*flags*/,
                             void* socket) {
    static_cast<WebSocket*>(socket)->output_.append(reinterpret_cast<const char*>(bytes), size);
    return static_cast<ssize_t>(size);
  }

  const WebSocketPolicy& policy_;
  std::unique_ptr<Socket> transport_;
  Socket::Handler* handler_ = nullptr;
  Phase phase_ = Phase::upgrading;
  /// The upgrade's deadline, and later the call of `on_closed`.
  Timer timer_;
  std::optional<RequestParser> parser_;
  std::string unparsed_;
  wslay_frame_context_ptr framer_ = nullptr;
  /// What the framer reads and writes, during a call of it.
  std::string_view input_;
  std::string output_;
  /// How much of the present frame's payload has come.
  std::uint64_t frame_bytes_ = 0;
  /// A message has begun, and the next data frame must continue it.
  bool fragmented_ = false;
  /// The payload so far of a control frame, which the framer limits to 125 bytes.
  std::string control_;
  /// Only the latest ping is answered (section 5.5.3), so pongs cannot pile up for a client that
  /// does not read.
  std::optional<std::string> pong_;
};

}  // namespace

std::unique_ptr<Socket> accept_websocket(Environment environment, std::unique_ptr<Socket> transport,
                                         const WebSocketPolicy& policy) {
  return std::make_unique<WebSocket>(environment, std::move(transport), policy);
}

}  // namespace weir::http
