#include "sim/deployment/deployment.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "core/base/frame.h"
#include "core/client/tracking/assignment.h"
#include "core/client/tracking/invocation.h"
#include "sim/deployment/caller.h"
#include "sim/deployment/devices.h"
#include "sim/deployment/instances.h"
#include "sim/deployment/services.h"
#include "sim/deployment/timers.h"
#include "sim/deployment/workers.h"
#include "sim/plan/duration.h"

namespace weir::sim {
namespace {

using namespace std::chrono_literals;

constexpr Duration kStillness = 1s;
constexpr Duration kGlance = 50ms;

/// `create` and `find` are methods of `Client`.
auto create_one(const Stage& stage, Session& session, auto options, auto create, auto find) {
  options.replicas = std::min(options.replicas, stage.plan.nodes);
  return *persist(session, [&] {
    auto made = (session.client().*create)(options);
    if (made) return made;
    const ErrorCode code = made.error().code;
    if (code == ErrorCode::invalid_argument || code == ErrorCode::too_large) {
      throw Failure{"plan",
                    fmt::format("'{}' cannot be created: {}", options.name, made.error().message)};
    }
    return code == ErrorCode::already_exists ? (session.client().*find)(options.name) : made;
  });
}

/// A colon and the payload, if that is JSON.
std::string value_of(const Message& message) {
  const std::string value = tracking::about(message, {}).value;
  return value.empty() ? value : ": " + value;
}

void judge_redelivery(Stage& stage, std::optional<Failure> difference) {
  if (difference && !stage.rollout.parts.redeliveries_may_differ)
    break_run(stage, std::move(*difference));
}

/// Commands to states and changes of timers take numbers too, and pass no interceptor.
void note_commands(Stage& stage, Rollout::Errand& errand, std::uint64_t up_to) {
  while (errand.call.sent < up_to) {
    judge_redelivery(stage, stage.rollout.redeliveries.note_send(
                                errand.call, {"a command to a state or a timer", 0,
                                              stage.world.now(), errand.instance}));
  }
}

/// Records in the `Rollout` which handler call the calling task is in.
HandlerInterceptor errand_keeper(Stage& stage, Application& client, std::string instance) {
  return [&stage, &client, instance = std::move(instance)](
             Context& context, const std::function<Result<void>()>& next) {
    const void* task = client.process()->running_task();
    const StoredMessage& stored = context.message();
    const std::string subject = fmt::format(
        "{} {} at index {}", header_of(stored.message, kTypeHeader).value_or("a message"),
        stored.message.key.value_or("with no key"), stored.offset);
    // Two partitions of a stream have the same offsets.
    const std::string identity = fmt::format("{} {} {}", context.idempotency_key(), subject,
                                             weir::hash(stored.message.payload.value_or("")));
    Rollout::Errand& errand = stage.rollout.errands[task] = {
        instance,
        context.consumer(),
        stored.message.topic,
        stored.offset,
        stage.world.now(),
        stage.rollout.redeliveries.begin(identity, context.handler(), subject),
        [&invocation = dynamic_cast<tracking::Invocation&>(context)] {
          return invocation.sends();
        }};
    const std::shared_ptr<void> forget(
        nullptr, [&stage, task](void* /*nothing*/) { stage.rollout.errands.erase(task); });
    stage.journal.note(instance, fmt::format("{} handles {}{}", context.handler(), subject,
                                             value_of(stored.message)));
    stage.tell_handling(Aim::handling, stored.message);
    Result<void> outcome = next();
    note_commands(stage, errand, errand.sends());
    judge_redelivery(stage, Redeliveries::note_return(errand.call, stage.world.now(), instance));
    stage.tell_handling(Aim::handled, stored.message);
    return outcome;
  };
}

/// Puts the bytes of each send into the trace, so that a handler that is not deterministic changes
/// the trace.
DispatchInterceptor send_noter(Stage& stage, const Application& client, std::string instance) {
  return [&stage, &client, instance = std::move(instance)](Message& message,
                                                           const std::function<void()>& next) {
    Redeliveries::Send send{
        fmt::format("{} {}", header_of(message, kTypeHeader).value_or(message.topic),
                    message.key.value_or("with no key")),
        weir::hash(message.payload.value_or("")), stage.world.now(), instance};
    const std::string value = value_of(message);
    stage.journal.note(instance, value.empty()
                                     ? fmt::format("sends {}, whose bytes hash to {:016x}",
                                                   send.what, send.payload_hash)
                                     : fmt::format("sends {}{}", send.what, value));
    const auto errand = stage.rollout.errands.find(
        client.process() != nullptr ? client.process()->running_task() : nullptr);
    // What a handler sends through its application takes no number, and may well differ.
    if (errand != stage.rollout.errands.end() &&
        errand->second.sends() > errand->second.call.sent) {
      note_commands(stage, errand->second, errand->second.sends() - 1);
      judge_redelivery(stage, stage.rollout.redeliveries.note_send(errand->second.call, send));
    }
    next();
  };
}

/// Adds the simulator's hooks beside those that the application has set.
void watch(Stage& stage, Application& client, const std::string& instance,
           ApplicationOptions& options) {
  options.handler_interceptors.push_back(errand_keeper(stage, client, instance));
  options.dispatch_interceptors.push_back(send_noter(stage, client, instance));
  options.log = [&stage, instance, own = options.log](const std::string& line) {
    stage.journal.remark(instance, line);
    stage.journal.keep_complaint(instance, line);
    if (own) own(line);
  };
  options.trace = [simulators = build_sender(stage, instance).options.trace, &stage, instance,
                   own = options.trace](const TrackingEvent& event) {
    simulators(event);
    if (const std::string order = reports::describe_order(event); !order.empty())
      stage.journal.note(instance, order);
    if (own) own(event);
  };
}

Application::Job application_task(Stage& stage, Application& client, const TaskPlan& task) {
  const auto start = [&stage, &client, &task, starts = 0](Session& session) mutable {
    std::string instance = fmt::format("{}@{}", task.name, client.host().name());
    if (++starts > 1) instance += fmt::format("#{}", starts);
    ApplicationBuilder builder;
    builder.options.name = task.name;
    const Deployed& parts = stage.rollout.parts;
    const bool upgraded = stage.rollout.upgraded.contains({client.host().name(), task.name});
    std::ranges::find(upgraded ? parts.upgrade.applications : parts.applications, task.name,
                      &Deployed::App::name)
        ->build(builder);
    if (builder.options.instance.empty()) builder.options.instance = instance;
    watch(stage, client, instance, builder.options);
    stage.rollout.replace_instance(client.host().name(), instance);
    WatchedTasks& tasks = stage.rollout.tasks.emplace_back(client.process()->environment().tasks,
                                                           stage.rollout.side_tasks);
    using TrackerName = std::tuple<std::string, std::uint32_t, std::uint32_t>;
    builder.options.trace =
        [&tasks, others = builder.options.trace,
         seen = std::make_shared<std::set<TrackerName>>()](const TrackingEvent& event) {
          // Only the tracker of an added partition, which starts late, begins with an empty claim.
          if (event.step == TrackingEvent::Step::claimed &&
              seen->emplace(event.consumer, event.partition, event.tracker).second &&
              event.claim == ClaimEpoch()) {
            tasks.excuse_one();
          }
          others(event);
        };
    weir::Application started = launch(session, client, builder, &tasks);
    tasks.counting = true;
    std::vector<ConsumerSettings> consumers;
    const auto planned = tracking::Assignment::plan(builder);
    for (const tracking::PlannedConsumer& each : *planned) consumers.push_back(each.settings);
    stage.rollout.consumers[task.name] = std::move(consumers);
    return started;
  };
  return instance_task(stage, client, task, /*drop_percent=*/0, start);
}

Application::Job workload_task(Stage& stage, Application& client, const TaskPlan& task) {
  return [&stage, &client, &task, pace = std::optional<Pace>()](Session& session) mutable {
    const std::string instance = fmt::format("{}@{}", task.name, client.host().name());
    ApplicationBuilder builder = build_sender(stage, instance);
    builder.options.dispatch_interceptors = {send_noter(stage, client, instance)};
    weir::Application application = launch(session, client, builder);
    const auto& workloads = stage.rollout.parts.workloads;
    const auto& act = std::ranges::find(workloads, task.name, &Deployed::Workload::name)->act;
    play_rounds(stage, session, task, pace, [&](std::uint64_t round) { act(application, round); });
  };
}

Application::Job own_client_task(Stage& stage, const TaskPlan& task) {
  return [&stage, &task, pace = std::optional<Pace>()](Session& session) mutable {
    session.process().run_users_code();
    HostCaller caller(stage, session);
    const auto& clients = stage.rollout.parts.clients;
    const auto& act = std::ranges::find(clients, task.name, &Deployed::PlainClient::name)->act;
    play_rounds(stage, session, task, pace, [&](std::uint64_t round) { act(caller, round); });
  };
}

/// Why the consumer has not caught up, if it has not.
std::optional<std::string> lag_of(Stage& stage, Client& client, const ConsumerSettings& consumer) {
  if (consumer.client_controlled_index ||
      consumer.namespace_name.value_or(kStateNamespace) != kStateNamespace) {
    return std::nullopt;
  }
  const Result<std::vector<ConsumerInfo>> listed = client.consumers(consumer.stream);
  if (!listed) return listed.error().message;
  for (const ConsumerInfo& info : *listed) {
    if (info.name != consumer.name || info.lag == 0) continue;
    const Offset position = std::ranges::min(info.positions);
    const Offset end = position + info.lag;
    const Offset goal = std::min(end, consumer.max_index_exclusive.value_or(end));
    if (position >= goal || stage.rollout.is_excused(consumer, info.partition, goal)) continue;
    return fmt::format("the consumer {} is at index {} of {} in {}", info.name, position, end,
                       consumer.stream);
  }
  return std::nullopt;
}

std::optional<std::string> unfinished_errand(const Stage& stage) {
  if (stage.rollout.errands.empty()) return std::nullopt;
  const Rollout::Errand& first =
      std::ranges::min_element(stage.rollout.errands, {}, [](const auto& each) {
        return std::tie(each.second.began, each.second.consumer, each.second.index);
      })->second;
  return fmt::format("{} has been handling {} since {}; if it may take so long, raise `patience`",
                     first.call.handler, first.call.subject, format_time(first.began));
}

std::optional<std::string> unrest(Stage& stage, Client& client) {
  // A copy, since an instance may start meanwhile.
  for (const auto& [application, consumers] : std::map(stage.rollout.consumers)) {
    for (const ConsumerSettings& consumer : consumers) {
      const std::optional<std::string> lag = lag_of(stage, client, consumer);
      if (!lag) continue;
      const std::optional<std::string> errand = unfinished_errand(stage);
      return errand ? *lag + ", and " + *errand : *lag;
    }
  }
  if (std::optional<std::string> jobs = unfinished_jobs(stage, client)) return jobs;
  if (std::optional<std::string> messages = undelivered_messages(stage, client)) return messages;
  if (auto timers = stage.plan.has_broker() ? overdue_timers(stage, client) : std::nullopt)
    return timers;
  if (stage.rollout.side_tasks > 0) return "a task that a handler began with async has not ended";
  return unfinished_errand(stage);
}

void check_error_log(weir::Application& auditor) {
  const std::vector<HandlerFailure> failures = logged<HandlerFailure>(auditor);
  if (failures.empty()) return;
  const HandlerFailure& first = failures.front();
  throw Failure{"handler-failed",
                fmt::format("{} gave up the {} at {}:{}: {}", first.handler, first.payload_type,
                            first.stream, first.index, first.reason),
                {"If the application can live with that, call allow_handler_failures()."}};
}

}  // namespace

std::vector<PartitionInfo> create_deployed(Stage& stage, Session& session) {
  std::vector<PartitionInfo> all;
  const auto add = [&all](const std::vector<PartitionInfo>& more) {
    all.insert(all.end(), more.begin(), more.end());
  };
  const Deployed& parts = stage.rollout.parts;
  for (const Deployed::State& each : parts.states) {
    add(create_one(stage, session, each.options, &Client::create_state, &Client::state).partitions);
  }
  for (const StreamOptions& each : parts.streams) {
    add(create_one(stage, session, each, &Client::create_stream, &Client::stream).partitions);
  }
  for (const QueueOptions& each : parts.queues) {
    add(create_one(stage, session, each, &Client::create_queue, &Client::queue).partitions);
  }
  if (stage.plan.deploy) add(open_schedule(session));
  return all;
}

Application::Job deployed_task(Stage& stage, Application& client, const TaskPlan& task) {
  if (!stage.plan.deploy) throw Failure{"plan", "The plan needs its scenario's deployment."};
  if (task.workload == Workload::instance) return application_task(stage, client, task);
  if (task.workload == Workload::custom) return workload_task(stage, client, task);
  if (task.workload == Workload::own_client) return own_client_task(stage, task);
  return task.workload == Workload::own_worker ? own_worker_task(stage, task)
                                               : own_device_task(stage, task);
}

void play_rounds(Stage& stage, Session& session, const TaskPlan& task, std::optional<Pace>& pace,
                 const std::function<void(std::uint64_t round)>& act) {
  // A new consumer begins at the end of its log, and would miss what came before.
  await_applications(stage, session);
  if (!pace) pace.emplace(stage, task);
  while (pace->next_round(session)) {
    session.note_obstacle(fmt::format("'{}' has been in round {} since {}", task.name,
                                      stage.rollout.rounds, format_time(stage.world.now())));
    act(stage.rollout.rounds++);
  }
}

void await_applications(Stage& stage, Session& session) {
  const Rollout& rollout = stage.rollout;
  const auto await = [&session](const std::string& what, auto done) {
    if (!done()) session.note_obstacle("it waits for " + what);
    while (!done()) session.sleep(kGlance);
  };
  for (const Deployed::App& each : rollout.parts.applications) {
    await(fmt::format("the application '{}' to start", each.name),
          [&] { return rollout.consumers.contains(each.name); });
  }
  for (const auto& [name, ids] : rollout.devices) {
    for (const std::string& id : ids) {
      await(fmt::format("the device '{}' to subscribe", id),
            [&] { return rollout.subscribed_devices.contains(id); });
    }
  }
}

void await_rest(Stage& stage, Session& session) {
  Rollout& rollout = stage.rollout;
  for (;;) {
    const std::uint64_t before = rollout.activity();
    const std::optional<std::string> why = unrest(stage, session.client());
    if (!why && rollout.activity() == before) {
      session.sleep(kStillness);
      if (rollout.activity() == before) break;
    } else {
      session.sleep(kRetryPause);
    }
    rollout.unrest = why.value_or("the handlers keep each other busy");
    session.note_obstacle("the deployment is not at rest");
  }
  rollout.unrest.clear();
}

void start_rest_watch(Stage& stage, bool judge) {
  Application& administrator = stage.administrator(kStateNamespace);
  administrator.start("rest", [&stage, &administrator, judge](Session& session) {
    await_rest(stage, session);
    if (!judge) return;
    // An application may set a new timer whenever one fires.
    constexpr int kMostWaitsForTimers = 8;
    for (int waits = 0; stage.plan.has_broker() && waits < kMostWaitsForTimers &&
                        sleep_through_timers(stage, session);
         ++waits)
      await_rest(stage, session);
    const auto check_each = [&](const auto& audits, auto& means) {
      for (const auto& audit : audits) {
        stage.journal.note(session.task(), "checks " + audit.name);
        session.note_obstacle(fmt::format("the check '{}' has not returned", audit.name));
        stage.rollout.invariant = audit.name;
        audit.check(means);
      }
    };
    if (stage.plan.has_broker()) {
      weir::Application application = launch(session, administrator, {});
      if (!stage.rollout.parts.handlers_may_fail) check_error_log(application);
      check_each(stage.rollout.parts.invariants, application);
    }
    session.process().run_users_code();
    HostCaller caller(stage, session);
    check_each(stage.rollout.parts.checks, caller);
    stage.rollout.invariant.clear();
  });
}

}  // namespace weir::sim
