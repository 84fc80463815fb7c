#include "core/wire/dialer.h"

#include <fmt/core.h>

#include <utility>

#include "core/base/assert.h"

namespace weir::wire {

Dialer::Dialer(Environment environment, std::string address, Events events)
    : environment_(environment), address_(std::move(address)), events_(std::move(events)) {}

void Dialer::dial(std::unique_ptr<Handshake> handshake) {
  if (state_ != State::closed) return;
  // Nothing of the last attempt is left.
  WEIR_ASSERT(!connection_ && !handshake_);
  state_ = State::dialling;
  handshake_ = std::move(handshake);
  version_ = handshake_->hello().newest_version;
  dialled_ = environment_.clock.now();
  environment_.network.connect(
      address_, attempt_.guard([this](Result<std::unique_ptr<Socket>> socket) {
        if (!socket) return close(socket.error());
        // The authority signs users' certificates too, and a user must not be sent a login.
        if (const auto name = (*socket)->peer_identity();
            name && !name->starts_with(kNodeNamePrefix)) {
          return close(
              {ErrorCode::denied,
               fmt::format("the certificate of {} names '{}', which is no node", address_, *name)});
        }
        connection_ = std::make_unique<Connection>(
            environment_, std::move(*socket),
            Connection::Events{[this](const Bytes& body) { on_frame(body); },
                               [this](const Error& why) { give_up(why); },
                               [this](const Error& why) { close(why); }});
        connection_->send(Frame(handshake_->hello()));
      }));
}

void Dialer::close(const Error& why) {
  if (state_ == State::closed) return;
  state_ = State::closed;
  attempt_.renew();
  connection_.reset();
  handshake_.reset();
  events_.closed(why);
}

void Dialer::give_up(const Error& why) {
  close({why.code, fmt::format("{}: {}", address_, why.message)});
}

void Dialer::review() {
  if (state_ != State::open) return;
  if (const Result<void> trusted = handshake_->check_listener(); !trusted) give_up(trusted.error());
}

void Dialer::check_silence(Duration limit) {
  const MonotonicTime heard = connection_ ? connection_->last_heard() : dialled_;
  if (state_ != State::closed && environment_.clock.now() - heard > limit) {
    close({ErrorCode::unavailable, fmt::format("{} does not answer", address_)});
  }
  review();
}

void Dialer::on_frame(const Bytes& body) {
  // Closing destroys the connection, so no frame follows.
  WEIR_ASSERT(state_ != State::closed && handshake_);
  std::optional<Frame> frame = decode<Frame>(body);
  if (frame) {
    if (std::holds_alternative<Ping>(*frame)) return;
    if (const auto* goodbye = std::get_if<Goodbye>(&*frame)) {
      handshake_->on_goodbye(goodbye->why);
      return close({goodbye->why.code,
                    fmt::format("{} closed the connection: {}", address_, goodbye->why.message)});
    }
    if (auto* response = std::get_if<Response>(&*frame); response && state_ == State::open) {
      return events_.response(*response);
    }
    if (const auto* challenge = std::get_if<Challenge>(&*frame)) return on_challenge(*challenge);
    if (const auto* welcome = std::get_if<Welcome>(&*frame); welcome && state_ != State::open) {
      return on_welcome(*welcome);
    }
  }
  close({ErrorCode::protocol, fmt::format("{} does not speak Weir's protocol", address_)});
}

void Dialer::on_challenge(const Challenge& challenge) {
  handshake_->answer(challenge, connection_->peer_identity(),
                     attempt_.guard([this](const Result<Proof>& proof) {
                       proof ? connection_->send(Frame(*proof)) : give_up(proof.error());
                     }));
}

void Dialer::on_welcome(const Welcome& welcome) {
  if (const auto name = connection_->peer_identity();
      name && *name != certified_name(welcome.node)) {
    return close({ErrorCode::denied, fmt::format("{} is node {}, but its certificate names '{}'",
                                                 address_, welcome.node, *name)});
  }
  if (welcome.version < kOldestVersion || welcome.version > version_) {
    return close(
        {ErrorCode::protocol, fmt::format("{} chose the protocol version {}, which was not offered",
                                          address_, welcome.version)});
  }
  if (const Result<void> trusted = handshake_->check_listener(); !trusted) {
    return give_up(trusted.error());
  }
  version_ = welcome.version;
  state_ = State::open;
  connection_->set_frame_limit(kMaxNodeFrameBytes);
  events_.open(welcome);
}

}  // namespace weir::wire
