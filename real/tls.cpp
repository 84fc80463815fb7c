#include "real/tls.h"

#include <fmt/core.h>

#include <map>
#include <utility>

#include "core/base/callbacks.h"
#include "real/tls_session.h"

namespace weir::real {
namespace {

/// Queues nothing of its own: a write is encrypted and passed on, and whatever the plain socket
/// delivers is decrypted and delivered whole. So the plain socket's back-pressure applies
/// unchanged.
class TlsSocket final : public Socket, private Socket::Handler {
 public:
  TlsSocket(Tasks& tasks, std::unique_ptr<Socket> plain, const Credentials& credentials,
            TlsRole role, std::string peer)
      : tasks_(tasks), plain_(std::move(plain)), session_(credentials, role, std::move(peer)) {}

  ~TlsSocket() override {
    if (phase_ != Phase::open) return;
    session_.finish();
    flush();
  }

  /// `done` may destroy the socket.
  void shake_hands(Bytes answer_to_plain_text, Completion<void> done) {
    answer_to_plain_text_ = std::move(answer_to_plain_text);
    shaken_ = std::move(done);
    plain_->start(*this);
    tasks_.post(lifetime_.guard([this] {
      if (phase_ == Phase::handshake) continue_handshake({});
    }));
  }

  void start(Socket::Handler& handler) override {
    handler_ = &handler;
    pause_reading(false);
  }

  void write(Bytes bytes) override {
    if (bytes.empty()) return;
    if (phase_ != Phase::open) {
      dropped_ += bytes.size();
    } else if (Result<void> encrypted = session_.encrypt(bytes.view())) {
      flush();
      owes_drained_ = plain_->unsent() > 0;
    } else {
      dropped_ += bytes.size();
      end_later(std::move(encrypted.error()));
    }
  }

  [[nodiscard]] std::size_t unsent() const override { return plain_->unsent() + dropped_; }
  /// Sends no close_notify: a peer that left that unread would reset the connection.
  void finish_writing() override {
    finished_ = true;
    plain_->finish_writing();
  }
  [[nodiscard]] bool peer_has_read_all() const override { return plain_->peer_has_read_all(); }

  void pause_reading(bool paused) override {
    paused_ = paused;
    if (early_.empty() && !ending_) return plain_->pause_reading(paused);
    if (!paused) tasks_.post(lifetime_.guard([this] { catch_up(); }));
  }

  [[nodiscard]] std::optional<std::string> peer_identity() const override {
    return session_.identity();
  }
  [[nodiscard]] std::string peer_address() const override { return plain_->peer_address(); }

  [[nodiscard]] const std::string& peer() const { return session_.peer(); }

 private:
  enum class Phase : std::uint8_t { handshake, open, ended };

  void on_bytes(std::string_view bytes) override {
    if (phase_ == Phase::handshake) return continue_handshake(bytes);
    if (phase_ == Phase::open) deliver(bytes);
  }

  void on_drained() override {
    if (phase_ == Phase::open && std::exchange(owes_drained_, false)) handler_->on_drained();
  }

  void on_closed(Error why) override {
    if (phase_ == Phase::handshake) {
      phase_ = Phase::ended;
      std::exchange(shaken_, nullptr)(
          fail(ErrorCode::unavailable, why.message + " during the TLS handshake"));
    } else if (phase_ == Phase::open) {
      end_later(std::move(why));
    }
  }

  void continue_handshake(std::string_view bytes) {
    const Result<bool> done = session_.shake_hands(bytes);
    flush();
    if (done && !*done) return;
    // Paused until the socket has a handler. At most one read's bytes have followed the handshake.
    plain_->pause_reading(true);
    phase_ = done ? Phase::open : Phase::ended;
    if (done) early_ = bytes;
    if (session_.peer_speaks_plain_text()) plain_->write(answer_to_plain_text_);
    std::exchange(shaken_, nullptr)(done.map([](bool) {}));
  }

  void deliver(std::string_view bytes) {
    std::string text;
    Result<void> decrypted = session_.decrypt(bytes, text);
    flush();
    // Only the way in which the plain socket ends tells whether the peer has read everything.
    if (!decrypted && !finished_) end_later(std::move(decrypted.error()));
    if (!text.empty()) handler_->on_bytes(text);
  }

  /// Tells the handler what happened while the handler could not be called.
  void catch_up() {
    if (handler_ == nullptr) return;
    if (ending_) {
      return std::exchange(handler_, nullptr)->on_closed(Error(*ending_));
    }
    if (paused_ || early_.empty()) return;
    plain_->pause_reading(false);
    deliver(std::exchange(early_, {}));
  }

  void end_later(Error why) {
    phase_ = Phase::ended;
    ending_ = std::move(why);
    plain_->pause_reading(true);
    tasks_.post(lifetime_.guard([this] { catch_up(); }));
  }

  void flush() {
    if (std::string output = session_.take_output(); !output.empty()) {
      plain_->write(Bytes(std::move(output)));
    }
  }

  Tasks& tasks_;
  std::unique_ptr<Socket> plain_;
  TlsSession session_;
  Phase phase_ = Phase::handshake;
  Bytes answer_to_plain_text_;
  Completion<void> shaken_;
  Socket::Handler* handler_ = nullptr;
  std::string early_;
  std::optional<Error> ending_;
  /// Bytes written after the end, which will never be sent.
  std::size_t dropped_ = 0;
  bool finished_ = false;
  bool paused_ = false;
  bool owes_drained_ = false;
  Lifetime lifetime_;
};

/// Holds sockets until their handshakes end. Destroying it drops the sockets without calling back.
class Handshakes {
 public:
  Handshakes(Environment environment, Credentials credentials, TlsPolicy policy)
      : environment_(environment),
        credentials_(std::move(credentials)),
        policy_(std::move(policy)) {}

  void begin(std::unique_ptr<Socket> plain, TlsRole role, std::string peer,
             Completion<std::unique_ptr<Socket>> done) {
    const std::uint64_t id = ++last_id_;
    Pending& added = pending_.try_emplace(id, environment_.clock).first->second;
    added.done = std::move(done);
    added.socket = std::make_unique<TlsSocket>(environment_.tasks, std::move(plain), credentials_,
                                               role, std::move(peer));
    added.deadline.set(policy_.handshake_timeout, [this, id] { give_up(id, "in time"); });
    added.socket->shake_hands(role == TlsRole::listener ? policy_.answer_to_plain_text : Bytes(),
                              [this, id](const Result<void>& outcome) { end(id, outcome); });
    if (pending_.size() > policy_.max_handshakes) {
      give_up(pending_.begin()->first, "before too many others began theirs");
    }
  }

 private:
  struct Pending {
    explicit Pending(Clock& clock) : deadline(clock) {}

    Timer deadline;
    std::unique_ptr<TlsSocket> socket;
    Completion<std::unique_ptr<Socket>> done;
  };

  void give_up(std::uint64_t id, std::string_view when) {
    end(id, fail(ErrorCode::unavailable, fmt::format("{} did not finish the TLS handshake {}",
                                                     pending_.at(id).socket->peer(), when)));
  }

  /// The completion may destroy this object.
  void end(std::uint64_t id, const Result<void>& outcome) {
    const auto taken = pending_.extract(id);
    Pending& ended = taken.mapped();
    if (outcome) return ended.done(std::move(ended.socket));
    ended.done(fail(outcome.error()));
  }

  Environment environment_;
  Credentials credentials_;
  TlsPolicy policy_;
  std::map<std::uint64_t, Pending> pending_;
  std::uint64_t last_id_ = 0;
};

class TlsListener final : public Listener {
 public:
  TlsListener(Environment environment, const Credentials& credentials, const TlsPolicy& policy)
      : handshakes_(environment, credentials, policy), refused_(policy.refused) {}

  Result<void> listen(Network& network, const std::string& address, Network::Acceptor accept) {
    // Shared with each handshake, since it may destroy the listener while it runs.
    const auto done = [accept = std::make_shared<Network::Acceptor>(std::move(accept)),
                       this](Result<std::unique_ptr<Socket>> socket) {
      if (socket) return (*accept)(std::move(*socket));
      // A caller that only hangs up, as a health check does, is not reported.
      if (refused_ && socket.error().code != ErrorCode::unavailable) refused_(socket.error());
    };
    return network
        .listen(address,
                [this, done](std::unique_ptr<Socket> plain) {
                  handshakes_.begin(std::move(plain), TlsRole::listener, "a caller", done);
                })
        .map([this](std::unique_ptr<Listener> plain) { plain_ = std::move(plain); });
  }

  [[nodiscard]] std::string address() const override { return plain_->address(); }

 private:
  Handshakes handshakes_;
  std::function<void(const Error&)> refused_;
  std::unique_ptr<Listener> plain_;
};

class TlsNetwork final : public Network {
 public:
  TlsNetwork(Environment plain, Credentials credentials, TlsPolicy policy)
      : plain_(plain), credentials_(std::move(credentials)), policy_(std::move(policy)) {}

  Result<std::unique_ptr<Listener>> listen(const std::string& address, Acceptor accept) override {
    auto listener = std::make_unique<TlsListener>(plain_, credentials_, policy_);
    const Result<void> listening = listener->listen(plain_.network, address, std::move(accept));
    if (!listening) return fail(listening.error());
    return listener;
  }

  void connect(const std::string& address, Completion<std::unique_ptr<Socket>> done) override {
    plain_.network.connect(address, lifetime_.guard([this, address, done = std::move(done)](
                                                        Result<std::unique_ptr<Socket>> plain) {
      if (!plain) return done(std::move(plain));
      dialling_.begin(std::move(*plain), TlsRole::dialler, address, done);
    }));
  }

 private:
  Environment plain_;
  Credentials credentials_;
  TlsPolicy policy_;
  Handshakes dialling_{plain_, credentials_, policy_};
  Lifetime lifetime_;
};

}  // namespace

std::unique_ptr<Network> make_tls_network(Environment plain, Credentials credentials,
                                          TlsPolicy policy) {
  return std::make_unique<TlsNetwork>(plain, std::move(credentials), std::move(policy));
}

}  // namespace weir::real
