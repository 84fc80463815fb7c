#include "sim/workloads/tracking.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>
#include <utility>

#include "sim/deployment/deployment.h"
#include "sim/deployment/instances.h"
#include "sim/workloads/chores.h"
#include "sim/workloads/handlers.h"
#include "sim/workloads/pace.h"
#include "sim/workloads/parked_consumers.h"
#include "sim/workloads/workloads.h"

namespace weir::sim {
namespace {

using namespace std::chrono_literals;

constexpr std::uint64_t kNoteKeys = 5;

PartitionName log_partition(std::string_view kind) {
  return {{kStateNamespace, fmt::format("${}", kind)}};
}

/// Gives the consumer's lowest position, unless it does not exist yet or cannot be reached.
std::optional<Offset> list_consumer(Stage& stage, Session& session, const ConsumerPlan& plan) {
  const Moment asked = stage.journal.now();
  const auto listed = session.client().consumers(log_partition(name(plan.feed)).stream.name);
  if (!listed) return std::nullopt;
  const auto info = std::ranges::find(*listed, plan.name, &ConsumerInfo::name);
  if (info == listed->end()) return std::nullopt;
  ConsumerRecord& record = stage.journal.evidence.tracking.consumers.at(plan.name);
  const Moment seen = stage.journal.now();
  record.listings.push_back({{{}, info->generation, 0, kSegments, info->positions}, asked, seen});
  for (const Claim& claim : info->claims) {
    if (claim.epoch == ClaimEpoch()) continue;
    record.claims.try_emplace(claim.epoch, Sighting{claim, asked, seen});
  }
  const Offset lowest = std::ranges::min(info->positions);
  stage.journal.note(session.task(),
                     fmt::format("{} is at {} in generation {}, with {} trackers", plan.name,
                                 lowest, info->generation, info->claims.size()));
  return lowest;
}

/// A tracking task. The object lives outside the client's process, and goes on after a crash.
class TrackingTask {
 public:
  TrackingTask(Stage& stage, Application& client, const TaskPlan& task)
      : stage_(stage), client_(client), task_(task), pace_(stage, task) {}

  void operator()(Session& session) {
    if (stage_.plan.consumers.empty()) return;
    if (task_.workload == Workload::oversee) return oversee(session);
    ApplicationBuilder builder = build_sender(stage_, "sender@" + client_.host().name());
    builder.options.request_timeout = client_.options().timeout;
    weir::Application application = launch(session, client_, builder);
    while (pace_.next_round(session)) {
      task_.workload == Workload::emit ? emit(session, application) : request(session, application);
    }
  }

 private:
  template <class T>
  using Awaited = std::pair<Submission*, Future<Result<T>>>;

  void oversee(Session& session) {
    while (pace_.next_round(session)) {
      // With the default, no partition of a run has consumers enough to put one away.
      if (stage_.plan.tuning.table.senders < table::Sizes().senders)
        parked_.visit(session, pace_.rng, /*may_delete=*/task_.mischief_percent > 0);
      const ConsumerPlan& plan = pace_.rng.pick(stage_.plan.consumers);
      const std::optional<Offset> lowest = list_consumer(stage_, session, plan);
      if (!lowest || !pace_.rng.percent(task_.mischief_percent)) continue;
      const Offset target(lowest->value - std::min(lowest->value, pace_.rng.below(40)));
      stage_.journal.evidence.tracking.consumers.at(plan.name).resets.push_back(target);
      stage_.journal.note(session.task(), fmt::format("resets {} to {}", plan.name, target));
      // The consumer's generations show whether the reset took effect.
      static_cast<void>(session.client().reset_consumer(log_partition(name(plan.feed)).stream.name,
                                                        plan.name, target));
    }
  }

  std::string some_key() {
    if (!pace_.rng.percent(task_.key_percent)) return {};
    return fmt::format("k{}", pace_.rng.below(kNoteKeys));
  }

  Submission& submit(Session& session, Feed feed, std::string key) {
    const Mood mood = !pace_.rng.percent(task_.mischief_percent) ? Mood::plain
                      : pace_.rng.percent(50)                    ? Mood::reject
                                                                 : Mood::fail;
    Submission& sent = stage_.journal.evidence.tracking.submissions.emplace_back(
        Submission{feed, unique_payload(stage_), std::move(key), mood, stage_.journal.now()});
    stage_.journal.note(session.task(), fmt::format("{} {} {}", name(feed), sent.token, sent.key));
    return sent;
  }

  template <Feed feed>
  static Message message_for(const Submission& sent) {
    Message message = weir::message_of(Note<feed>{sent.token, sent.key, sent.mood});
    if (!sent.key.empty()) message.key = sent.key;
    return message;
  }

  void conclude(Session& session, Submission& sent) {
    Journal& journal = stage_.journal;
    sent.completed = journal.now();
    journal.note(session.task(),
                 fmt::format("{} -> {}", sent.token, sent.error ? sent.error->message : "ok"));
    if (journal.on_step && sent.status() == Status::ok) {
      journal.on_step({Aim::acknowledgement});
    }
  }

  void emit(Session& session, weir::Application& application) {
    const auto begin = [&]() -> Awaited<Acknowledgement> {
      Submission& sent = submit(session, Feed::event, some_key());
      return {&sent, application.publish(message_for<Feed::event>(sent))};
    };
    pace_.pipeline(session, begin, [&](Awaited<Acknowledgement>& awaited) {
      Submission& sent = *awaited.first;
      const Result<Acknowledgement> answer = awaited.second.get();
      if (!answer) {
        sent.error = answer.error();
      } else if (const auto* stored = std::get_if<Stored>(&answer->copies.at(0).outcome)) {
        sent.index = stored->offset;
      } else if (const auto* refused = std::get_if<Refused>(&answer->copies.at(0).outcome)) {
        sent.error = refused->error;
      } else {
        sent.error = Error{ErrorCode::unknown_outcome, "it may have been stored"};
      }
      conclude(session, sent);
    });
  }

  /// Sends commands and, straight after the last result, queries that command's key.
  void request(Session& session, weir::Application& application) {
    std::string key;
    const auto begin = [&]() -> Awaited<std::string> {
      Submission& sent = submit(session, Feed::command, key = some_key());
      return {&sent, application.request(message_for<Feed::command>(sent))};
    };
    pace_.pipeline(session, begin, [&](Awaited<std::string>& awaited) {
      take_reply(session, *awaited.first, awaited.second.get(), /*signed_by_handler=*/true);
    });
    if (stage_.plan.states.empty()) return;
    Submission& sent = submit(session, Feed::query, key);
    const bool served =
        std::ranges::count(stage_.plan.consumers, Feed::query, &ConsumerPlan::feed) > 0;
    if (served && pace_.rng.percent(50)) {
      const Result<std::string> reply = application.request(message_for<Feed::query>(sent)).get();
      return take_reply(session, sent, reply, /*signed_by_handler=*/true);
    }
    // Asking the state itself is quicker, and so leaves a late write less time to catch up.
    const RegisterName target = register_for(stage_.plan, key);
    take_reply(session, sent,
               session.client().query({target.state, "trail " + target.key, target.key}).get(),
               /*signed_by_handler=*/false);
  }

  void take_reply(Session& session, Submission& sent, const Result<std::string>& reply,
                  bool signed_by_handler) {
    std::vector<HandlingId> named = handlings_in(reply ? *reply : reply.error().message);
    if (!reply) sent.error = reply.error();
    if (signed_by_handler && !named.empty()) {
      sent.answerer = named.front();
      named.erase(named.begin());
    } else if (signed_by_handler && reply) {
      throw Failure{"first-result", sent.token + " got a reply that no handler gave.", {*reply}};
    }
    if (reply && sent.feed == Feed::query) sent.trail = std::move(named);
    conclude(session, sent);
  }

  Stage& stage_;
  Application& client_;
  const TaskPlan& task_;
  Pace pace_;
  ParkedConsumers parked_{stage_, log_partition(name(Feed::event)).stream.name};
};

void audit_log(Session& session, std::string_view kind, std::optional<Feed> feed,
               std::optional<Sink> sink, TrackingRecord& record) {
  for (const StoredMessage& stored : read_all(session, log_partition(kind)).messages) {
    // Every `Feed`'s notes have the same encoding.
    const auto note = payload_of<Note<Feed::event>>(stored.message);
    if (note && feed) {
      record.inputs[*feed].push_back({stored.offset, note->token, note->key, segment_of(stored)});
      continue;
    }
    std::string bytes = stored.message.payload.value_or("");
    const std::vector<HandlingId> named = handlings_in(bytes);
    const HandlingId author = named.empty() || !sink ? HandlingId() : named.front();
    record.effects.push_back({sink.value_or(Sink::event), author, std::move(bytes)});
  }
}

}  // namespace

Application::Job tracking_task(Stage& stage, Application& client, const TaskPlan& task) {
  if (task.workload != Workload::track || stage.plan.consumers.empty()) {
    return TrackingTask(stage, client, task);
  }
  return instance_task(
      stage, client, task, /*drop_percent=*/30, [&stage, &client](Session& session) {
        const std::string called = fmt::format("app@{}#{}", client.host().name(), ++stage.tokens);
        return launch(session, client, build_instance(stage, called));
      });
}

void start_log_creation(Stage& stage) {
  if (!stage.plan.has_logs()) return;
  Application& administrator = stage.administrator(kStateNamespace);
  administrator.start("create-logs", [&stage, &administrator](Session& session) {
    // A deployment may make logs itself, with several partitions.
    std::vector<PartitionInfo> logs = create_deployed(stage, session);
    launch(session, administrator, {});
    for (const std::string_view log : kLogStreams) {
      const auto ask = [&] { return session.client().stream(std::string(log)); };
      logs.push_back(persist(session, ask)->partitions.at(0));
      // The audit needs all that the logs have ever had.
      if (stage.plan.deploys() || stage.plan.duration < 24h) continue;
      persist(session, [&] {
        return session.client().update_stream(std::string(log), {.retention = Duration()});
      });
    }
    stage.logs = std::move(logs);
  });
}

void start_catch_up(Stage& stage) {
  for (const ConsumerPlan& plan : stage.plan.consumers) {
    const auto watch = [&stage, &plan](Session& session) {
      const auto ask = [&] { return session.offsets(log_partition(name(plan.feed))); };
      const Offset end = persist(session, ask)->next;
      while (list_consumer(stage, session, plan) < end) session.sleep(kRetryPause);
      stage.journal.evidence.tracking.consumers.at(plan.name).caught_up = end;
    };
    stage.administrator(kStateNamespace).start("catch-up-" + plan.name, watch);
  }
}

void start_tracking_audit(Stage& stage, Application& client) {
  if (stage.plan.consumers.empty() || stage.logs.empty() ||
      client.namespace_name() != kStateNamespace)
    return;
  client.start("audit-tracking", [&stage](Session& session) {
    TrackingRecord& record = stage.journal.evidence.tracking;
    for (const ConsumerPlan& plan : stage.plan.consumers) {
      // A consumer that has caught up exists, and its positions must have survived.
      const bool exists = record.consumers.at(plan.name).caught_up > Offset(0);
      while (!list_consumer(stage, session, plan) && exists) session.sleep(kRetryPause);
    }
    audit_log(session, "event", Feed::event, Sink::event, record);
    audit_log(session, "command", Feed::command, Sink::command, record);
    audit_log(session, "query", Feed::query, std::nullopt, record);
    audit_log(session, "result", std::nullopt, Sink::result, record);
    audit_log(session, "error", std::nullopt, Sink::error, record);
    std::set<std::string> keys;
    for (const Submission& sent : record.submissions) {
      if (!stage.states.empty()) keys.insert(sent.key);
    }
    for (const std::string& key : keys) {
      const RegisterName target = register_for(stage.plan, key);
      const auto ask = [&] { return session.trail(target, /*version=*/0); };
      for (const HandlingId author : handlings_in(*persist(session, ask))) {
        record.effects.push_back({Sink::state, author});
      }
    }
    record.audited = true;
  });
}

}  // namespace weir::sim
