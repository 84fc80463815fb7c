#include "core/client/tracking/runtime.h"

#include <fmt/core.h>

#include <utility>

namespace weir::tracking {
namespace {

class LoopGate final : public detail::Gate, public std::enable_shared_from_this<LoopGate> {
 public:
  explicit LoopGate(Tasks& tasks) : tasks_(tasks) {}

  void open() override {
    open_ = true;
    if (!awaited_) return;
    tasks_.post([self = shared_from_this()] {
      for (const auto& waiter : std::exchange(self->waiters_, {})) waiter->wake();
    });
  }

  void wait() override {
    // The order matters: either the waiter sees the gate open, or `open` sees the gate awaited.
    awaited_ = true;
    if (open_) return;
    tasks_.post([self = shared_from_this(), waker = tasks_.waker()] {
      self->open_ ? waker->wake() : self->waiters_.push_back(waker);
    });
    while (!open_) tasks_.block();
  }

  [[nodiscard]] bool is_open() const override { return open_; }

 private:
  Tasks& tasks_;
  std::atomic<bool> open_ = false;
  std::atomic<bool> awaited_ = false;
  /// Only the loop touches these.
  std::vector<std::shared_ptr<Waker>> waiters_;
};

ClientOptions without_timeout(ClientOptions options) {
  options.timeout = client::kLongestWait;
  options.max_batches_in_flight = wire::kMaxProducerWindow;
  return options;
}

}  // namespace

Runtime::Runtime(Environment environment, const ClientOptions& client, ApplicationOptions options)
    : environment_(environment),
      options_(std::move(options)),
      own_(std::make_shared<client::Bridge>(environment, client)),
      outgoing_(std::make_shared<client::Bridge>(environment, without_timeout(client))) {}

template <class T>
Result<T> Runtime::on_loop(std::function<void(Completion<T>)> work) const {
  auto slot = std::make_shared<detail::Slot<Result<T>>>();
  environment_.tasks.post([alive = shared_from_this(), slot, work = std::move(work)] {
    work([slot](Result<T> result) { slot->set(std::move(result)); });
  });
  return slot->take(environment_.tasks);
}

void Runtime::name_instance() {
  if (options_.instance.empty())
    options_.instance = fmt::format("{}-{:016x}", options_.name, random());
}

void Runtime::listen(std::vector<OffsetRange> results) {
  own_->call<void>([self = shared_from_this(), results](client::Session& session, auto done) {
    self->responses_ = std::make_unique<Responses>(
        self->environment_, session, self->options_.instance, results,
        [runtime = self.get()](TrackingEvent event) { runtime->emit(std::move(event)); });
    done({});
  });
}

client::Bridge& Runtime::patient(const std::optional<std::string>& namespace_name) {
  if (!namespace_name) return *outgoing_;
  std::shared_ptr<client::Bridge>& bridge = foreign_[*namespace_name];
  ClientOptions options = outgoing_->options();
  options.namespace_name = *namespace_name;
  if (!bridge) bridge = std::make_shared<client::Bridge>(environment_, std::move(options));
  return *bridge;
}

std::uint64_t Runtime::random() {
  return *on_loop<std::uint64_t>([this](const auto& done) { done(environment_.random.next()); });
}

void Runtime::sleep(Duration duration) {
  on_loop<void>([this, duration](const auto& done) {
    environment_.clock.after(client::bounded_wait(duration), [done] { done({}); });
  });
}

bool Runtime::rest(Duration duration) { return rest(duration, Duration()) && !stopping_; }

bool Runtime::nap(Duration duration) {
  constexpr Duration kStopGrace = std::chrono::seconds(2);
  return rest(duration, kStopGrace);
}

bool Runtime::rest(Duration duration, Duration grace) {
  duration = client::bounded_wait(duration);
  return *on_loop<bool>([this, duration, grace](const Completion<bool>& done) {
    const MonotonicTime end = environment_.clock.now() + duration;
    if (stop_began_ && end > *stop_began_ + grace) return done(false);
    const std::uint64_t id = ++last_rest_;
    const Callback over = [self = shared_from_this(), id] {
      self->rests_.extract(id).mapped().done(true);
    };
    rests_[id] = {environment_.clock.after(duration, over), end, grace, done};
  });
}

void Runtime::begin_stopping() {
  stopping_ = true;
  environment_.tasks.post([self = shared_from_this()] {
    Clock& clock = self->environment_.clock;
    if (!self->stop_began_) self->stop_began_ = clock.now();
    std::erase_if(self->rests_, [&](const auto& each) {
      const Rest& rest = each.second;
      if (rest.end <= *self->stop_began_ + rest.grace) return false;
      clock.cancel(rest.timer);
      rest.done(false);
      return true;
    });
  });
}

Lock Runtime::lock(const std::string& name) {
  on_loop<void>([this, name](const Completion<void>& done) {
    const auto [held, taken] = locks_.try_emplace(name);
    taken ? done({}) : held->second.push_back(done);
  });
  return {this, [self = shared_from_this(), name](void* /*nothing*/) {
            self->environment_.tasks.post([self, name] { self->unlock(name); });
          }};
}

void Runtime::unlock(const std::string& name) {
  std::deque<Completion<void>>& waiting = locks_.at(name);
  if (waiting.empty()) {
    locks_.erase(name);
    return;
  }
  waiting.front()({});
  waiting.pop_front();
}

void Runtime::log(std::string line) {
  if (!options_.log) return;
  environment_.tasks.post(
      [self = shared_from_this(), line = std::move(line)] { self->options_.log(line); });
}

void Runtime::emit(TrackingEvent event) {
  if (!traced()) return;
  event.instance = options_.instance;
  event.time = now();
  environment_.tasks.post(
      [self = shared_from_this(), event = std::move(event)] { self->options_.trace(event); });
}

std::shared_ptr<detail::Gate> Runtime::gate() const {
  return std::make_shared<LoopGate>(environment_.tasks);
}

std::shared_ptr<detail::Gate> Runtime::start(Callback body) {
  std::shared_ptr<detail::Gate> ended = gate();
  environment_.tasks.start([alive = shared_from_this(), ended, body = std::move(body)] {
    body();
    ended->open();
  });
  return ended;
}

Future<Result<std::string>> Runtime::request(Message message, const RequestOptions& options) {
  const std::size_t bytes = message.payload ? message.payload->size() : 0;
  if (options.id) message.id = options.id;
  return own_->start_buffered<Result<std::string>>(
      bytes, [self = shared_from_this(), message = std::move(message),
              timeout = options.timeout.value_or(options_.request_timeout)](client::Session&,
                                                                            auto done) mutable {
        if (!self->responses_) return done(fail(ErrorCode::closed, "the application has ended"));
        self->responses_->request(std::move(message), timeout, std::move(done));
      });
}

void Runtime::close() {
  begin_stopping();
  // `responses_` goes first: it uses the session, and its timer could fire after the close.
  environment_.tasks.post([self = shared_from_this()] {
    if (self->responses_)
      self->responses_->abandon({ErrorCode::closed, "the application has ended"});
    self->responses_.reset();
  });
  own_->close();
  outgoing_->close();
  for (const auto& [name, bridge] : foreign_) bridge->close();
}

}  // namespace weir::tracking
