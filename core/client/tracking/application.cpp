#include "weir/application.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>
#include <utility>

#include "core/client/tracking/crew.h"

namespace weir {
namespace tracking {

namespace {

template <class T>
void append_all(std::vector<T>& to, const std::vector<T>& more) {
  to.insert(to.end(), more.begin(), more.end());
}

/// Of a new `$query` and `$result`, whose messages nobody waits for after a request's timeout.
constexpr Duration kBriefRetention = std::chrono::days(7);

Result<void> open_logs(Runtime& runtime, client::Bridge& bridge) {
  const auto known = within<std::vector<wire::DestinationMap>>(
      runtime, bridge,
      [](client::Session& s, auto done) { s.admin().list(wire::DestinationKind::stream, done); });
  if (!known) return fail(known.error());
  const auto exists = [&known](std::string_view log) {
    return std::ranges::any_of(*known,
                               [log](const auto& each) { return each.options.name == log; });
  };
  if (std::ranges::all_of(wire::kLogNames, exists)) return {};
  return within<void>(runtime, bridge, [](client::Session& s, auto done) {
    s.admin().order(wire::OpenLogs{.brief_retention = kBriefRetention}, done);
  });
}

/// The ends of the result log's partitions. Each is zero if the user may not read it.
Result<std::vector<OffsetRange>> result_ranges(Runtime& runtime) {
  const std::string name(stream_of(Log::result));
  const auto log = within<wire::DestinationMap>(
      runtime, runtime.outgoing(), [name](client::Session& s, auto done) {
        s.admin().look_up(wire::DestinationKind::stream, name, done);
      });
  if (!log) return fail(log.error());
  std::vector<OffsetRange> ranges;
  for (std::uint32_t partition = 0; partition < log->partitions.size(); ++partition) {
    const Result<OffsetRange> range = within<OffsetRange>(
        runtime, runtime.outgoing(),
        [=](client::Session& s, auto done) { s.reader().offsets(name, partition, done); });
    if (!range && range.error().code != ErrorCode::denied) return fail(range.error());
    ranges.push_back(range.value_or(OffsetRange()));
  }
  return ranges;
}

Result<void> open_trackers(const std::shared_ptr<Runtime>& runtime, PlannedConsumer planned,
                           Crew& crew) {
  const ApplicationOptions& application = runtime->options();
  append_all(planned.settings.batch_interceptors, application.batch_interceptors);
  append_all(planned.settings.handler_interceptors, application.handler_interceptors);
  append_all(planned.settings.dispatch_interceptors, application.dispatch_interceptors);
  const auto consumer = std::make_shared<const PlannedConsumer>(std::move(planned));
  client::Bridge& bridge = runtime->patient(consumer->settings.namespace_name);
  if (consumer->settings.namespace_name) {
    if (Result<void> opened = open_logs(*runtime, bridge); !opened) return opened;
  }
  return crew.add(runtime, consumer, bridge);
}

/// A renamed handler leaves its consumer behind, and starts anew at the end of the log.
void warn_of_abandoned(Runtime& runtime, const std::vector<PlannedConsumer>& planned) {
  if (!runtime.options().log) return;
  std::set<std::string> streams(wire::kLogNames.begin(), wire::kLogNames.end());
  for (const PlannedConsumer& each : planned) streams.insert(each.settings.stream);
  for (const std::string& stream : streams) {
    const auto found = runtime.own().call(&client::Consumers::list, stream, 0U);
    for (const ConsumerInfo& info : found.value_or(std::vector<ConsumerInfo>())) {
      const bool running = std::ranges::any_of(planned, [&](const PlannedConsumer& each) {
        return each.settings.name == info.name && each.settings.stream == stream;
      });
      if (running || info.application != runtime.options().name || info.lag == 0 ||
          !info.claims.empty())
        continue;
      runtime.log(
          fmt::format("the consumer '{}' of '{}' has a backlog of {} and no handler any more; "
                      "declare its name on a handler, or delete it",
                      info.name, stream, info.lag));
    }
  }
}

template <class T>
Future<Result<T>> blocked(const Runtime& runtime) {
  auto slot = std::make_shared<detail::Slot<Result<T>>>();
  slot->set(fail(ErrorCode::denied, "a dispatch interceptor has blocked the message"));
  return {runtime.environment().tasks, std::move(slot)};
}

}  // namespace
}  // namespace tracking

Result<Application> Application::start(Client client, const ApplicationBuilder& builder) {
  using tracking::Runtime;
  const Result<std::vector<tracking::PlannedConsumer>> planned =
      tracking::Assignment::plan(builder);
  if (!planned) return fail(planned.error());
  const client::Bridge& bridge = client.core_->bridge();
  const auto runtime =
      std::make_shared<Runtime>(bridge.environment(), bridge.options(), builder.options);
  Application application(std::move(client), runtime);
  runtime->name_instance();
  if (const Result<void> opened = tracking::open_logs(*runtime, runtime->outgoing()); !opened)
    return fail(opened.error());
  Result<std::vector<OffsetRange>> results = tracking::result_ranges(*runtime);
  if (!results) return fail(results.error());
  runtime->listen(std::move(*results));
  for (const tracking::PlannedConsumer& consumer : *planned) {
    const Result<void> started = tracking::open_trackers(runtime, consumer, *application.crew_);
    if (!started) return fail(started.error());
  }
  tracking::warn_of_abandoned(*runtime, *planned);
  application.crew_->start(*runtime);
  return application;
}

Application::Application(Client client, std::shared_ptr<tracking::Runtime> runtime)
    : client_(std::move(client)),
      runtime_(std::move(runtime)),
      crew_(std::make_unique<tracking::Crew>()) {}

Application::Application(Application&&) noexcept = default;

Application& Application::operator=(Application&& other) noexcept {
  Application replaced(std::move(other));
  std::swap(client_, replaced.client_);
  std::swap(runtime_, replaced.runtime_);
  std::swap(crew_, replaced.crew_);
  return *this;
}

Application::~Application() {
  if (runtime_) runtime_->close();
}

Future<Result<Acknowledgement>> Application::publish(Message message) {
  if (!runtime_->dispatch(message, runtime_->options()))
    return tracking::blocked<Acknowledgement>(*runtime_);
  const std::size_t bytes = message.payload ? message.payload->size() : 0;
  // Uses the same client as the application's requests, so that publishes and requests keep their
  // order.
  return runtime_->own().start_buffered<Result<Acknowledgement>>(
      bytes,
      [runtime = runtime_, message = std::move(message)](client::Session& s, auto done) mutable {
        if (!runtime->traced()) return s.publish(std::move(message), std::move(done));
        TrackingEvent sent = tracking::about(message, {.step = TrackingEvent::Step::sent});
        // The runtime owns the session, and the session keeps this callback.
        s.publish(std::move(message),
                  [weak = std::weak_ptr(runtime), sent, done](Result<Acknowledgement> outcome) {
                    const auto alive = weak.lock();
                    if (alive && !tracking::failure_in(outcome)) alive->emit(sent);
                    done(std::move(outcome));
                  });
      });
}

Future<Result<std::string>> Application::request(Message message, const RequestOptions& options) {
  if (!runtime_->dispatch(message, runtime_->options()))
    return tracking::blocked<std::string>(*runtime_);
  return runtime_->request(std::move(message), options);
}

Future<Result<Scheduled>> Application::schedule(std::string id, When when, Message message) {
  if (!runtime_->dispatch(message, runtime_->options()))
    return tracking::blocked<Scheduled>(*runtime_);
  // With another source, another instance's repeat would not be known as one.
  if (message.id) tracking::set_header(message, kSourceHeader, runtime_->options().name);
  return client_.schedule(std::move(id), std::move(when), std::move(message));
}

void Application::stop() {
  runtime_->begin_stopping();
  crew_->interrupt();
  wait();
}

Result<void> Application::wait() { return crew_->wait(); }

Services& Application::services() { return *runtime_; }

const std::string& Application::instance() const { return runtime_->options().instance; }

}  // namespace weir
