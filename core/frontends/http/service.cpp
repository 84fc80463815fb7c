#include "core/frontends/http/service.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

namespace weir::http {
namespace {

/// For a head to arrive, and for a body or a response to move on.
constexpr Duration kStallTime = std::chrono::seconds(10);
/// Longer than proxies keep their connections, so that they never use one that is being closed.
constexpr Duration kIdleTime = std::chrono::minutes(11);
/// A body may take `kStallTime`, and a second more for each so many bytes.
constexpr std::size_t kSlowestBytesPerSecond = 4096;
/// A client that is still sending would lose its refusal to a reset, so what it sends is read on
/// until it pauses for this long.
constexpr Duration kLingerTime = std::chrono::milliseconds(500);
/// For a client to read a response.
constexpr Duration kReadingTime = std::chrono::seconds(30);

}  // namespace

/// Serves one request after another.
class Connection final : public frontends::Channel::Speaker {
 public:
  Connection(Service& service, frontends::Channel& channel)
      : service_(service), channel_(channel), since_(now()) {}

  void respond(const Response& response, Callback read) {
    on_read_ = std::move(read);
    last_ = last_ || on_read_;
    write_head(response, response.body.size());
    if (!wants_only_head_) channel_.output() += response.body;
    finish();
  }

  void begin_stream(const Response& head) {
    last_ = true;
    write_head(head, std::nullopt);
    if (wants_only_head_) finish();
  }

  void stream(std::string_view bytes, Callback drained) {
    channel_.output() += bytes;
    drained_ = std::move(drained);
    if (!drained_) finish();
  }

  void hold(std::shared_ptr<void> object, std::size_t bytes) {
    channel_.set_kept_bytes(bytes);
    waiter_ = std::move(object);
  }

  void keep(std::shared_ptr<void> waiter) {
    hold(std::move(waiter), 0);
    if (std::exchange(holds_back_, false)) channel_.pause(false);
  }

  void wind_down() {
    last_ = true;
    if (phase_ == Phase::idle) phase_ = Phase::ending;
    close_if_done();
  }

  [[nodiscard]] const std::optional<std::string>& certified() const {
    return channel_.peer_identity();
  }

 private:
  enum class Phase : std::uint8_t {
    idle,
    head,
    body,
    serving,
    answering,
    confirming,
    lingering,
    ending,
    closed
  };

  [[nodiscard]] MonotonicTime now() const { return service_.clock_.now(); }

  void enter(Phase phase) {
    phase_ = phase;
    since_ = now();
  }

  std::size_t on_input(std::string_view input) override {
    if (phase_ >= Phase::confirming) return input.size();
    std::string_view rest = input.substr(std::exchange(has_read_ahead_, false) ? 1 : 0);
    if (phase_ >= Phase::serving) {
      channel_.pause(true);
      return input.size() - rest.size();
    }
    if (phase_ == Phase::idle) {
      // Some clients end a body with a line break that they do not count.
      rest.remove_prefix(std::min(rest.find_first_not_of("\r\n"), rest.size()));
      if (rest.empty()) return input.size();
      enter(Phase::head);
      parser_.emplace(service_.options_.max_head_bytes, service_.options_.max_body_bytes);
    }
    if (phase_ == Phase::head) read_head(rest);
    if (phase_ == Phase::body) read_body(rest);
    const bool any = rest.size() < input.size();
    return input.size() - rest.size() - (any && (has_read_ahead_ = holds_back_) ? 1 : 0);
  }

  void read_head(std::string_view& input) {
    auto head = parser_->read(input);
    if (!head) return;
    if (!*head) return refuse(head->error());
    request_ = std::move(**head);
    wants_only_head_ = request_->method == "HEAD";
    last_ = last_ || !request_->keep_alive || service_.options_.brief;
    if (const std::size_t most = service_.options_.limits.max_connections;
        service_.connections() > most && !has_served_) {
      return refuse(
          {503, fmt::format("the node is at its limit of {} connections (max-connections)", most)});
    }
    if (const std::optional<Refusal> refusal = service_.site_.screen(*request_))
      return refuse(*refusal);
    has_served_ = true;
    enter(Phase::body);
    owes_continue_ = request_->version >= 11 && request_->field("expect");
  }

  void read_body(std::string_view& input) {
    auto body = parser_->read_body(input);
    channel_.set_kept_bytes(parser_->body_bytes());
    if (std::exchange(owes_continue_, false) && !body)
      channel_.output() += status_line(100) + "\r\n";
    if (!body) return;
    if (!*body) return refuse(body->error());
    request_->body = std::move(**body);
    parser_.reset();
    enter(Phase::serving);
    channel_.pause(true);
    holds_back_ = last_;
    service_.site_.serve(*std::exchange(request_, std::nullopt),
                         Exchange(*this, exchange_.watch()));
  }

  void refuse(const Refusal& refusal) {
    last_ = true;
    const bool unread = parser_ && parser_->lacks_body();
    parser_.reset();
    respond(service_.site_.explain(refusal, request_ ? &*request_ : nullptr), nullptr);
    request_.reset();
    if (unread) enter(Phase::lingering);
    channel_.pause(!unread);
  }

  void write_head(const Response& response, std::optional<std::size_t> length) {
    std::string& out = channel_.output();
    out += status_line(response.status);
    fmt::format_to(std::back_inserter(out), "Content-Type: {}\r\n{}Connection: {}\r\n",
                   response.type, response.fields, last_ ? "close" : "keep-alive");
    if (length) fmt::format_to(std::back_inserter(out), "Content-Length: {}\r\n", *length);
    out += "\r\n";
  }

  void finish() {
    enter(Phase::answering);
    end_exchange();
  }

  void end_exchange() {
    exchange_.renew();
    drained_ = nullptr;
    hold(nullptr, 0);
  }

  void on_drained() override {
    if (drained_) return std::exchange(drained_, nullptr)();
    if (phase_ != Phase::answering) return;
    enter(on_read_ ? Phase::confirming : last_ ? Phase::ending : Phase::idle);
    if (on_read_) channel_.finish_writing();
    wants_only_head_ = false;
    channel_.pause(false);
    close_if_done();
  }

  void close_if_done() {
    if (phase_ != Phase::ending) return;
    phase_ = Phase::closed;
    channel_.close();
    channel_.release();
  }

  void on_end() override {
    if (phase_ == Phase::confirming && channel_.was_read()) on_read_();
    abort();
  }

  void abort() {
    phase_ = Phase::closed;
    on_read_ = nullptr;
    end_exchange();
    channel_.abort();
  }

  void on_shed() override {
    if (phase_ != Phase::body) return abort();
    refuse({429, "the node's memory for clients is used up (max-total-buffered-bytes)"});
  }

  void tick(MonotonicTime time) override {
    if (const std::size_t unsent = channel_.unsent();
        std::exchange(unsent_, unsent) != unsent || unsent == 0) {
      sent_at_ = time;
    }
    const Duration spent = time - since_;
    const Duration silence = time - std::max(channel_.last_heard(), since_);
    if (time - sent_at_ > kReadingTime || (phase_ == Phase::confirming && spent > kReadingTime)) {
      abort();
    } else if (phase_ == Phase::head && spent > kStallTime) {
      refuse({408, "the request's head has not arrived within 10 seconds"});
    } else if (phase_ == Phase::body &&
               (silence > kStallTime ||
                spent > kStallTime +
                            std::chrono::seconds(parser_->body_bytes() / kSlowestBytesPerSecond))) {
      refuse({408, "the request's body arrives too slowly"});
    } else if ((phase_ == Phase::idle && spent > (has_served_ ? kIdleTime : kStallTime)) ||
               (phase_ == Phase::lingering && (silence > kLingerTime || spent > kStallTime))) {
      phase_ = Phase::ending;
      close_if_done();
    }
  }

  Service& service_;
  frontends::Channel& channel_;
  Phase phase_ = Phase::idle;
  MonotonicTime since_;
  std::optional<RequestParser> parser_;
  std::optional<Request> request_;
  bool has_served_ = false;
  bool owes_continue_ = false;
  bool wants_only_head_ = false;
  /// No request follows this one.
  bool last_ = false;
  /// The last request's last byte is left with the channel, which then reads no further. So a
  /// client that has shut its sending side still gets the answer.
  bool holds_back_ = false;
  /// The next input begins with such a byte.
  bool has_read_ahead_ = false;
  std::size_t unsent_ = 0;
  MonotonicTime sent_at_ = since_;
  std::shared_ptr<void> waiter_;
  Callback drained_;
  Callback on_read_;
  Lifetime exchange_;
};

void Exchange::respond(const Response& response, Callback read) const {
  if (!wanted_.expired()) connection_->respond(response, std::move(read));
}

void Exchange::begin_stream(const Response& head) const {
  if (!wanted_.expired()) connection_->begin_stream(head);
}

void Exchange::stream(std::string_view bytes, Callback drained) const {
  if (!wanted_.expired()) connection_->stream(bytes, std::move(drained));
}

void Exchange::hold(std::shared_ptr<void> object, std::size_t bytes) const {
  if (!wanted_.expired()) connection_->hold(std::move(object), bytes);
}

void Exchange::keep(std::shared_ptr<void> waiter) const {
  if (!wanted_.expired()) connection_->keep(std::move(waiter));
}

std::optional<std::string> Exchange::certified() const {
  return wanted_.expired() ? std::nullopt : connection_->certified();
}

Service::Service(Environment environment, const Options& options, Site& site)
    : clock_(environment.clock),
      options_(options),
      site_(site),
      port_(environment, options_.limits,
            {[this](frontends::Channel& channel) {
               return std::make_unique<Connection>(*this, channel);
             },
             [] {}, /*drops_oldest=*/options.brief}) {}

void Service::stop(Callback stopped) {
  port_.for_each<Connection>(&Connection::wind_down);
  port_.stop(std::move(stopped));
}

}  // namespace weir::http
